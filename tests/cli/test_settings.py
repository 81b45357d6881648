"""A plan shows every change of what fabric.yaml means, and no change of how it is written."""
import copy
import json
import os
import random

import pytest
import yaml

from support.daemons import start_daemons
from support.review import Site, tenants
from support.runner import ROOT, Runner

daemons = pytest.fixture(start_daemons)

SEED = int(os.environ.get("SEARCH_SEED", "1"))
SCHEMA = json.loads((ROOT / "schema/spec/fabric.schema.json").read_text())

# An entry of each list, with no more than it must have. No spare is plugged in.
APPLIED = yaml.safe_load("""
version: 1
include: [{path: a.yaml, only: [groups]}]
subnet: {lids: [{guid: "0x00000000000000a1", lid: 64}]}
topology:
  switches: [{name: spare-switch}, "leaf[1-2]", "spine[1-2]"]
  hosts: [{name: spare-host}, "gpu[1-4]"]
  routers: [{name: spare-router}]
  links:
    - {from: "leaf[1-2]:[5-6]", to: "spine[1-2]:[1-2]"}
    - {from: "leaf1:20", to: "leaf2:20"}
    - {from: "leaf[1-2]:[1-2]", to: "gpu[1-4]"}
  firmware: [{version: 1.2.3, psid: MT_1}]
  exceptions: [{state: absent, port: "leaf1:30"}]
groups: [{name: unused}]
partitions:
  - {name: acme, pkey: 0x10, multicast: [{mgid: "ff12::1"}]}
  - {name: globex, pkey: 0x20, full: ["gpu[1-2]"]}
  - {name: initech, pkey: 0x30, full: ["gpu[3-4]"]}
delegations: [{name: slurm, pkeys: 0x100-0x1ff, ports: [spare1]}]
qos:
  classes: [{name: bulk, sl: 1, vl: 1}, {name: gold, sl: 2, vl: 2}, {name: silver, sl: 3, vl: 3}]
  rules: [{sl: 1}, {class: gold, service_ids: 7}]
guardrails:
  never: [{from: [spare1], to: [spare2]}]
  always: [{from: [spare3], to: [spare4]}]
health: {thresholds: [{counter: symbol_errors, total: 5}]}
""")

# Values that are no default, as a plan writes them: by the schema's name for their kind, or else by key.
BY_KIND = {
    "boolean": [True, False], "duration": ["7s", "11s", "13s"], "lifetime": ["34ms", "537ms", "infinite"],
    "guid": ["0x00000000000000b1", "0x00000000000000b2"], "mtu": [512, 1024], "rate": ["25Gb/s", "100Gb/s"],
    "selectors": ["spare7", "spare[8-9]", "/^spare1./", "at:leaf1:31"], "selector": ["spare7", "spare[8-9]"],
    "ranges": ["0x200-0x2ff", "0x300"], "text": ["alpha", "beta"], "width": ["2x", "4x"], "speed": ["hdr", "ndr"],
    "firmware": ["28.39.1002", "28.40.1000"], "error_rate": ["2e-7", "1.5e-9"], "section": ["health", "qos"],
}
BY_KEY = {
    "include.path": ["b.yaml"], "subnet.prefix": ["0xfec0000000000001", "0xfec0000000000002"], "subnet.lmc": [1, 2],
    "subnet.timeout": ["34ms", "537ms"], "subnet.enforce_partitions": [False, True], "subnet.lids.lid": [128],
    "subnet.manager.generate_m_key": [False, True], "subnet.manager.key_file": ["/etc/keys", "/etc/other-keys"],
    "subnet.manager.m_key_protection": [1, 3], "subnet.manager.flapping.max_hold": ["1h", "2h"],
    "topology.links.from": ["leaf[1-2]:[7-8]"], "topology.links.to": ["spine[1-2]:[3-4]"],
    "topology.exceptions.port": ["leaf1:31"], "topology.exceptions.node": ["alpha", "beta"],
    "topology.exceptions.state": ["drained"], "topology.exceptions.until": ["2999-01-15", "2999-02-16"],
    "partitions.pkey": ["0x0011"], "partitions.class": ["gold", "silver"], "partitions.multicast.mgid": ["ff12::2"],
    "partitions.q_key": ["0x1234", "0x80010000"], "partitions.multicast.q_key": ["0x1234", "0x80010000"],
    "delegations.exclusive": [False, True], "delegations.max_mtu": [2048, 4096], "delegations.sls": ["1-2", "3"],
    "qos.vls": [8, 15], "qos.classes.sl": [4], "qos.classes.vl": [0], "qos.rules.class": ["silver"],
    "qos.rules.partitions": ["globex", "initech"], "routing.engine": ["up-down", "min-hop"], "routing.vls": [1, 2],
    "guardrails.protected": ["globex", "initech"], "health.history": ["2d", "36h"],
    "sl2vl": [[0] * 16, [1] * 16], "vl": [2, 3], "reason": ["alpha", "beta"],
}
# These are ways to write another key, so the plan shows what comes of them.
SHOWN_AS = {"qos.rules.class": "sl 2 -> 3", "topology.links.pattern": "in another order"}


