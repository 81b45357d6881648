"""qos-policy.conf, imported and exported, judged by the paths that stock saquery gets from OpenSM and from fabctl."""
import re

import pytest

from support.daemons import start_daemons
from support.fabrics import fat_tree

daemons = pytest.fixture(start_daemons)
NET = fat_tree(2, 1, 2)
GUIDS = [f"{NET.port_guid(host):#x}" for host in NET.hosts]
PARTITIONS = f"Default=0x7fff, ipoib, sl=7: ALL=full;\nred=0x10, sl=6, defmember=full: {GUIDS[1]}, {GUIDS[2]};\n"
POLICY = f"""port-groups
  port-group name: storage
    port-name: "{NET.hosts[3]}/P1", {NET.hosts[0]}/P1
  end-port-group
  port-group
    name: tenants
    partition: red
    port-guid: 0x99
    node-type: ROUTER
  end-port-group
end-port-groups
qos-levels
  qos-level
    name: DEFAULT
    sl: 1
  end-qos-level
  qos-level
    name: bulk
    sl: 2
    mtu-limit: 3
    rate-limit: 3
  end-qos-level
  qos-level
    name: chosen
    sl: 3
  end-qos-level
end-qos-levels
qos-match-rules
  qos-match-rule
    source: Tenants
    destination: storage
    qos-level-name: BULK
  end-qos-match-rule
  qos-match-rule
    qos-class: 7-9, 11
    qos-level-name: chosen
  end-qos-match-rule
end-qos-match-rules
qos-ulps
  ipoib, pkey 0x0010 : 4
  rds : 5
  any, service-id 0x1234, 0x2000-0x2fff : 8
end-qos-ulps
"""
QUERIES = [(0, 1, ""), (1, 3, ""), (3, 1, ""), (0, 3, ""), (1, 0, ""), (1, 2, "--pkey 0x8010"), (1, 2, "--pkey 0xffff"),
           *((0, 1, f"--qos_class {number}") for number in (8, 10, 11)),
           *((0, 1, f"--service_id {number:#x}") for number in (0x10648ca, 0x1060cbc, 0x1234, 0x2345, 0x13000))]


def answers(fabric):
    """Each query's SL, MTU and rate, and the broadcast group's SL."""
    def ask(*words):
        text = fabric.tool("saquery", "-t", 5000, *words, status=None, SIM_HOST=NET.id(NET.hosts[1])).stdout
        return re.findall(r"^\s*(sl|mtu|rate)\.+(\w+)", text, re.M | re.I)

    gids = ["fe80::" + ":".join(re.findall("....", f"{int(guid, 16):016x}")) for guid in GUIDS]
    paths = {(a, b, more): ask("PR", "--sgid", gids[a], "--dgid", gids[b], *more.split()) for a, b, more in QUERIES}
    return {**paths, "broadcast": ask("MCMR", "--mgid", "ff12:401b:ffff::ffff:ffff")}


def answers_of_opensm(fabric, *options):
    opensm = fabric.start_opensm(*options)
    found = answers(fabric)
    opensm.kill()
    opensm.wait()
    return found


def answers_of_fabctl(fabric, daemons):
    daemon = daemons(fabric, "daemon", "-f", "fabric.yaml")
    daemon.wait(sync="in-sync")
    found = answers(fabric)
    daemon.stop()
    return found


def answers_from_export(fabric):
    fabric.run("export", "opensm", "--dir", "etc")
    return answers_of_opensm(fabric, "-F", "etc/opensm.conf")


def test_a_policy_its_import_and_their_export_give_the_same_paths(ibsim, daemons):
    original, fabric = ibsim(NET.text()), ibsim(NET.text())
    files = original.write("partitions.conf", PARTITIONS), original.write("qos-policy.conf", POLICY)
    expected = answers_of_opensm(original, "-Q", "-P", files[0], "-Y", files[1])
    assert all(expected.values())

    fabric.write("fabric.yaml", fabric.run("import", "opensm", "--qos", "--dir", original.dir).stdout)
    assert answers_of_fabctl(fabric, daemons) == expected
    assert answers_from_export(fabric) == expected


def test_a_path_that_no_exported_rule_matches_keeps_its_partitions_sl(ibsim, daemons):
    fabric = ibsim(NET.text())
    fabric.write("fabric.yaml", """version: 1
partitions:
  - {name: default, ipoib: true, sl: 7, full: [all]}
  - {name: red, pkey: 0x10, sl: 6, full: [node02 mlx5_0, node03 mlx5_0]}
qos:
  rules:
    - {source: [hosts], destination: ["at:leaf02:2"], sl: 2}
    - {source: [no such host], sl: 3}
""")
    expected = answers_of_fabctl(fabric, daemons)
    assert {value for fields in expected.values() for name, value in fields if name == "sl"} == {"0x2", "0x6", "0x7"}
    assert answers_from_export(fabric) == expected
