"""plan and apply through libibumad, judged by the stock InfiniBand tools."""
import fcntl
import itertools
import re

import pytest

from support.fabrics import Topology, fat_tree, torus

SPEC = """version: 1
subnet: {lmc: 1}
partitions:
  - {name: default, pkey: 0x7fff, ipoib: true, full: [self], limited: [all]}
  - {name: research, pkey: 0x10, index0: true, full: ["node[02-%02d] mlx5_0"], limited: ["at:leaf03:1"]}
qos:
  vls: 4
  classes:
    - {name: compute, sl: 0, vl: 0, weight: 192}
    - {name: storage, sl: 1, vl: 2, weight: 64, priority: high}
"""


def lids(fabric):
    """By description, as ibnetdiscover finds them."""
    text = fabric.tool("ibnetdiscover").stdout
    found = re.findall(r'^\[\d+\].*# (?:lid \d+ lmc \d )?"([^"]*)" lid (\d+)', text, re.M)
    return {name: int(lid) for name, lid in found}


def query(fabric, *words):
    return fabric.tool("smpquery", *words).stdout


def port_info(fabric, lid, port):
    return dict(re.findall(r"^(\w+):\.*(.*)$", query(fabric, "portinfo", lid, port), re.M))


def pkeys(fabric, lid, *port):
    return [int(key, 16) for key in re.findall(r"0x\w{4}", query(fabric, "pkeys", lid, *port))]


def apply(fabric, spec="version: 1\n", **options):
    fabric.write("fabric.yaml", spec)
    return fabric.json("apply", "-f", "fabric.yaml", "--auto-approve", **fabric.counting(), **options)


def expect_every_route_to_arrive(fabric, topology, lmc):
    address = lids(fabric)
    tables = {name: {int(lid, 16): int(port) for lid, port in
                     re.findall(r"^0x(\w{4}) (\d{3})", fabric.tool("ibroute", "-n", address[name]).stdout, re.M)}
              for name in topology.switches}
    for source, target, offset in itertools.product(topology.hosts, topology.hosts, range(1 << lmc)):
        at = topology.links[source][1][0]
        for _ in topology.switches:
            at = topology.links[at][tables[at][address[target] + offset]][0] if at in tables else at
        assert at == target


def test_a_cold_fabric_comes_up_as_the_file_says(ibsim):
    topology = fat_tree()
    fabric = ibsim(topology.text())
    assert apply(fabric, SPEC % 4)["summary"]["sets"] == len(fabric.take_sets())

    states = re.findall(r"(\w+)/\s+LinkUp", fabric.tool("iblinkinfo").stdout)
    assert states == ["Active"] * sum(map(len, topology.links.values()))
    address = lids(fabric)
    assert len(set(address.values()) - {0}) == len(topology.links)
    info = port_info(fabric, address["node03 mlx5_0"], 1)
    assert (info["LMC"], info["SMLid"], info["OperVLs"]) == ("1", str(address["node01 mlx5_0"]), "VL0-3")

    assert pkeys(fabric, address["node01 mlx5_0"])[:2] == [0xffff, 0]
    assert pkeys(fabric, address["node03 mlx5_0"])[:3] == [0x8010, 0x7fff, 0]
    assert pkeys(fabric, address["node09 mlx5_0"])[:3] == [0x0010, 0x7fff, 0]
    assert pkeys(fabric, address["node10 mlx5_0"])[:2] == [0x7fff, 0]
    assert set(pkeys(fabric, address["leaf01"], 3)) == {0x8010, 0x7fff, 0}

    for lid, port in (address["node03 mlx5_0"], 1), (address["leaf02"], 2), (address["spine01"], 4):
        maps = re.findall(r"^ports: .*?\|(.*)\|$", query(fabric, "sl2vl", lid, port), re.M)
        assert {tuple(map(int, row.split("|"))) for row in maps} == {(0, 2) + (0,) * 14}
        rows = re.findall(r"^(?:VL|WEIGHT) *: \|(\w+) *\|(\w+)", query(fabric, "vlarb", lid, port), re.M)
        assert rows == [("0x0", "0x0"), ("0xC0", "0x0"), ("0x2", "0x0"), ("0x40", "0x0")]
    expect_every_route_to_arrive(fabric, topology, lmc=1)