def resolve(node):
    """The schema's node, and all that it may stand for, each with its name in $defs."""
    kind = node.get("$ref", "").rpartition("/")[2]
    yield kind, node
    for inner in [SCHEMA["$defs"][kind]] if kind else [*node.get("anyOf", []), *filter(None, [node.get("items")])]:
        yield from resolve(inner)


def list_keys(node, path=()):
    """Each key that holds a value: its path, and its node."""
    keys = {name: inner for _, form in resolve(node) if "type" in form
            for name, inner in form.get("properties", {}).items()}
    if not keys:
        yield path, node
    for name, inner in keys.items():
        yield from list_keys(inner, (*path, name))


KEYS = {".".join(path): node for path, node in list_keys(SCHEMA) if path != ("version",)}


def choose_values(key, chance):
    if values := BY_KEY.get(key) or BY_KEY.get(key.rpartition(".")[2]):
        return values
    for kind, form in resolve(KEYS[key]):
        if kind == "boolean":
            return BY_KIND[kind]
        if kind in BY_KIND:
            return chance.sample(BY_KIND[kind], 2)
        if kind == "number":
            return chance.sample([n for n in (6, 7, 9, 10, 11, 13) if n <= form.get("maximum", n)], 2)
        if "enum" in form:
            return [*chance.sample(form["enum"][1:], len(form["enum"]) - 1), form["enum"][0]][:2]
    raise AssertionError(f"give {key} two values in BY_KEY")


def with_value(key, value):
    """The applied file with the key set, and whether it had the key."""
    document = holder = copy.deepcopy(APPLIED)
    *path, last = key.split(".")
    for name in path:
        holder = holder.setdefault(name, [{"vl": 1, "weight": 1}] if name.startswith("vlarb") else {})
        if isinstance(holder, list):
            holder = next((entry for entry in holder if last in entry), holder[0])
    had_it = last in holder
    holder[last] = value
    return document, had_it


@pytest.fixture(scope="module")
def applied(tmp_path_factory):
    runner = Runner(tmp_path_factory.mktemp("settings"))
    runner.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # it doubles the time of so short a run, and other tests have it
    for name in ("a.yaml", "b.yaml"):
        runner.write(name, "version: 1\n")
    return Site(runner, json.dumps(APPLIED)).apply(None, "--state-dir", "state").runner


def changes_between(runner, before, after, status=2):
    runner.write("before.yaml", json.dumps(before))
    runner.write("after.yaml", json.dumps(after))
    earlier = ("--state-dir", "state") if before is APPLIED else ("--base", "before.yaml")
    report = runner.json("plan", "-f", "after.yaml", "--sim", "live.snap", *earlier, "--allow-disruption",
                         "--detailed-exitcode", status=status)
    return [change for change in report["changes"] if "key" in change]


@pytest.mark.parametrize("key", KEYS)
def test_each_key_is_found_in_the_plan(applied, key):
    chance = random.Random(f"{SEED} {key}")
    values = choose_values(key, chance)
    first, had_it = with_value(key, values[0])
    steps = [(APPLIED, first, values[0])]
    if not had_it:
        steps += [(first, APPLIED, values[0]), (first, with_value(key, values[1])[0], values[1])]
    for before, after, value in steps:
        word = SHOWN_AS.get(key) or (value if isinstance(value, str) else json.dumps(value, separators=(",", ":")))
        changes = changes_between(applied, before, after)
        assert any(change["key"].split(".")[0] == key.split(".")[0] and change["origin"] == "file" and
                   word in f"{change['subject']} {change['message']}" for change in changes), (word, changes)


