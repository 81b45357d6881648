"""`capture`: a plan of what it prints changes nothing on the fabric that it came from."""
import pytest

from support.fabrics import fat_tree, torus
from support.runner import ROOT

TENANTS = """
subnet: {lmc: 1, mtu: 2048, prefix: 0xfe80000000000007, timeout: 8796s, queue_lifetime: infinite}
partitions:
  - {name: red, pkey: 0x10, index0: true, full: ["node[02-05] mlx5_0"], limited: ["node09 mlx5_0"]}
  - {name: storage, pkey: 0x11, full: ["node16 mlx5_0"], limited: [hosts]}
"""
CLASSES = """
qos:
  vls: 4
  high_limit: 3
  classes:
    - {name: compute, sl: 0, vl: 0, weight: 192}
    - {name: storage, sl: 5, vl: 1, weight: 64, priority: high}
"""
TABLES = """
subnet: {enforce_partitions: false}
qos:
  vls: 2
  tables:
    default:
      sl2vl: [0, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 15]
      vlarb_low: [{vl: 0, weight: 9}, {vl: 1, weight: 3}]
    host: {vlarb_low: [{vl: 1, weight: 7}, {vl: 0, weight: 1}]}
"""


@pytest.mark.parametrize("settings, expected", [
    ("", ["full: [all]", "rebalance: manual"]),
    (TENANTS, ["lmc: 1", "mtu: 2048", "queue_lifetime: infinite", "index0: true", "full: [self]",
               "timeout: 8796s  # CHECK",
               'full: ["node[02-05] mlx5_0"]', "limited: [hosts]"]),
    (CLASSES, ["{name: sl5, sl: 5, vl: 1, weight: 64, priority: high}", "high_limit: 3"]),
    (TABLES, ["enforce_partitions: false", "sl2vl: [0, 1, 1, 0,", "host:"]),
], ids=["defaults", "tenants", "classes", "tables"])
def test_a_plan_of_a_capture_is_empty(fabctl, settings, expected):
    fabctl.write("cold.net", fat_tree().text())
    fabctl.write("fabric.yaml", "version: 1\n" + settings)
    fabctl.run("apply", "--auto-approve", "--sim", "cold.net", "--sim-save", "live.snap")
    captured = fabctl.run("capture", "--sim", "live.snap")
    assert captured.stderr == ""
    for part in expected:
        assert part in captured.stdout
    fabctl.write("captured.yaml", captured.stdout)
    assert fabctl.json("plan", "-f", "captured.yaml", "--sim", "live.snap")["summary"]["sets"] == 0
    fabctl.run("audit", "-f", "captured.yaml", "--sim", "live.snap")


def test_the_order_of_discovery_makes_no_difference(fabctl):
    captures = set()
    for start in (0, 7):
        fabric = torus(4, 3, 2)
        fabric.hosts.insert(0, fabric.hosts.pop(start))
        fabctl.write("fabric.net", fabric.text())
        captures.add(fabctl.run("capture", "--sim", "fabric.net", "--pin-guids").stdout)
    assert len(captures) == 1
    assert f'{{name: "node01 mlx5_0", guid: {fabric.guids["node01 mlx5_0"]:#018x}}}' in captures.pop()


def test_a_doubtful_cable_is_flagged(fabctl):
    fabric = fat_tree(6, 4)
    fabric.cable("leaf02", "leaf05")
    fabctl.write("fabric.net", fabric.text())
    captured = fabctl.run("capture", "--sim", "fabric.net")
    assert "check the cable from leaf02:9 to leaf05:9" in captured.stderr
    assert '# CHECK: it does not join one tier to the next\n    - {from: "leaf02:9"' in captured.stdout


@pytest.mark.parametrize("options, partitions", [
    ([], None),
    (["--qos", "--lmc", "1"], "Default=0x7fff: ALL=limited, SELF=full;\nred=0x10,indx0: {:#x}=full, {:#x};\n"),
], ids=["defaults", "partitions-and-qos"])
def test_beside_opensm(ibsim, options, partitions):
    fabric = fat_tree()
    live = ibsim(fabric.text())
    if partitions:
        guids = [fabric.port_guid(host) for host in fabric.hosts[4:6]]
        options = [*options, "-P", live.write("partitions.conf", partitions.format(*guids))]
    live.start_opensm(*options)
    reader = {"SIM_HOST": fabric.id(fabric.hosts[2])}
    captured = live.run("capture", **reader).stdout
    assert ("index0: true" in captured) == bool(partitions)
    live.write("fabric.yaml", captured)
    live.run("audit", **reader)


def test_a_leaf_with_fewer_uplinks_is_not_taken_for_miswired(fabctl):
    fabctl.run("snapshot", "-f", ROOT / "examples/gpu-cluster/fabric.yaml", "--sim", "declared", "-o", "cold.snap")
    done = fabctl.run("capture", "--sim", "cold.snap")
    assert "CHECK" not in done.stdout and "miswired" not in done.stderr
