"""The engines with lanes on ibsim, judged by what the stock tools read from the switches and from the SA."""
import graphlib
import itertools
import re

import pytest

from support.daemons import start_daemons
from support.fabrics import Topology, torus

daemons = pytest.fixture(start_daemons)


def dragonfly(size=3):
    fabric = Topology()
    groups = [[fabric.switch(f"g{g}-sw{i}", 6, hosts=1) for i in range(size)] for g in range(size + 1)]
    for group in groups:
        for a, b in itertools.combinations(group, 2):
            fabric.cable(a, b)
    for g, other in itertools.combinations(range(len(groups)), 2):
        fabric.cable(groups[g][other - 1], groups[other][g])
    return fabric


class Readings:
    def __init__(self, fabric, topology):
        self.fabric, self.topology, self.maps = fabric, topology, {}
        found = re.findall(r"^(?:CA|SW) +(\d+) [^']*'([^']*)'", self.tool("ibnetdiscover", "-p"), re.M)
        self.lids = {name: int(lid) for lid, name in found}
        self.tables = {name: {int(lid, 16): int(port) for lid, port in
                              re.findall(r"^0x(\w+) (\d+)", self.tool("ibroute", "-n", self.lids[name]), re.M)}
                       for name in topology.switches}
        self.sls = {pair: self.path_sl(*pair) for pair in itertools.combinations(topology.hosts, 2)}

    def tool(self, *command):
        return self.fabric.tool(*command).stdout

    def path_sl(self, a, b):
        record = self.tool("saquery", "--src-to-dst", f"{self.lids[a]}:{self.lids[b]}")
        return int(re.search(r"\bsl\.+(\w+)", record)[1], 16)

    def lane(self, switch, arrival, out, sl):
        if (switch, out) not in self.maps:
            text = self.tool("smpquery", "sl2vl", self.lids[switch], out)
            self.maps[switch, out] = {int(port): [int(vl) for vl in re.findall(r"\d+", row)]
                                      for port, row in re.findall(r"in +(\d+), out +\d+: (.*)", text)}
        return self.maps[switch, out][arrival][sl]

    def channels(self, source, target, sl):
        node, arrival = self.topology.links[source][1]
        for _ in self.topology.switches:
            out = self.tables[node][self.lids[target]]
            if self.topology.links[node][out][0] == target:
                return
            yield node, out, self.lane(node, arrival, out, sl)
            node, arrival = self.topology.links[node][out]
        pytest.fail(f"{source} does not reach {target}")

    def lanes_without_loop(self):
        """A connection uses the SL of one path record in both directions."""
        graph, lanes = graphlib.TopologicalSorter(), set()
        for pair, sl in self.sls.items():
            for path in (list(self.channels(*ends, sl)) for ends in (pair, pair[::-1])):
                lanes.update(lane for _, _, lane in path)
                for before, after in zip(path, path[1:]):
                    graph.add(after, before)
        graph.prepare()
        return lanes


@pytest.mark.parametrize("topology, engine, chosen, sls", [
    (torus(5, 3), "auto", "torus", {0, 1}),
    (dragonfly(), "auto", "dragonfly", {0}),
    (dragonfly(), "layered", "layered", {0, 1}),
], ids=["torus", "dragonfly", "layered"])
def test_the_sls_of_the_sa_and_the_installed_maps_leave_no_credit_loop(ibsim, daemons, topology, engine, chosen, sls):
    fabric = ibsim(topology.text())
    file = fabric.write("fabric.yaml", f"version: 1\nqos: {{vls: 2}}\nrouting: {{engine: {engine}}}\n")
    daemon = daemons(fabric, "daemon", "-f", file)
    daemon.wait(role="master", sync="in-sync")
    before = Readings(fabric, topology)
    assert before.lanes_without_loop() == {0, 1} and set(before.sls.values()) == sls

    switch = topology.switches[1]
    peer, there = topology.links[switch].pop(2)
    del topology.links[peer][there]
    links = daemon.status()["fabric"]["links"]
    fabric.console(f'Unlink "{topology.id(switch)}"[2]')
    daemon.wait(lambda status: status["fabric"]["links"] < links, sync="in-sync")
    after = Readings(fabric, topology)
    assert after.lanes_without_loop() == {0, 1} and after.sls == before.sls
