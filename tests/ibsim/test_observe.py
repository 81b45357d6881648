"""health, trace, doctor and the daemon's action on ibsim, judged by the stock tools."""
import itertools
import re

import pytest

from support.fabrics import fat_tree
from support.listening import listening
from support.runner import wait_until

TREE = fat_tree(leaves=3, spines=3, hosts=2)
# Ours, as perfquery prints it, and a value that its width can hold.
COUNTERS = [("symbol_errors", "SymbolErrorCounter", 4321), ("link_recoveries", "LinkErrorRecoveryCounter", 12),
            ("link_downs", "LinkDownedCounter", 13), ("receive_errors", "PortRcvErrors", 14),
            ("remote_physical_errors", "PortRcvRemotePhysicalErrors", 15),
            ("relay_errors", "PortRcvSwitchRelayErrors", 16),
            ("transmit_discards", "PortXmitDiscards", 17),
            ("transmit_constraint_errors", "PortXmitConstraintErrors", 18),
            ("receive_constraint_errors", "PortRcvConstraintErrors", 19),
            ("link_integrity_errors", "LocalLinkIntegrityErrors", 2),
            ("buffer_overruns", "ExcessiveBufferOverrunErrors", 3),
            ("vl15_drops", "VL15Dropped", 20)]


@pytest.fixture
def lab(ibsim):
    lab = ibsim(TREE.text())
    lab.write("plain.yaml", "version: 1\n")
    return lab


@pytest.fixture
def live(lab):
    lab.run("apply", "-f", "plain.yaml", "--auto-approve")
    return lab


def set_counter(lab, node, port, value, name="SymbolErrorCounter"):
    lab.console(f'PerformanceSet "{TREE.id(node)}"[{port}] PortCounters.{name}={value}')


def perfquery(lab, switch, port):
    text = lab.tool("perfquery", lid_of(lab, switch), port).stdout
    return {name: int(value) for name, value in re.findall(r"^(\w+):\.+(\d+)$", text, re.M)}


def lid_of(lab, switch):
    return re.search(rf'"{switch}" enhanced port 0 lid (\d+)', lab.tool("ibnetdiscover").stdout)[1]


def rule(lab, action, limit="total: 100", more=""):
    return lab.write("fabric.yaml", f"version: 1\nhealth:\n  interval: 100ms\n  action: {action}\n{more}"
                                    f"  thresholds:\n    - {{counter: symbol_errors, {limit}}}\n")


def holds(daemon):
    return daemon.json("/status")["holds"]


def await_finding(daemon, text):
    wait_until(lambda: any(text in finding["message"] for finding in daemon.json("/status")["findings"]), text)


def test_counters_agree_with_perfquery(live):
    assert live.json("health")["links"] == []
    for _, theirs, value in COUNTERS:
        set_counter(live, "leaf02", 4, value, theirs)
    set_counter(live, "node05 mlx5_0", 1, 7)
    worst, mild = live.json("health", status=2)["links"]
    assert [end["name"] for end in worst["ends"]] == ["leaf02:4", "spine02:2"]
    stock = perfquery(live, "leaf02", 4)
    for ours, theirs, value in COUNTERS:
        assert worst["ends"][0]["counters"][ours]["total"] == stock[theirs] == value
    assert (mild["over"], mild["ends"][0]["name"]) == (False, "node05 mlx5_0")
    assert "OVER   leaf02:4 <-> spine02:2" in live.run("health", status=2).stdout
    assert live.json("health", "--interval", "50ms")["summary"]["links_over"] == 0
    assert "symbol_errors 4,321" in live.run("report").stdout
    set_counter(live, "leaf02", 4, 65535)
    assert "no rate is known for 1 saturated counter" in live.run("health", "--interval", "50ms", status=1).stdout


def test_a_bad_link_is_drained_and_stays_so(lab):
    with listening(lab, "-f", rule(lab, "drain", "per_hour: 100")) as daemon:
        set_counter(lab, "leaf02", 4, 100)
        daemon.await_polls()
        assert not holds(daemon)
        set_counter(lab, "leaf02", 4, 101)
        wait_until(lambda: holds(daemon), "the drain")
        await_finding(daemon, "it is out of service")
        assert "symbol_errors 101 in the last hour, limit 100" in lab.run("status", status=None).stdout
        assert "leaf02:4 <-> spine02:2, out of service" in lab.run("health").stdout
        series = 'fabctl_port_errors_total{port="leaf02:4",peer="spine02:2",counter="symbol_errors"}'
        assert daemon.metrics()[series] == 101
        assert not re.search(r"^0x\w+ 004 ", lab.tool("ibroute", lid_of(lab, "leaf02")).stdout, re.M)
        assert re.search(r"verdict +sound", lab.run("audit", "-f", "fabric.yaml").stdout)
    with listening(lab, "-f", "fabric.yaml") as daemon:
        assert [hold["cause"] for hold in holds(daemon)] == ["health"]


def test_the_action_has_a_cap_and_spares_hosts(lab):
    with listening(lab, "-f", rule(lab, "disable", more="  max_links: 1\n")) as daemon:
        set_counter(lab, "leaf03", 1, 900)
        await_finding(daemon, "a host would be cut off")
        set_counter(lab, "leaf02", 4, 500)
        wait_until(lambda: holds(daemon), "the hold")
        set_counter(lab, "leaf03", 5, 500)
        await_finding(daemon, "health.max_links (1) is reached")
        assert len(holds(daemon)) == 1
        assert "Disabled" in lab.tool("smpquery", "portinfo", lid_of(lab, "leaf02"), 4).stdout + \
            lab.tool("smpquery", "portinfo", lid_of(lab, "spine02"), 2).stdout


