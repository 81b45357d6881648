"""explain on ibsim, judged by the stock tools."""
import itertools
import re
from datetime import datetime, timezone

import pytest

from support.fabrics import fat_tree
from support.listening import listening
from support.runner import wait_until

TREE = fat_tree(leaves=4, spines=3, hosts=3)
JOB, SERVERS = "node[02,04-05],node09", ["node02", "node04", "node05", "node09"]


@pytest.fixture
def lab(ibsim):
    lab = ibsim(TREE.text())
    lab.write("fabric.yaml", "version: 1\n")
    return lab


def lids(lab):
    text = lab.tool("ibnetdiscover").stdout
    switches = re.findall(r'# "(\w+)" enhanced port 0 lid (\d+)', text)
    return dict(switches + re.findall(r'# "(node\d+) mlx5_0" lid (\d+)', text))


def traced(lab):
    """(node, port) for each port that ibtracert leaves by, with the number of the job's routes that do."""
    lid, routes = lids(lab), {}
    for source, destination in itertools.permutations(SERVERS, 2):
        text, node = lab.tool("ibtracert", lid[source], lid[destination]).stdout, f"{source} mlx5_0"
        for port, reached in re.findall(r'^\[(\d+)\] -> .* "(.*)"', text, re.M):
            routes[node, int(port)] = routes.get((node, int(port)), 0) + 1
            node = reached
    return routes


def place(end):
    return end["name"].split(":")[0], end["port"]


def left_by(answer):
    return {place(end): end["routes"] for link in answer["links"] for end in link["ends"] if end["routes"]}


def uplinks(routes, crossed):
    return [(leaf, port) for leaf in TREE.switches[:4] for port in (4, 5, 6)
            if ((leaf, port) in routes if crossed else not {(leaf, port), TREE.links[leaf][port]} & routes.keys())]


def set_counter(lab, at, name, value):
    lab.console(f'PerformanceSet "{TREE.id(at[0])}"[{at[1]}] PortCounters.{name}={value}')


def perfquery(lab, at, name):
    return int(re.search(rf"^{name}:\.+(\d+)$", lab.tool("perfquery", lids(lab)[at[0]], at[1]).stdout, re.M)[1])


@pytest.mark.parametrize("manager", ["fabctl", "opensm"])
def test_links_agree_with_ibtracert_and_counters_with_perfquery(lab, manager):
    lab.start_opensm() if manager == "opensm" else lab.run("apply", "--auto-approve")
    routes = traced(lab)
    set_counter(lab, uplinks(routes, False)[0], "SymbolErrorCounter", 60000)
    set_counter(lab, uplinks(routes, False)[1], "PortXmitWait", 900000000)
    clean = lab.json("explain", JOB)
    assert clean["findings"] == []
    assert left_by(clean) == routes

    bad, busy = uplinks(routes, True)[:2]
    set_counter(lab, bad, "SymbolErrorCounter", 5000)
    set_counter(lab, busy, "PortXmitWait", 400000000)
    errors, congestion = lab.json("explain", JOB, status=2, **lab.counting())["findings"]
    assert lab.counts().gets and lab.take_sets() == []
    assert (errors["kind"], place(errors["ends"][0])) == ("link-health", bad)
    assert errors["ends"][0]["counters"]["symbol_errors"] == perfquery(lab, bad, "SymbolErrorCounter") == 5000
    assert (congestion["kind"], place(congestion["ends"][0])) == ("congestion", busy)
    assert congestion["ends"][0]["counters"]["transmit_wait"] == perfquery(lab, busy, "PortXmitWait")
    assert f"`fabctl drain {bad[0]}:{bad[1]}`" in lab.run("explain", JOB, status=2).stdout
    assert lab.json("explain", JOB, "--interval", "20ms")["findings"] == []


def test_health_ranks_congestion_and_takes_hosts(lab):
    lab.run("apply", "--auto-approve")
    routes = traced(lab)
    ours, theirs = uplinks(routes, True)[0], uplinks(routes, False)[0]
    set_counter(lab, ours, "PortXmitWait", 400000000)
    set_counter(lab, theirs, "PortXmitWait", 900000000)
    assert [place(port) for port in lab.json("health")["congestion"]] == [theirs, ours]
    assert "transmit_wait 400,000,000" in lab.run("health").stdout
    set_counter(lab, theirs, "SymbolErrorCounter", 5000)
    narrowed = lab.json("health", JOB)
    assert ([place(port) for port in narrowed["congestion"]], narrowed["links"]) == ([ours], [])


