"""Routes for jobs as the stock tools find them, through a failover."""
import re

import pytest

from support.daemons import start_daemons
from support.fabrics import fat_tree

daemons = pytest.fixture(start_daemons)
NET = fat_tree(4, 2, 2)
JOBS = {"red": ["node01", "node03"], "blue": ["node02", "node05"], "green": ["node04", "node07", "node06"]}


def links(fabric, names):
    """The switch ports that the flows of these jobs leave by, once for each flow."""
    found = []
    for servers in (JOBS[name] for name in names):
        lids = [int(re.search(r"Lid:\.+(\d+)", fabric.tool("smpquery", "-D", "portinfo", "0", "1",
                                                           SIM_HOST=NET.id(f"{server} mlx5_0")).stdout)[1])
                for server in servers]
        for source, target in zip(lids, lids[1:] + lids[:1]):
            trace = fabric.tool("ibtracert", source, target).stdout
            hops = re.findall(r"^\[(\d+)\] -> \w+ port \{(\w+)\}", trace, re.M)
            found += [(switch, port) for (_, switch), (port, _) in zip(hops, hops[1:])]
    return found


def test_each_flow_has_links_of_its_own_and_a_standby_keeps_the_jobs(ibsim, daemons):
    fabric = ibsim(NET.text())
    fabric.write("fabric.yaml", "version: 1\nsubnet: {manager: {failover: 1s}}\nrouting: {traffic: partitions}\n")
    fabric.write("keys", "sm_key = 0x5eed02\n").chmod(0o600)
    master = daemons(fabric, "master", "-f", "fabric.yaml", "--key-file", "keys", "--priority", 9)
    master.wait(role="master", sync="in-sync")
    standby = daemons(fabric, "standby", "-f", "fabric.yaml", "--key-file", "keys", SIM_HOST=NET.id("node08 mlx5_0"))
    master.wait(lambda status: [(peer["state"], peer["log"]) for peer in status["managers"]] == [("standby", "same")])
    uniform = links(fabric, ["red", "blue"])
    assert len(set(uniform)) < len(uniform) == 12
    for name in "red", "blue":
        master.run("job", "start", name, *JOBS[name])
    routed = links(fabric, ["red", "blue"])
    assert len(set(routed)) == 12
    master.kill()
    standby.wait(role="master", sync="in-sync")
    assert [job["name"] for job in standby.json("job", "list")["jobs"]] == ["red", "blue"]
    standby.run("job", "start", "green", *JOBS["green"], "--move-others")
    everything = links(fabric, JOBS)
    assert len(set(everything)) == len(everything)