def lines(report):
    marks = {"add": "+", "remove": "-", "change": "~"}
    return [f"{marks[change['action']]} {change['subject']}: {change['message']}"
            for change in report["changes"] if "key" in change]


def compare(runner, before, after):
    runner.write("before.yaml", before)
    runner.write("after.yaml", after)
    return runner.json("plan", "-f", "after.yaml", "--base", "before.yaml", "--sim", "declared", "--allow-disruption")


PLAIN = """
version: 1
subnet: {manager: {sweep_interval: 90s, allowed: [gpu1, gpu2], key_file: keys}}
topology:
  switches: ["leaf[1-2]"]
  hosts: ["gpu[1-4]"]
  links: [{from: "leaf[1-2]:[1-2]", to: "gpu[1-4]"}, {from: "leaf1:[5-6]", to: "leaf2:[5-6]"}]
  exceptions: [{port: "leaf1:[30-31]", state: absent}]
groups: [{name: a, members: [gpu2]}, {name: b, members: [gpu3]}]
partitions:
  - {name: acme, pkey: 0x10, full: ["gpu[1-2]", "0x00000000000000a1"],
     multicast: [{mgid: "ff12::1"}, {mgid: "ff12::2"}]}
  - {name: globex, pkey: 0x20, full: ["gpu[3-4]"]}
delegations: [{name: slurm, pkeys: 0x100-0x1ff, ports: [hosts]}]
qos:
  classes: [{name: bulk, sl: 1, vl: 1}]
  tables: {default: {high_limit: 4}}
  rules: [{partitions: [acme], class: bulk, service_ids: [1-4]}]
guardrails: {never: [{from: "group:a", to: "group:b"}], protected: [acme, globex]}
health: {action: drain}
"""
REWRITTEN = """
# The same, by another hand.
version: 1
include: [more.yaml]
health:
  action: DRAIN
  interval: 1min
  thresholds:
    - {counter: buffer_overruns, total: 10, per_hour: 3}
    - {counter: symbol_errors, total: 100, per_hour: 100}
    - {counter: link_recoveries, total: 20, per_hour: 5}
    - {counter: link_downs, total: 100, per_hour: 10}
    - {counter: receive_errors, total: 100, per_hour: 50}
    - {counter: link_integrity_errors, total: 10, per_hour: 3}
    - {counter: relay_errors, total: 0}
subnet: {lmc: 0, timeout: 1s, manager: {sweep_interval: 1.5min, allowed: "gpu[1-2]", priority: 1, key_file: keys}}
routing: {engine: auto}
topology:
  unexpected: report
  hosts: [gpu1, gpu3, {name: gpu2, description: gpu2}, gpu4]
  switches: [leaf1, leaf2]
  links:
    - {from: "gpu[1-2]:1", to: "leaf1:[1,2]"}
    - {from: "leaf2:[6,5]", to: "leaf1:[6,5]", pattern: mesh, width: any}
    - {from: "leaf2:[1-2]", to: [gpu3, gpu4]}
  exceptions: [{port: "leaf1:31", state: absent}, {port: "leaf1:30", state: absent}]
groups: [{name: b, members: gpu3}, {name: a, members: [gpu2, gpu2]}]
delegations: [{name: slurm, pkeys: [0x180-0x1ff, 256-383], ports: HOSTS, sls: 0, exclusive: true}]
qos:
  vls: 2
  classes: [{name: bulk, sl: 1, vl: 1, weight: 64, priority: low}]
  tables: {host: &t {high_limit: 4}, switch: *t, switch_port0: *t, router: *t}
  rules: [{partitions: [0x10], sl: 1, service_ids: [3-4, 1, 2]}]
guardrails: {never: [{from: "group:b", to: "group:a"}], protected: [globex, acme, acme]}
"""
MORE = """
partitions:
  - {name: globex, pkey: 0x8020, full: [gpu4, gpu3], ipoib: false, mtu: 2048, rate: 10Gb/s}
  - {name: default, full: self, limited: ALL}
  - {name: acme, pkey: 16, full: ["0000:0000:0000:00A1", gpu2, gpu1],
     multicast: [{mgid: "FF12:0::2", scope: 2}, {mgid: "ff12::0001"}]}
"""


