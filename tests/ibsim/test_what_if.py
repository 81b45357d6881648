"""A what-if through libibumad, and then the same failure for real."""
import re

import pytest

from support.daemons import start_daemons
from support.fabrics import fat_tree
from support.runner import wait_until

daemons = pytest.fixture(start_daemons)


def tables(fabric):
    """By switch, as the stock tool reads them."""
    dumps = fabric.tool("dump_fts", "-n").stdout.split("Unicast lids")[1:]
    return {re.search(r"\((\w+)\):", dump)[1]: re.findall(r"^0x\w+ \d+", dump, re.M) for dump in dumps}


def test_a_what_if_sends_no_set_and_comes_true(ibsim):
    topology = fat_tree(spines=3)
    fabric = ibsim(topology.text())
    fabric.write("fabric.yaml", "version: 1\n")
    fabric.run("apply", "--auto-approve")
    for name, unlink in (("leaf02:5", f'"{topology.id("leaf02")}"[5]'), ("spine03", f'"{topology.id("spine03")}"')):
        said, = fabric.json("plan", "--without", name, **fabric.counting())["what_if"]["failures"]
        each = fabric.json("plan", "--without", "any", **fabric.counting())["what_if"]["failures"]
        assert [tried["bandwidth"] for tried in each if tried["without"] == name] == [said["bandwidth"]]
        assert fabric.counts().gets and fabric.take_sets() == []

        before = tables(fabric)
        fabric.console(f"Unlink {unlink}")
        assert fabric.json("audit", status=2)["routes"]["before"]["unreachable_pairs"] == said["pairs_until_rerouted"]
        fabric.run("apply", "--auto-approve")
        assert fabric.json("plan")["routes"]["before"]["bandwidth"] == said["bandwidth"]
        assert sum(table != before[switch] for switch, table in tables(fabric).items()) == said["switches_rewritten"]


def test_the_standby_that_could_take_over_is_named(ibsim, daemons):
    topology = fat_tree(3, 2, 2)
    fabric = ibsim(topology.text())
    fabric.write("fabric.yaml", "version: 1\nsubnet: {manager: {sweep_interval: 1s}}\n")
    master = daemons(fabric, "first", "-f", "fabric.yaml", "--priority", 9)
    master.wait(sync="in-sync")
    daemons(fabric, "second", "-f", "fabric.yaml", "--priority", 1, SIM_HOST=topology.id("node03 mlx5_0"))
    wait_until(lambda: "There is one on node03 mlx5_0" in master.run("plan", "--without", "leaf01").stdout, "a standby")
    assert "the rest has no standby" in fabric.run("plan", "--without", "node01 mlx5_0", "--without", "node03 mlx5_0",
                                                   SIM_HOST=topology.id("node06 mlx5_0"), **fabric.counting()).stdout
    assert fabric.take_sets() == []
