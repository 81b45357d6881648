"""The engines with lanes on ibsim, judged by what the stock tools read from the switches and from the SA."""
import itertools

import pytest

from support.daemons import start_daemons
from support.fabrics import Topology, torus
from support.readings import Readings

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
    topology.cut(switch, 2)
    links = daemon.status()["fabric"]["links"]
    fabric.console(f'Unlink "{topology.id(switch)}"[2]')
    daemon.wait(lambda status: status["fabric"]["links"] < links, sync="in-sync")
    after = Readings(fabric, topology)
    assert after.lanes_without_loop() == {0, 1} and after.sls == before.sls
