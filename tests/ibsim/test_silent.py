"""Devices that hold their links up, and so may carry traffic, but answer no management packet."""
import re
import signal

import pytest

from support.fabrics import fat_tree
from support.review import errors

FILE = """\
version: 1
topology:
  switches: ["leaf[01-04]", "spine[01-02]"]
  hosts: ["node[01-16] mlx5_0"]
  links:
    - {{from: "leaf[01-04]:[1-4]", to: "node[01-16] mlx5_0"}}
    - {{from: "leaf[01-04]:[5-6]", to: "spine[01-02]:[1-4]", pattern: mesh}}
groups: [{{name: tenant, members: [{}]}}]
partitions: [{{name: red, pkey: 0x10, {}: [group:tenant]}}]
{}"""


@pytest.fixture
def silence(ibsim):
    """Brings up a fabric with node02 and node03 in red, and then silences a node."""
    def start(name):
        topology = fat_tree()
        fabric = ibsim(topology.text())
        fabric.write("fabric.yaml", FILE.format('"node[02-03] mlx5_0"', "full", ""))
        fabric.run("apply", "--auto-approve")
        fabric.console(f'Error "{topology.id(name)}" 100')
        return fabric
    return start


def keys_let_through(fabric, port):
    return set(re.findall(r"0x\w{4}", fabric.tool("smpquery", "-D", "pkeys", "0,1", port).stdout)) - {"0x0000"}


def test_a_silent_host_loses_only_the_keys_that_are_surely_not_its(silence):
    fabric = silence("node03 mlx5_0")
    for selector, sets in (('"node[02-03] mlx5_0"', 0), ("'/^node0[23]/'", 0), ('"at:leaf01:[2-3]"', 0),
                           (f'"node02 mlx5_0", {fat_tree().port_guid("node03 mlx5_0"):#x}', 0),
                           ("'/^node02/'", 1), ('"at:leaf01:2"', 1),
                           (f'{fat_tree().port_guid("node02 mlx5_0"):#x}', 1)):
        fabric.write("fabric.yaml", FILE.format(selector, "full", ""))
        assert fabric.json("plan")["summary"]["sets"] == sets, selector

    fabric.write("fabric.yaml", FILE.format('"node02 mlx5_0"', "full", "guardrails: {protected: [red]}\n"))
    assert "take it from node03 mlx5_0" in fabric.run("apply", "--auto-approve", status=1).stderr
    assert "take it from leaf01:3" in fabric.run("apply", "--auto-approve", "--state-dir", "new", status=1).stderr
    fabric.write("fabric.yaml", FILE.format('"node[02-03] mlx5_0"', "limited", ""))
    fabric.run("apply", "--auto-approve")
    assert keys_let_through(fabric, 3) == {"0x7fff", "0x0010"}
    fabric.write("fabric.yaml", FILE.format('"node02 mlx5_0"', "full", ""))
    fabric.run("apply", "--auto-approve")
    assert keys_let_through(fabric, 3) == {"0x7fff"}
    assert "part of the fabric could not be read" in fabric.run("plan", "--detailed-exitcode").stdout


def test_routes_through_a_silent_spine_are_unknown_and_not_broken(silence):
    fabric = silence("spine01")
    report = fabric.json("audit", status=2)
    assert errors(report) == [("node-unresponsive", "spine01")]
    assert sum("could not be checked" in finding["message"] for finding in report["findings"]) == 1
    assert "The audit is incomplete" in fabric.run("audit", status=2).stdout


def test_an_apply_that_leaves_a_port_waiting_does_the_rest_and_fails(ibsim):
    topology = fat_tree()
    fabric = ibsim(topology.text())
    blue = "  - {name: blue, pkey: 0x20, full: ['node[%s] mlx5_0']}\n"
    fabric.write("fabric.yaml", "version: 1\npartitions:\n  - {name: red, pkey: 0x10, full: ['node13 mlx5_0']}\n" +
                 blue % "03")
    fabric.run("apply", "--auto-approve")
    fabric.console(f'Error "{topology.id("leaf04")}" 100')
    fabric.write("fabric.yaml", "version: 1\npartitions:\n  - {name: red, pkey: 0x10, full: ['node02 mlx5_0']}\n" +
                 blue % "03-04")
    done = fabric.run("apply", "--auto-approve", status=1)
    assert "waits to join red, because node13 mlx5_0" in done.stdout + done.stderr
    assert (keys_let_through(fabric, 2), keys_let_through(fabric, 4)) == ({"0x7fff"}, {"0x7fff", "0x8020"})
    fabric.console(f'Error "{topology.id("leaf04")}" 0')
    fabric.run("apply", "--auto-approve")
    assert keys_let_through(fabric, 2) == {"0x7fff", "0x8010"}


def test_an_apply_that_leaves_links_down_is_not_complete(ibsim):
    topology = fat_tree()
    fabric = ibsim(topology.text())
    fabric.write("fabric.yaml", "version: 1\n")
    fabric.console(f'Error "{topology.id("leaf04")}" 100')
    for _ in range(2):
        done = fabric.run("apply", "--auto-approve", status=1)
        assert "2 links stay down" in done.stderr and "Apply complete" not in done.stdout
    fabric.console(f'Error "{topology.id("leaf04")}" 0')
    assert "Apply complete" in fabric.run("apply", "--auto-approve").stdout


def test_an_apply_refuses_beside_a_master_that_is_only_busy(ibsim):
    topology = fat_tree()
    fabric = ibsim(topology.text())
    fabric.write("fabric.yaml", "version: 1\n")
    fabric.start_opensm(SIM_HOST=topology.id("node05 mlx5_0")).send_signal(signal.SIGSTOP)
    assert "may only be busy" in fabric.run("apply", "--auto-approve", status=1, **fabric.counting()).stderr
    assert not fabric.take_sets()
    fabric.run("apply", "--auto-approve", "--ignore-silent-manager", **fabric.counting())
    assert fabric.take_sets()
