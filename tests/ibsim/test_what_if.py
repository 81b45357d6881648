"""A what-if through libibumad, and then the same failure for real."""
import re

from support.fabrics import fat_tree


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
