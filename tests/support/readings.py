"""Routes, multicast tables, path SLs and SL-to-VL maps, as the stock tools read them from ibsim and from its SA."""
import graphlib
import itertools
import re

import pytest

from support.runner import wait_until


class Readings:
    """A connection uses the SL of one path record both ways. With `each_way`, each sender asks for its own."""

    def __init__(self, fabric, topology, each_way=False):
        self.fabric, self.topology, self.maps, self.each_way = fabric, topology, {}, each_way
        found = re.findall(r"^(?:CA|SW) +(\d+) [^']*'([^']*)'", self.tool("ibnetdiscover", "-p"), re.M)
        self.lids = {name: int(lid) for lid, name in found}
        self.tables = {name: {int(lid, 16): int(port) for lid, port in
                              re.findall(r"^0x(\w+) (\d+)", self.tool("ibroute", "-n", self.lids[name]), re.M)}
                       for name in topology.switches}
        pairs = (itertools.permutations if each_way else itertools.combinations)(topology.hosts, 2)
        self.sls = {pair: self.path_sl(*pair) for pair in pairs}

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

    def broadcast_ports(self, switch):
        """ibroute marks them in columns two wide, under the last digit of each port's number."""
        text = self.tool("ibroute", "-M", self.lids[switch])
        heading, row = re.search(r"^ +Ports: ", text, re.M), re.search(r"^0xc000.*", text, re.M)
        return {port for port, mark in enumerate(row[0][len(heading[0]):][::2]) if mark == "x"} if row else set()

    def broadcast_turns(self):
        """Of a packet from each host to the first multicast LID on SL 0; None unless each reaches all others, once."""
        links, turns = self.topology.links, set()
        ports = {name: self.broadcast_ports(name) for name in self.topology.switches}
        for sender in self.topology.hosts:
            reached, ahead = [sender], [(None, *links[sender][1])]
            while ahead and len(reached) <= len(links):
                before, node, arrival = ahead.pop()
                reached.append(node)
                for out in ports.get(node, set()) - {arrival}:
                    channel = node, out, self.lane(node, arrival, out, 0)
                    turns.add((before, channel))
                    ahead.append((channel, *links[node][out]))
            if sorted(node for node in reached if node not in ports) != sorted(self.topology.hosts):
                return None
        return turns

    def lanes_without_loop(self, broadcast=False):
        graph, lanes = graphlib.TopologicalSorter(), set()
        for before, after in wait_until(self.broadcast_turns, "the broadcast tree") if broadcast else []:
            graph.add(after, before)
        for pair, sl in self.sls.items():
            for path in (list(self.channels(*ends, sl)) for ends in ([pair] if self.each_way else [pair, pair[::-1]])):
                lanes.update(lane for _, _, lane in path)
                for before, after in zip(path, path[1:]):
                    graph.add(after, before)
        graph.prepare()
        return lanes