def test_a_file_that_is_only_rewritten_has_no_change(fabctl):
    fabctl.write("elsewhere/more.yaml", MORE)
    fabctl.write("elsewhere/fabric.yaml", REWRITTEN)
    site = Site(fabctl, PLAIN).apply(None, "--state-dir", "state")
    for name in ("elsewhere/fabric.yaml", "fabric.yaml"):
        report = site.json("plan", "-f", name, "--state-dir", "state", "--detailed-exitcode")
        assert report["changes"] == [] and report["risks"] == []
        site.run("apply", "-f", name, "--state-dir", "state")


@pytest.mark.parametrize("old, new, shown, risk", [
    ("protected: [acme, globex]", "", ["- guardrail protected: acme, globex"], "lifted from partition acme, globex"),
    ("members: [gpu3]", "members: [gpu4]", ["~ group b: gpu3 -> gpu4"], "from group:a to group:b is removed or"),
    ("members: [gpu3]", "members: [gpu3, gpu4]", ["~ group b: gains gpu4"], None),
    ("allowed: [gpu1, gpu2]", "allowed: [gpu1]", ["~ subnet.manager.allowed: loses gpu2"], None),
    ("allowed: [gpu1, gpu2], ", "", ["~ subnet.manager.allowed: gpu[1-2] -> not set"], "more ports may run"),
    ("subnet: {", "subnet: {enforce_partitions: false, ", ["~ subnet.enforce_partitions: true -> false"], "enforce"),
    (", key_file: keys", "", ["~ subnet.manager.key_file: keys -> none"], "the key file is dropped"),
    ("0x100-0x1ff", "0x100-0x2ff", ["~ delegation slurm: pkeys 0x100-0x1ff -> 0x100-0x2ff"], "more P_Keys"),
    ("0x100-0x1ff", "0x100-0x17f", ["~ delegation slurm: pkeys 0x100-0x1ff -> 0x100-0x17f"], None),
    ("globex", "initech", ["~ partition initech: name globex -> initech"], None),
    ("action: drain", "action: report", ["~ health.action: drain -> report"], "no longer taken out of service"),
    ("action: drain", "action: drain, thresholds: [{counter: link_downs, total: 100, per_hour: 10}]",
     ["- threshold of buffer_overruns, link_integrity_errors, link_recoveries, receive_errors, symbol_errors: "],
     "no longer checked"),
])
def test_only_what_lowers_safety_is_a_risk(fabctl, old, new, shown, risk):
    report = compare(fabctl, PLAIN, PLAIN.replace(old, new))
    assert lines(report) == shown
    risks = [sentence for sentence in report["risks"] if "lets it through" not in sentence]
    assert [risk in sentence for sentence in risks] == ([True] if risk else [])


def test_rules_that_swap_places_are_a_change(fabctl):
    rules = ["{service_ids: 1-4, sl: 1}", "{service_ids: 2, sl: 2}"]
    report = compare(fabctl, *(tenants(more=f"qos: {{rules: [{', '.join(both)}]}}\n") for both in (rules, rules[::-1])))
    assert lines(report) == ["~ QoS rule 1: was number 2, and now comes before what was number 1"]


def test_a_new_pod_takes_the_same_lines_whatever_its_size(fabctl):
    def pod(hosts):
        return (tenants().replace('"spine[1-2]"]', '"spine[1-2]", leaf3]')
                .replace('"mgmt", ', f'"mgmt", "new[01-{hosts:02}]", ')
                + f'    - {{from: "leaf3:[1-{hosts}]", to: "new[01-{hosts:02}]"}}\n')
    for hosts in (4, 16):
        assert lines(compare(fabctl, tenants(), pod(hosts))) == [
            "+ switch leaf3: ", f"+ host new[01-{hosts:02}]: ", f"+ link leaf3:[1-{hosts}]: to new[01-{hosts:02}]:1"]


@pytest.fixture
def site(fabctl):
    return Site(fabctl).apply(None, "--state-dir", "state")


@pytest.mark.parametrize("old, new, shown", [
    ("[01-04]", "[02-08]", []),
    ("[01-04]", "[01-05,40-41]", ["~ partition research: full gains gpu[40-41] mlx5_0"]),
    ('"gpu[01-04] mlx5_0"', '"at:leaf1:[1-4]"', ["~ partition research: full gpu[01-04] mlx5_0 -> at:leaf1:[1-4]"]),
    ("research, pkey: 0x10", "globex, pkey: 0x11, ipoib: true",
     ["- partition research: (0x0010)", "+ partition globex: (0x0011); ipoib true"]),
])
def test_members_are_shown_unless_their_ports_are(site, old, new, shown):
    site.edit(tenants().replace(old, new))
    assert lines(site.json("plan", "--state-dir", "state")) == shown


