"""--pcap, and the wire layouts of an apply as Wireshark reads them. It shares no code with fabctl or its simulator."""
import re

import pytest

from support import tshark
from support.daemons import start_daemons
from support.fabrics import fat_tree

daemons = pytest.fixture(start_daemons)
NET = fat_tree(2, 1, 2)
M_KEY = 0x1f2e3d4c5b6a7988
SET, ANSWER = 0x02, 0x81
NODE_DESCRIPTION, NODE_INFO, SWITCH_INFO, PORT_INFO, P_KEYS, SL2VL, VLARB, LFT = 0x10, 0x11, 0x12, *range(0x15, 0x1a)
SPEC = """version: 1
subnet: {mtu: 2048, lmc: 1, prefix: 0xfec0000000000007, manager: {m_key_protection: 2, m_key_lease: 90s}}
qos: {vls: 2, classes: [{name: a, sl: 0, vl: 0, weight: 10}, {name: b, sl: 3, vl: 1, weight: 30}]}
partitions: [{name: red, pkey: 0x10, full: ['at:leaf01:2'], limited: ['at:leaf02:1']}]
"""


@pytest.fixture
def site(fabctl):
    fabctl.write("cold.net", NET.text())
    fabctl.write("fabric.yaml", SPEC)
    fabctl.write("keys", f"m_key = {M_KEY:#x}\n").chmod(0o600)
    return fabctl


def addressee(packet):
    node = NET.hosts[0]
    for port in bytes.fromhex(packet["smpdirected.initialpath"][0].replace(":", ""))[1:][
            :packet.number("smpdirected.hopcount")]:
        node = NET.links[node][port][0]
    return node


def planned_lids(report):
    found = ((change["subject"], re.fullmatch(r"gets LIDs? (\d+)-?(\d*)", change["message"]))
             for change in report["changes"] if change["kind"] == "lid")
    return {name: range(int(lids[1]), int(lids[2] or lids[1]) + 1) for name, lids in found}


def check_ports(sets, lids):
    for name, own in lids.items():
        is_host = name in NET.hosts
        final = [packet for packet in sets[name, PORT_INFO] if packet.number("mad.attributemodifier") & 0xff == is_host]
        wanted = {"lid": own[0], "lmc": len(own) - 1, "mastersmlid": lids[NET.hosts[0]][0], "guid": 0xfec0000000000007,
                  "m_keyprotectbits": 2, "m_keyleaseperiod": 90, "portstate": 4, "portphysicalstate": 0}
        if is_host:
            wanted |= {"neighbormtu": 4, "operationalvls": 2}
        assert {field: final[-1].number(f"portinfo.{field}") for field in wanted} == wanted, name
    facing = [packet for packet in sets["leaf02", PORT_INFO] if packet.number("mad.attributemodifier") & 0xff == 1][-1]
    assert [facing.number(f"portinfo.partitionenforcement{way}bound") for way in ("in", "out")] == [1, 1]


def check_routes(sets, lids):
    for switch in NET.switches:
        assert sets[switch, SWITCH_INFO][-1].number("switchinfo.linearfdbtop") >= max(map(max, lids.values()))
        for owner, lid in ((owner, lid) for owner, own in lids.items() for lid in own):
            node = switch
            for _ in NET.switches:
                if node in NET.switches and (port := sets[node, LFT][-1].numbers("linearforwardingtable.port")[lid]):
                    node = NET.links[node][port][0]
            assert node == owner


def check_tables(sets, report):
    joins = {change["subject"]: change["message"] for change in report["changes"] if change.get("pkey") == "0x0010"}
    assert joins == {"node02 mlx5_0": "joins red (full)", "node03 mlx5_0": "joins red (limited)"}
    for host, message in joins.items():
        table = sets[host, P_KEYS][-1]
        assert (0x10, "full" in message) in zip(table.numbers("p_keytable.p_keybase"),
                                                table.numbers("p_keytable.membershiptype"))
        assert sets[host, SL2VL][-1].numbers("sltovlmappingtable.sltovllowbits")[:3] == [0, 1, 0]
        low = next(packet for packet in sets[host, VLARB] if packet.number("mad.attributemodifier") >> 16 == 1)
        assert [low.numbers(f"vlarbitrationtable.{field}")[:2] for field in ("vl", "weight")] == [[0, 1], [10, 30]]


def test_wireshark_reads_in_an_apply_what_the_plan_shows(site):
    report = site.json("apply", "--sim", "cold.net", "--key-file", "keys", "--auto-approve", "--pcap", "apply.pcap")
    packets = tshark.decode(site, "apply.pcap")
    sets = {}
    for packet in packets:
        if packet.number("mad.method") == SET:
            sets.setdefault((addressee(packet), packet.number("mad.attributeid")), []).append(packet)
        elif packet.is_a(ANSWER, NODE_INFO):
            assert packet.number("nodeinfo.nodeguid") == NET.guids[addressee(packet)]
        elif packet.is_a(ANSWER, NODE_DESCRIPTION):
            assert packet["nodedescription.nodestring"] == [addressee(packet)]
    assert sum(map(len, sets.values())) == report["summary"]["sets"]
    assert sum(packet.number("mad.method") == ANSWER for packet in packets) * 2 == len(packets)
    lids = planned_lids(report)
    assert set(lids) == set(NET.guids)
    check_ports(sets, lids)
    check_routes(sets, lids)
    check_tables(sets, report)
    assert not tshark.secrets_in((site.dir / "apply.pcap").read_bytes(), M_KEY)


def test_only_an_earlier_record_is_replaced(site):
    for name in "keys", "cold.net":
        before = (site.dir / name).read_bytes()
        assert "not a record of packets" in site.run("plan", "--sim", "cold.net", "--pcap", name, status=1).stderr
        assert (site.dir / name).read_bytes() == before
    assert "No such file" in site.run("plan", "--sim", "cold.net", "--pcap", "absent/x.pcap", status=1).stderr
    sizes = []
    for _ in range(2):
        site.run("plan", "--sim", "cold.net", "--pcap", "plan.pcap")
        sizes.append((site.dir / "plan.pcap").stat().st_size)
    assert sizes[0] == sizes[1] > 1000


def test_a_daemon_outlives_a_record_that_cannot_grow(site, daemons):
    daemon = daemons(site, "limited", "-f", "fabric.yaml", "--sim", "cold.net", "--pcap", "run.pcap",
                     wrapper=["prlimit", "--fsize=200000"])
    daemon.wait(role="master", sync="in-sync")
    assert daemon.log_file.read_text().count("no more packets are recorded") == 1
    assert "give it to `fabctl run`" in daemon.run("plan", "--pcap", "plan.pcap", status=1).stderr
    daemon.stop()
