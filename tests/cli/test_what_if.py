"""`plan --without`: what it says, and that the same happens when the failure is real."""
import itertools
import json
import os
import pty
import re
import subprocess

import pytest

from support.daemons import start_daemons
from support.fabrics import Topology, fat_tree, torus
from support.review import Site, tenants
from support.runner import FABCTL

daemons = pytest.fixture(start_daemons)


def chain():
    """A tree, with a switch that hangs from leaf02 by one cable, and another that hangs from that."""
    fabric = fat_tree(leaves=3)
    fabric.cable("leaf02", fabric.switch("annex1", hosts=2))
    fabric.cable("annex1", fabric.switch("annex2", hosts=1))
    return fabric


def bring_up(fabctl, topology, spec=""):
    fabctl.write("fabric.yaml", "version: 1\n" + spec)
    fabctl.run("apply", "--auto-approve", "--sim", fabctl.write("net", topology.text()), "--sim-save", "live.snap")


def without(names):
    return [word for name in names for word in ("--without", name)]


def ask(fabctl, *names, sim="live.snap", **options):
    return fabctl.run("plan", "--sim", sim, *without(names), **options).stdout


def answer(fabctl, *names, sim="live.snap", **options):
    return fabctl.json("plan", "--sim", sim, *without(names), **options)["what_if"]


@pytest.mark.parametrize("topology, spec, cases", [
    (fat_tree(spines=3), "", [["spine02"], ["leaf03:5"], ["spine01", "leaf02:7"]]),
    (chain(), "subnet: {lmc: 1}\n", [["leaf02"], ["annex1:3"], ["spine01"]]),
    (torus(), "qos: {vls: 8}\n", [["sw2-2"], ["sw1-1:2"]]),
], ids=["tree", "chain", "torus"])
def test_the_figures_are_those_of_the_real_failure(fabctl, topology, spec, cases):
    bring_up(fabctl, topology, spec)
    whole = fabctl.json("plan", "--sim", "live.snap")
    each = answer(fabctl, "any")["failures"]
    for names in cases:
        said = answer(fabctl, *names)
        failure, = said["failures"]
        fabctl.run("snapshot", "--sim", "live.snap", *without(names), "-o", "broken.snap")
        broken = fabctl.json("audit", "--sim", "broken.snap", status=None)
        mended = fabctl.json("apply", "--auto-approve", "--allow-disruption", "--sim", "broken.snap")
        assert said["bandwidth"] == whole["routes"]["before"]["bandwidth"]
        assert failure["pairs_until_rerouted"] == broken["routes"]["before"]["unreachable_pairs"]
        assert len(failure["cut_off"]["hosts"]) == whole["fabric"]["hosts"] - broken["fabric"]["hosts"]
        assert (failure["bandwidth"], failure["engine"]) == \
            (mended["routes"]["after"]["bandwidth"], mended["routes"]["engine"])
        moved = [int(count) for count in re.findall(r"changes (\d+) route", str(mended["changes"]))]
        assert (failure["switches_rewritten"], failure["routes_rewritten"]) == (len(moved), sum(moved))
        if len(names) == 1:
            same, = [tried for tried in each if names[0] in (tried["without"], tried.get("far_end"))]
            assert {**same, "kind": "named", "without": names[0], "far_end": None} == {**failure, "far_end": None}


def test_it_opens_with_the_answer_and_leaves_out_what_follows_from_the_question(fabctl):
    site = Site(fabctl).apply()
    text = ask(fabctl, "spine2")
    first = re.search(r"Without spine2: [\d,]+ pairs are cut off until rerouted; bandwidth falls from (.*)% to (.*)%\.",
                      text)
    assert first.start() == 0 and float(first[1]) > float(first[2])
    markdown = fabctl.run("plan", "--sim", "live.snap", "--without", "spine2", "--format", "markdown").stdout
    assert first[0][len("Without spine2"):] in markdown
    for shown in (text, markdown):
        assert re.search(r"rewrites \d+ routes on 2 switches", shown)
        assert not re.search("error|warning|drift|refused|applied", shown, re.I)
    report = fabctl.json("plan", "--sim", "live.snap", "--without", "spine2", "--detailed-exitcode", status=2)
    assert report["summary"]["sets"] and not report["summary"]["drift"] and report["refusal"] is None
    assert "what_if" not in site.json("plan")


def test_hosts_behind_a_leaf_are_named_with_their_partitions(fabctl):
    Site(fabctl).apply()
    text = ask(fabctl, "leaf2")
    assert text.startswith("Without leaf2: 16 host ports are cut off for good; bandwidth among the rest")
    assert "- gpu[17-32] mlx5_0" in text and "research" not in text
    assert "Partition production loses 4 of its 4 host ports: gpu[17-20] mlx5_0" in text


def test_a_cold_fabric_and_a_pending_change_are_judged_as_they_will_be(fabctl):
    site = Site(fabctl)
    cold = answer(fabctl, "spine1", "gpu05 mlx5_0", sim="declared")
    assert "no routes yet" in ask(fabctl, "spine1", sim="declared")
    site.apply()
    assert cold["failures"][0]["pairs_until_rerouted"] > 0 and cold["baseline"] == "cold"
    assert answer(fabctl, "spine1", "gpu05 mlx5_0") == {**cold, "baseline": "installed"}
    site.edit(tenants(research="01-05", more="  exceptions: [{node: spine2, state: drained, reason: work}]\n"))
    pending = answer(fabctl, "gpu05 mlx5_0")
    assert pending["baseline"] == "planned" and pending["bandwidth"] < cold["bandwidth"]
    assert {"name": "research", "members": 5, "hosts": ["gpu05 mlx5_0"]} in \
        pending["failures"][0]["cut_off"]["partitions"]
    assert "once the file is applied" in ask(fabctl, "spine1:1")