def test_a_change_with_no_set_is_saved_applied_recorded_and_rolled_back(site, fabctl):
    state = ("--state-dir", "state")
    site.edit(tenants().replace("0x10,", "0x10, ipoib: true,"))
    planned = site.json("plan", *state, "--out", "saved", "--detailed-exitcode", status=2)
    change, = planned["changes"]
    assert planned["summary"]["sets"] == 0 and fabctl.json("show", "saved")["changes"] == [change]
    assert (change["key"], change["pkey"], change["line"]) == ("partitions.ipoib", "0x0010", 3)
    site.run("audit", *state)
    assert "ipoib false -> true" in site.run("apply", *state, stdin="no\n", status=1).stdout
    assert site.json("apply", "saved", *state)["revision"] == 2
    assert "partition research: ipoib false -> true" in fabctl.json("history", *state)["revisions"][0]["summary"]
    site.run("plan", *state, "--detailed-exitcode")
    assert "its IPoIB broadcast group goes" in site.run("rollback", *state, stdin="yes\n").stdout
    site.run("plan", *state, "--detailed-exitcode", status=2)


def test_a_lifted_limit_is_a_risk_and_a_revision(fabctl):
    state = ("--state-dir", "state")
    fabctl.write("tenant.yaml", "groups: [{name: a}]\n")
    site = Site(fabctl, tenants(more="include: {path: tenant.yaml, only: groups}\n")).apply(None, *state)
    site.edit(tenants(more="include: tenant.yaml\n"))
    assert site.json("plan", *state)["risks"] == ["the limit on the included files tenant.yaml is lifted"]
    assert site.json("apply", *state, "--auto-approve")["revision"] == 2
    site.run("plan", *state, "--detailed-exitcode")
    assert lines(site.json("rollback", *state, "--auto-approve")) == ["+ limit on tenant.yaml: only groups"]


def test_what_the_base_would_change_too_is_drift(site, fabctl):
    fabctl.write("before.yaml", tenants(more="subnet: {manager: {priority: 3}}\n"))
    site.edit(tenants(more="subnet: {manager: {priority: 3, failover: 5s}}\n"))
    changes = site.json("plan", "--state-dir", "state", "--base", "before.yaml")["changes"]
    assert {change["key"]: change["origin"] for change in changes} == {
        "subnet.manager.failover": "file", "subnet.manager.priority": "drift"}


def test_a_spec_in_force_that_is_not_at_hand_is_not_taken_for_the_same(site, fabctl):
    site.edit(tenants(more="subnet: {manager: {priority: 3}}\n"))
    for lost in [*fabctl.dir.glob("state/spec.json"), *fabctl.dir.glob("state/revisions*")]:
        lost.unlink()
    assert "--base" in site.run("plan", "--state-dir", "state", "--detailed-exitcode", status=2).stdout
    site.apply(None, "--state-dir", "state").run("plan", "--state-dir", "state", "--detailed-exitcode")


def test_a_daemon_takes_a_change_with_no_set(fabctl, daemons):
    fabctl.write("tenant.yaml", "groups: [{name: a}]\n")
    limited = "include: {path: tenant.yaml, only: groups}\n"
    fabctl.write("fabric.yaml", tenants(more=limited))
    daemon = daemons(fabctl, "manager", "-f", "fabric.yaml", "--sim", "declared")
    daemon.wait(role="master", sync="in-sync")
    for more, line in ((limited + "guardrails: {protected: research}\n", "+ guardrail protected: research"),
                       ("include: tenant.yaml\nguardrails: {protected: research}\n", "- limit on tenant.yaml")):
        fabctl.write("next.yaml", tenants(more=more))
        revisions = daemon.history("summary")
        assert line in daemon.run("apply", "-f", "next.yaml", stdin="yes\n").stdout
        assert daemon.history("summary") == [*revisions, f"{line}; 0 Sets"]
        daemon.run("plan", "-f", "next.yaml", "--detailed-exitcode")
    daemon.stop()