def test_only_what_differs_is_sent(ibsim):
    fabric = ibsim(fat_tree().text())
    fabric.write("fabric.yaml", SPEC % 4)
    fabric.run("plan", "-f", "fabric.yaml", "--detailed-exitcode", status=2, **fabric.counting())
    assert fabric.take_sets() == []

    apply(fabric, SPEC % 4)
    assert fabric.take_sets()
    again = apply(fabric, SPEC % 4)
    assert fabric.take_sets() == []
    assert "not-honoured" in {finding["kind"] for finding in again["findings"]}

    assert {change["subject"] for change in apply(fabric, SPEC % 5)["changes"]} == {"node05 mlx5_0"}
    assert len(fabric.take_sets()) <= 3


def test_a_torus_is_routed(ibsim):
    topology = torus()
    fabric = ibsim(topology.text())
    apply(fabric)
    expect_every_route_to_arrive(fabric, topology, lmc=0)


def test_it_runs_from_a_switch(ibsim):
    topology = fat_tree(2, 2, 2)
    fabric = ibsim(topology.text())
    apply(fabric, SIM_HOST=topology.id("spine02"))
    address = lids(fabric)
    assert port_info(fabric, address["node04 mlx5_0"], 1)["SMLid"] == str(address["spine02"])
    expect_every_route_to_arrive(fabric, topology, lmc=0)


def test_two_hosts_back_to_back(ibsim):
    topology = Topology()
    topology.cable(topology.host("left"), topology.host("right"))
    fabric = ibsim(topology.text())
    apply(fabric)
    assert "Active" in query(fabric, "-D", "portinfo", "0,1", 1)


def test_a_node_that_drops_everything_is_reported_and_the_rest_comes_up(ibsim):
    topology = fat_tree()
    fabric = ibsim(topology.text())
    fabric.console(f'Error "{topology.id("node07 mlx5_0")}"[1] 100')
    findings = apply(fabric, status=None)["findings"]
    assert [f["kind"] for f in findings if f["severity"] == "error"] == ["node-unresponsive"]
    assert port_info(fabric, lids(fabric)["node08 mlx5_0"], 1)["LinkState"] == "Active"


@pytest.mark.parametrize("spec", [
    "", "version: 1\n---\nversion: 1\n", "version: 1\nsubnet: {lmc: 010}\n",
    "version: 1\npartitions:\n" + "".join(f"  - {{name: p{n}, pkey: {n}, full: [hosts]}}\n" for n in range(1, 70)),
], ids=["empty", "two documents", "octal", "too many keys"])
def test_a_bad_file_sends_nothing(ibsim, spec):
    fabric = ibsim(fat_tree(2, 1, 1).text())
    fabric.write("fabric.yaml", spec)
    done = fabric.run("apply", "-f", "fabric.yaml", "--auto-approve", status=1, **fabric.counting())
    assert "fabric.yaml:" in done.stderr
    assert fabric.take_sets() == []


def test_it_refuses_beside_a_master(ibsim):
    topology = fat_tree(2, 1, 2)
    fabric = ibsim(topology.text())
    fabric.start_opensm(SIM_HOST=topology.id("node03 mlx5_0"))
    fabric.write("fabric.yaml", SPEC % 3)
    done = fabric.run("apply", "-f", "fabric.yaml", "--auto-approve", status=1, **fabric.counting())
    assert "master, on node03 mlx5_0" in done.stderr
    assert fabric.take_sets() == []


def test_it_refuses_while_another_holds_the_lock(ibsim):
    fabric = ibsim(fat_tree(2, 1, 1).text())
    apply(fabric)
    with open(fabric.dir / "state/lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        done = fabric.run("apply", "-f", "fabric.yaml", "--auto-approve", status=1)
    assert "is locked by `fabctl apply`" in done.stderr


def test_a_torn_memory_moves_no_lid(ibsim):
    fabric = ibsim(fat_tree(2, 2, 2).text())
    apply(fabric)
    before = lids(fabric)
    fabric.write("state/memory", (fabric.dir / "state/memory").read_bytes()[:40])
    assert "state" in [finding["kind"] for finding in apply(fabric)["findings"]]
    assert lids(fabric) == before
    assert apply(fabric)["summary"]["sets"] == 0