def test_trace_marks_bad_hops(lab):
    lab.run("apply", "--auto-approve")
    ends = "node02 mlx5_0", "node09 mlx5_0"
    hops = [(hop["from"]["node"], hop["from"]["port"]) for hop in lab.json("trace", *ends)["ways"][0]["hops"]]
    set_counter(lab, TREE.links[hops[1][0]][hops[1][1]], "SymbolErrorCounter", 5000)
    set_counter(lab, hops[3], "PortXmitWait", 400000000)
    there, back = lab.json("trace", *ends)["ways"]
    assert [[fault["kind"] for fault in hop["faults"]] for hop in there["hops"]] == \
        [[], ["link-health"], [], ["congestion"]]
    assert back["hops"][0]["faults"] == []
    assert "BAD: symbol_errors 5,000" in lab.run("trace", *ends).stdout


@pytest.mark.parametrize("rate, selections", [("1xEDR", [JOB, "node05"]), ("4xQDR", [JOB])])
def test_a_slow_link_is_found_with_no_file(ibsim, rate, selections):
    """A QDR adapter can do no better, and is slow only among faster ones."""
    text = re.sub(r'("node05 mlx5_0" lid 0|\[2\]\t\t# lid 0 lmc 0 "leaf02" lid 0) 4xEDR', rf"\1 {rate}", TREE.text())
    lab = ibsim(text)
    lab.start_opensm()
    for hosts in selections:
        finding, = lab.json("explain", hosts, status=2)["findings"]
        assert (finding["kind"], finding["subject"]) == ("link-degraded", "leaf02:2")
    assert lab.json("explain", "node[04,06,09]")["findings"] == []


def kinds(lab, *words, status=2):
    return [(finding["kind"], finding["subject"]) for finding in lab.json("explain", *words, status=status)["findings"]]


def name_of(at):
    return f"{at[0]}:{at[1]}"


def await_event(daemon, kind, count=1):
    def has_settled():
        status = daemon.json("/status")
        return status["sync"] != "converging" and daemon.log.read_text().count(f'"event":"{kind}"') >= count
    wait_until(has_settled, kind)


def test_the_daemon_answers_by_its_history(lab):
    with listening(lab, "-f", "fabric.yaml") as daemon:
        routes = traced(lab)
        ours, theirs = uplinks(routes, True)[0], uplinks(routes, False)[0]
        began = datetime.now(timezone.utc).isoformat()
        assert kinds(lab, JOB, status=0) == []
        set_counter(lab, ours, "SymbolErrorCounter", 5000)
        # With no libumad2sim, only the daemon can answer.
        answer = lab.json("explain", JOB, "--since", began, status=2, LD_PRELOAD="")
        counted = answer["findings"][0]["ends"][0]["counters"]
        assert counted == {"symbol_errors": perfquery(lab, ours, "SymbolErrorCounter")} and left_by(answer) == routes
        later = datetime.now(timezone.utc).isoformat()
        assert kinds(lab, JOB, "--since", later, status=0) == []

        lab.console(f'Unlink "{TREE.id(theirs[0])}"[{theirs[1]}]')
        await_event(daemon, "reroute")
        assert kinds(lab, JOB, "--since", later, status=0) == []
        lab.console(f'Unlink "{TREE.id(ours[0])}"[{ours[1]}]')
        await_event(daemon, "link-down", 2)
        wait_until(lambda: ours not in traced(lab), "the reroute")
        lost = wait_until(lambda: lab.json("explain", JOB, "--since", later, status=None)["findings"], "the finding")
    ends = {name_of(ours), name_of(TREE.links[ours[0]][ours[1]])}
    assert [(finding["kind"], finding["subject"] in ends) for finding in lost] == [("reroute", True)]
    assert lab.json("explain", JOB, "--since", later, status=2)["findings"] == lost