def test_what_was_wrong_before_is_still_shown(fabctl):
    Site(fabctl).apply().apply(None, "--without", "gpu09 mlx5_0")
    text = ask(fabctl, "spine1")
    assert "gpu09 mlx5_0 is missing" in text and "spine1 is missing" not in text


def test_the_manager_is_cut_off_and_not_everybody_else(fabctl):
    bring_up(fabctl, fat_tree())
    for name, hosts in (("leaf01", 4), ("node01 mlx5_0", 1)):
        failure, = answer(fabctl, name)["failures"]
        assert failure["cut_off"]["manager"] and len(failure["cut_off"]["hosts"]) == hosts and not failure["splits"]
    assert "The manager on node01 mlx5_0 is cut off, and the rest has no standby" in ask(fabctl, "leaf01")


def test_a_drain_that_cannot_be_honoured_is_told(fabctl):
    bring_up(fabctl, fat_tree(), "topology: {exceptions: [{node: spine02, state: drained, reason: work}]}\n")
    assert "drained, but still routed" in ask(fabctl, "spine01")
    assert re.search(r"spine01 +\(with a warning", ask(fabctl, "any"))


def test_a_fabric_that_can_no_longer_be_routed_is_an_answer_and_an_error(fabctl):
    """Min-hop is sound where each switch is cabled to each. The cuts leave a ring, on which it has a credit loop."""
    mesh = Topology()
    switches = [mesh.switch(f"sw{number}", hosts=1) for number in range(5)]
    for step, number in itertools.product((1, 2), range(5)):
        mesh.cable(switches[number], switches[(number + step) % 5])
    bring_up(fabctl, mesh, "routing: {engine: min-hop}\n")
    cuts = ["sw0:4", "sw0:5", "sw1:4", "sw1:5", "sw2:5"]
    text = ask(fabctl, *cuts, status=1)
    assert text.startswith("Without sw") and ": the fabric can no longer be routed; " in text
    assert "credit loop" in text and answer(fabctl, *cuts, status=1)["failures"][0]["bandwidth"] is None
    fabctl.run("snapshot", "--sim", "live.snap", *without(cuts), "-o", "ring.snap")
    mended = fabctl.run("plan", "--sim", "ring.snap", "--without", "sw2:2")
    assert "nothing to compare with" in mended.stderr and "credit loop" in mended.stderr


def test_any_puts_what_splits_the_fabric_first_and_folds_equal_outcomes(fabctl):
    bring_up(fabctl, chain())
    text = ask(fabctl, "any")
    assert text.startswith("4 single failures split the fabric. The worst is leaf02, which cuts off 7 host ports.")
    assert re.search(r"3 host ports +annex1:3 to leaf02:7 +\(splits the fabric\)", text)
    assert "spine[01-02]" in text and "15 cables, not tried" in text
    failures = answer(fabctl, "any")["failures"]
    assert [failure["kind"] for failure in failures] == ["switch"] * 2 + ["cable"] * 8 + ["switch-with-hosts"] * 5
    listed = fabctl.run("plan", "--sim", "live.snap", "--without", "any", "-v").stdout
    assert all(failure["without"] in listed for failure in failures)


def test_any_finds_what_a_switch_that_is_down_leaves_without_a_spare(fabctl):
    bring_up(fabctl, fat_tree())
    assert ask(fabctl, "any").startswith("No single cable or switch splits the fabric. At worst, without spine0")
    text = ask(fabctl, "spine01", "any")
    assert text.startswith("With spine01 down already: 5 single failures split the fabric. The worst is spine02")
    assert "route-unreachable" not in text


def test_a_switch_that_is_called_any_goes_by_its_guid_and_names_stay_text(fabctl):
    fabric = Topology()
    for leaf in (fabric.switch("leaf1", hosts=2), fabric.switch("leaf2", hosts=2)):
        for spine in ("any", "@all <b>`[x](y)"):
            fabric.cable(leaf, spine if spine in fabric.switches else fabric.switch(spine))
    bring_up(fabctl, fabric)
    assert ask(fabctl, hex(fabric.guids["any"])).startswith("Without any: ")
    markdown = fabctl.run("plan", "--sim", "live.snap", "--without", hex(fabric.guids["@all <b>`[x](y)"]),
                          "--format", "markdown").stdout
    assert "@all" in markdown and "@all" not in re.sub(r"```.*?```|`[^`]*`", "", markdown, flags=re.S)
    bring_up(fabctl, fat_tree())
    assert "only `plan` takes" in fabctl.run("audit", "--sim", "live.snap", "--without", "any", status=1).stderr


def test_beside_a_daemon_nothing_changes(fabctl, daemons):
    bring_up(fabctl, fat_tree())
    daemon = daemons(fabctl, "daemon", "-f", "fabric.yaml", "--sim", "live.snap")
    daemon.wait(sync="in-sync")
    for name in ("spine01", "any"):
        report = daemon.json("plan", "--without", name)
        assert report["what_if"] == answer(fabctl, name) and report["refusal"] is None
    daemon.run("plan", "--detailed-exitcode")


def test_progress_shows_on_a_terminal_and_stays_out_of_the_result(fabctl):
    bring_up(fabctl, fat_tree())
    ours, theirs = pty.openpty()
    done = subprocess.run([FABCTL, "plan", "--sim", "live.snap", "--without", "any", "--format", "json"],
                          cwd=fabctl.dir, env=fabctl.env, stdout=subprocess.PIPE, stderr=theirs, check=True)
    os.close(theirs)
    assert " of 14 failures tried" in os.read(ours, 65536).decode()
    os.close(ours)
    assert len(json.loads(done.stdout)["what_if"]["failures"]) == 14