@pytest.mark.parametrize("action", ["drain", "disable"])
def test_the_last_uplink_stays(lab, action):
    with listening(lab, "-f", rule(lab, action)) as daemon:
        for port in (3, 4, 5):
            set_counter(lab, "leaf02", port, 1000 - port)
        await_finding(daemon, "would cut off 2 host ports")
        wait_until(lambda: len(holds(daemon)) == 2, "two holds")
        assert lab.json("trace", "node01 mlx5_0", "node03 mlx5_0")["ways"][1]["hops"][1]["from"]["port"] == 5


@pytest.mark.parametrize("action", ["drain", "disable"])
def test_a_link_that_is_put_back_counts_from_zero(lab, action):
    with listening(lab, "-f", rule(lab, action)) as daemon:
        set_counter(lab, "leaf02", 4, 500)
        wait_until(lambda: holds(daemon), "the hold")
        wait_until(lambda: action == "drain" or daemon.metrics()["fabctl_health_ports_read"] == 28, "the link to go")
        # Changing the cable makes errors at both ends.
        set_counter(lab, "leaf02", 4, 900)
        set_counter(lab, "spine02", 2, 900)
        lab.run("undrain", "leaf02:4")
        if action == "disable":  # ibsim trains a link only when its cable is plugged in
            lab.console(f'Unlink "{TREE.id("leaf02")}"[4]')
            lab.console(f'ReLink "{TREE.id("leaf02")}"[4]')
        wait_until(lambda: daemon.metrics()["fabctl_health_ports_read"] == 30, "the link to be read")
        daemon.await_polls()
        set_counter(lab, "leaf02", 4, 1000)
        daemon.await_polls()
        assert not holds(daemon) and daemon.metrics()["fabctl_health_links_over_threshold"] == 0
        set_counter(lab, "leaf02", 4, 1001)
        wait_until(lambda: holds(daemon), "the second hold")


def test_clearing_the_counters_ends_the_alert(lab):
    with listening(lab, "-f", rule(lab, "report")) as daemon:
        set_counter(lab, "leaf02", 1, 500)
        await_finding(daemon, "symbol_errors 500")
        lab.tool("perfquery", "-R", lid_of(lab, "leaf02"), 1)
        wait_until(lambda: daemon.metrics()["fabctl_health_links_over_threshold"] == 0, "the alert to end")


def test_a_paused_daemon_neither_acts_nor_clears(lab):
    with listening(lab, "-f", rule(lab, "drain")) as daemon:
        lab.run("pause")
        daemon.await_polls()
        set_counter(lab, "leaf02", 4, 65535)
        await_finding(daemon, "paused")
        assert not holds(daemon) and perfquery(lab, "leaf02", 4)["SymbolErrorCounter"] == 65535
        lab.run("resume")
        wait_until(lambda: holds(daemon), "the drain")
        assert perfquery(lab, "leaf02", 4)["SymbolErrorCounter"] == 0


@pytest.mark.parametrize("manager", ["fabctl", "opensm"])
def test_trace_agrees_with_ibtracert(lab, manager):
    lab.start_opensm() if manager == "opensm" else lab.run("apply", "-f", "plain.yaml", "--auto-approve")
    for ends in itertools.combinations(["node01 mlx5_0", "node02 mlx5_0", "node06 mlx5_0", "leaf02"], 2):
        for way in lab.json("trace", *ends)["ways"]:
            stock = lab.tool("ibtracert", way["from"]["lid"], way["to"]["lid"]).stdout
            hops = [(int(out), int(into), name)
                    for out, into, name in re.findall(r'^\[(\d+)\] -> .*\[(\d+)\] lid.* "(.*)"', stock, re.M)]
            assert hops and hops == [(hop["from"]["port"], hop["to"]["port"], hop["to"]["node"]) for hop in way["hops"]]


def test_trace_names_where_a_route_breaks(live):
    hop = live.json("trace", "node01 mlx5_0", "node06 mlx5_0")["ways"][0]["hops"][2]["from"]
    live.console(f'Unlink "{TREE.id(hop["node"])}"[{hop["port"]}]')
    traced = live.json("trace", "node01 mlx5_0", "node06 mlx5_0", status=2)
    assert traced["reason"] == f"the route leaves by {hop['node']}:{hop['port']}, which has no link"


def test_doctor_sees_another_master(lab):
    def said(**options):
        return {(check["check"], check["severity"]): check["message"]
                for check in lab.json("doctor", **options)["checks"]}

    assert "no subnet manager is master" in said()["manager", "warning"]
    lab.start_opensm(SIM_HOST=TREE.id("node04 mlx5_0"))
    assert "another subnet manager is master: on node04 mlx5_0" in said()["manager", "warning"]
    assert ("issm", "warning") not in said()
    assert ("issm", "warning") in said(SIM_HOST=TREE.id("node04 mlx5_0"))
    assert "no port matches" in lab.run("doctor", "-C", "mlx5_9", status=1).stdout


def test_doctor_sees_a_port_that_is_down(lab):
    lab.console(f'Unlink "{TREE.id("node01 mlx5_0")}"[1]')
    assert "is down" in lab.run("doctor", status=1).stdout