def test_a_job_sees_the_drains_and_the_files_that_touch_it(lab):
    def declare(members):
        return lab.write("fabric.yaml", f"version: 1\npartitions: [{{name: a, pkey: 1, full: ['{members} mlx5_0']}}]")

    with listening(lab, "-f", declare("node[02-12]")):
        lab.run("job", "start", "train", *SERVERS)
        assert kinds(lab, "job:train", status=0) == []
        lab.run("apply", "-f", declare("node[02-11]"), "--auto-approve", "--allow-disruption")
        answer = lab.json("explain", "job:train")
        assert "revision" in [note["kind"] for note in answer["context"]]
        lab.run("drain", name_of(uplinks(traced(lab), True)[0]), "--reason", "new cable")
        drained, = lab.json("explain", "job:train", status=2)["findings"]
        assert "taken out of service" in drained["evidence"] and "new cable" in drained["evidence"]
        lab.run("apply", "-f", declare("node[03-11]"), "--auto-approve", "--allow-disruption")
        first = lab.json("explain", "train", status=2)["findings"][0]
        assert first["kind"] == "revision" and "took a membership from node02 mlx5_0" in first["evidence"]


@pytest.mark.parametrize("to_host", [True, False])
def test_a_link_that_keeps_dropping_is_a_cause(lab, to_host):
    lab.write("fabric.yaml", "version: 1\nrouting: {rebalance: manual}\n")
    with listening(lab, "-f", "fabric.yaml") as daemon:
        at = ("leaf02", 2) if to_host else uplinks(traced(lab), True)[0]
        cable, ends = f'"{TREE.id(at[0])}"[{at[1]}]', (at, TREE.links[at[0]][at[1]])
        expected = [[("link-flapping", name_of(end))] for end in ends]
        for drops in (1, 2, 3):
            lab.console(f"Unlink {cable}")
            await_event(daemon, "link-down", drops)
            lab.console(f"ReLink {cable}")
            await_event(daemon, "link-up", drops)
        wait_until(lambda: kinds(lab, JOB, status=None) in expected, "the finding")
        assert kinds(lab, "node[04,06]", status=0) == []


def test_a_switch_and_a_host_that_have_gone_are_named(lab):
    with listening(lab, "-f", "fabric.yaml"):
        lab.run("job", "start", "train", *SERVERS)
        assert kinds(lab, "job:train", status=0) == []
        spine = next(node for node, _ in traced(lab) if node.startswith("spine"))
        lab.console(f'Unlink "{TREE.id(spine)}"')
        lost = ("reroute", f"{spine} ({TREE.guids[spine]:#018x})")
        wait_until(lambda: kinds(lab, "job:train", status=None) == [lost], "the switch")
        lab.console(f'Unlink "{TREE.id("node05 mlx5_0")}"[1]')
        wait_until(lambda: ("node-missing", "node05 mlx5_0") in kinds(lab, "job:train", status=None), "the host")
        assert kinds(lab, "node05") == [("node-missing", "node05")]


def test_a_saturated_wait_is_never_taken_for_no_congestion(lab):
    lab.start_opensm()
    busy = uplinks(traced(lab), True)[0]
    set_counter(lab, busy, "PortXmitWait", 2**32 - 1)
    assert f"hide congestion at {name_of(busy)}" in lab.run("explain", JOB, "--interval", "20ms", status=1).stdout


def test_a_master_clears_a_saturated_wait_and_remembers_that_it_was(lab):
    with listening(lab, "-f", "fabric.yaml"):
        busy = uplinks(traced(lab), True)[0]
        set_counter(lab, busy, "PortXmitWait", 2**32 - 1000)
        kinds(lab, JOB)
        began = datetime.now(timezone.utc).isoformat()
        set_counter(lab, busy, "PortXmitWait", 2**32 - 1)
        for _ in range(2):
            assert "hide congestion" in lab.run("explain", JOB, "--since", began, status=1).stdout
        assert perfquery(lab, busy, "PortXmitWait") == 0
        set_counter(lab, busy, "PortXmitWait", 400000000)
        assert kinds(lab, JOB, "--since", began) == [("congestion", name_of(busy))]


def test_a_drained_switch_that_reboots_is_no_flapping_link(lab):
    with listening(lab, "-f", "fabric.yaml") as daemon:
        at = uplinks(traced(lab), True)[0]
        spine = TREE.links[at[0]][at[1]][0]
        lab.run("drain", spine, "--reason", "firmware")
        drained = kinds(lab, JOB)
        for boots in (1, 2, 3):
            lab.console(f'Unlink "{TREE.id(spine)}"')
            await_event(daemon, "link-down", 4 * boots)
            assert {kind for kind, _ in kinds(lab, JOB)} == {"reroute"}
            lab.console(f'ReLink "{TREE.id(spine)}"')
            await_event(daemon, "link-up", 4 * boots)
        set_counter(lab, at, "LinkDownedCounter", 3)
        lab.run("undrain", spine)
        assert kinds(lab, JOB) == drained
