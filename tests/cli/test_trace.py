"""fabctl trace, on the simulator."""
import pytest

from support.fabrics import fat_tree

FILE = """version: 1
partitions:
  - {name: red, pkey: 0x10, class: bulk, full: ["node0[1-2] mlx5_0"],
     limited: ["node0[5-6] mlx5_0"]}
  - {name: blue, pkey: 0x20, full: ["node0[7-8] mlx5_0"]}
qos:
  vls: 2
  classes: [{name: usual, sl: 0, vl: 0, weight: 9}, {name: bulk, sl: 3, vl: 1, weight: 9}]
guardrails:
  never: [{from: ["node02 mlx5_0"], to: ["node07 mlx5_0"], reason: rivals}]
"""


@pytest.fixture
def trace(fabctl):
    fabctl.run("apply", "-f", fabctl.write("fabric.yaml", FILE), "--sim", fabctl.write("cold.net", fat_tree().text()),
               "--sim-save", "live", "--auto-approve")
    return lambda a, b, *more, **options: fabctl.json("trace", f"node{a:02} mlx5_0", f"node{b:02} mlx5_0",
                                                      "--sim", "live", *more, **options)


def test_it_shows_both_ways_and_cites_the_file(fabctl, trace):
    traced = trace(2, 5, "-f", "fabric.yaml")
    for way in traced["ways"]:
        assert way["sl"] == 3
        assert [(hop["vl"], hop["mtu"], hop["rate"]) for hop in way["hops"]] == [(1, 4096, "4x EDR")] * 4
    assert traced["file"] == "allows it in red (0x0010), at fabric.yaml:3"
    assert [member["at"] for member in traced["partitions"][0]["members"]] == ["fabric.yaml:3", "fabric.yaml:4"]
    assert {hop["vl"] for hop in trace(2, 5, "--sl", 0)["ways"][0]["hops"]} == {0}
    text = fabctl.run("trace", f"lid:{traced['ways'][0]['from']['lid']:#06x}", "node05 mlx5_0",
                      "--sim", "live", "-f", "fabric.yaml").stdout
    assert "node02 mlx5_0:1  leaf01:2" in text and "limited, by `node0[5-6] mlx5_0` at fabric.yaml:4" in text


def test_it_says_why_two_cannot_talk(trace):
    assert "both are limited" in trace(5, 6, status=2)["reason"]
    assert trace(7, 2, "-f", "fabric.yaml", status=2)["file"] == "forbids it at fabric.yaml:10: rivals"


def test_the_fabric_decides_where_it_differs_from_the_file(fabctl, trace):
    traced = trace(5, 6, "-f", fabctl.write("open.yaml", "version: 1\n"), status=2)
    assert traced["file"].startswith("allows it") and "the fabric differs" in traced["file"]


@pytest.mark.parametrize("arguments, status, said", [
    (["leaf01", "leaf02"], 2, "has no LID"), (["leaf01", "leaf01:3"], 1, "two different"),
    (["leaf01", "laef02"], 1, "leaf02"), (["leaf01", "lid:9"], 1, "no port has LID 9"),
    (["leaf01", "9"], 1, "write lid:9"), (["leaf01", "leaf02", "--sl", 16], 1, "0 to 15"),
    (["leaf01"], 1, "trace A B")])
def test_what_cannot_be_traced_is_explained(fabctl, arguments, status, said):
    done = fabctl.run("trace", *arguments, "--sim", fabctl.write("cold.net", fat_tree().text()), status=status)
    assert said in done.stdout + done.stderr


def test_a_miswired_host_is_excepted_as_the_plan_has_it(fabctl):
    fabctl.write("fabric.yaml", """version: 1
topology:
  switches: [leaf01]
  hosts: ["node0[1-4] mlx5_0"]
  links: [{from: "leaf01:[1-2,4,3]", to: "node0[1-4] mlx5_0"}]
partitions: [{name: red, pkey: 0x10, full: [hosts], full_except: ["node03 mlx5_0"]}]
""")
    fabctl.run("apply", "--sim", fabctl.write("cold.net", fat_tree(1, 0).text()), "--sim-save", "up", "--auto-approve")
    traced = fabctl.json("trace", "node02 mlx5_0", "node03 mlx5_0", "--sim", "up", "-f", "fabric.yaml", status=2)
    assert "the fabric differs" not in traced["file"]
    assert [member["declared"] for member in traced["partitions"][0]["members"]] == ["full", "none"]
