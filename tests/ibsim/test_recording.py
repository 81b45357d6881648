"""A daemon's record of its packets, as Wireshark reads it, and a bug report's bundle. Neither holds a key."""
import gzip
import ipaddress
import json
import re
import tarfile

import pytest

from support import tshark
from support.daemons import start_daemons
from support.fabrics import fat_tree

daemons = pytest.fixture(start_daemons)
NET = fat_tree(2, 1, 2)
MANAGER, RED, RED_PEER, STANDBY = NET.hosts
KEYS = {"m_key": 0x1f2e3d4c5b6a7988, "sm_key": 0x8c1d44e0a9b37f52, "sa_key": 0x37be90c2d1f6a845}
TABLE_ANSWER = 0x92
SPEC = """version: 1
include: [partitions/red.yaml]
subnet: {mtu: 1024, manager: {key_file: keys}}
"""
PARTITIONS = """partitions:
  - {name: default, ipoib: true, full: [all]}
  - {name: red, pkey: 0x10, full: ['at:leaf01:2', 'at:leaf02:1']}
"""


@pytest.fixture
def fabric(ibsim):
    fabric = ibsim(NET.text())
    fabric.write("fabric.yaml", SPEC)
    fabric.write("partitions/red.yaml", PARTITIONS)
    fabric.write("keys", "".join(f"{name} = {key:#x}\n" for name, key in KEYS.items())).chmod(0o600)
    return fabric


def gid(host):
    return str(ipaddress.IPv6Address(0xfe80 << 112 | NET.port_guid(host)))


def test_wireshark_reads_in_the_sas_answers_what_the_plan_shows(fabric, daemons):
    lid = {change["subject"]: int(re.search(r"\d+", change["message"])[0])
           for change in fabric.json("plan")["changes"] if change["kind"] == "lid"}
    master = daemons(fabric, "master", "-f", "fabric.yaml", "--priority", 9, "--pcap", "run.pcap")
    master.wait(role="master", sync="in-sync")
    daemons(fabric, "standby", "-f", "fabric.yaml", SIM_HOST=NET.id(STANDBY)).wait(role="standby")
    fabric.join_broadcast(NET)
    red, leaf = lid[RED], lid["leaf01"]
    answers = {
        f"NR {red}": (0x11, {"sa.lid": red, "nodeinfo.portguid": NET.port_guid(RED), "nodeinfo.nodetype": 1}),
        f"PIR {red}": (0x12, {"sa.endportlid": red, "portinfo.lid": red, "portinfo.mastersmlid": lid[MANAGER]}),
        f"SWIR {leaf}": (0x14, {"sa.lid": leaf, "switchinfo.linearfdbtop": 63}),
        f"LFTR {leaf}/0": (0x15, {"sa.lid": leaf, "sa.blocknum_sixteenbit": 0}),
        f"SMIR {lid[MANAGER]}": (0x18, {"sminfo.guid": NET.port_guid(MANAGER), "sminfo.priority": 9,
                                        "sminfo.smstate": 3, "sminfo.sm_key": 0}),
        f"LR {red}/1": (0x20, {"linkrecord.fromlid": red, "linkrecord.tolid": leaf, "linkrecord.toport": 2}),
        f"PKTR {red}/1/0": (0x33, {"sa.lid": red, "p_keytable.p_keybase": 0x7fff}),
        f"PR --slid {red} --dlid {lid[RED_PEER]} --pkey 0x8010": (0x35, {
            "pathrecord.slid": red, "pathrecord.dlid": lid[RED_PEER], "pathrecord.p_key": 0x8010,
            "pathrecord.mtuselector": 2, "pathrecord.mtu": 3, "pathrecord.rate": 16, "pathrecord.reversible": 1}),
        "MCMR --mlid 0xc000": (0x38, {"mcmemberrecord.mlid": 0xc000, "mcmemberrecord.q_key": 0xb1b,
                                      "mcmemberrecord.p_key": 0xffff, "mcmemberrecord.joinstate": 1}),
    }
    for query in *answers, "CPI", "PIR":
        fabric.tool("saquery", "--smkey", hex(KEYS["sa_key"]), *query.split(), SIM_HOST=NET.id(RED))
    master.stop()

    packets = tshark.decode(fabric, "run.pcap", "infiniband.mad.mgmtclass == 3")
    tables = {}
    for packet in packets:
        if packet.number("mad.method") == TABLE_ANSWER:
            tables.setdefault(packet.number("mad.attributeid"), []).append(packet)
    for query, (attribute, fields) in answers.items():
        assert {field: tables[attribute][0].number(field) for field in fields} == fields, query
    assert tables[0x11][0]["nodedescription.nodestring"] == [RED]
    assert tables[0x15][0].numbers("linearforwardingtable.port")[red] == 2
    assert [tables[0x35][0][f"pathrecord.{end}gid"] for end in "sd"] == [[gid(RED)], [gid(RED_PEER)]]
    joined = [packet for packet in packets if packet.is_a(0x81, 0x38)][NET.hosts.index(RED)]
    assert (joined["mcmemberrecord.mgid"], joined["mcmemberrecord.portgid"]) == (
        ["ff12:401b:ffff::ffff:ffff"], [gid(RED)])
    segments = [packet.number("rmpp.segmentnumber") for packet in tables[0x12][1:]]
    assert len(segments) > 1 and segments == list(range(1, len(segments) + 1))
    assert not tshark.secrets_in((fabric.dir / "run.pcap").read_bytes(), *KEYS.values())


def test_a_bundle_repeats_the_plan_and_holds_no_key(fabric, daemons):
    daemon = daemons(fabric, "master", "-f", "fabric.yaml")
    daemon.wait(role="master", sync="in-sync")
    fabric.run("doctor", "--state-dir", daemon.state, "--bundle", "report.tar.gz")
    with tarfile.open(fabric.dir / "report.tar.gz") as archive:
        files = {member.name.removeprefix("fabctl-bundle/"): archive.extractfile(member).read()
                 for member in archive if member.isfile()}
    spec = f"spec{fabric.dir}"
    assert set(files) == {"doctor.txt", "machine.txt", "fabric.snapshot", "packets.pcap", "status.json",
                          f"{spec}/fabric.yaml", f"{spec}/partitions/red.yaml"}
    assert json.loads(files["status.json"])["role"] == "master" and b"ibsim0: type" in files["machine.txt"]
    for name, data in files.items():
        assert not tshark.secrets_in(gzip.decompress(data) if name == "fabric.snapshot" else data, *KEYS.values()), name
        fabric.write(f"unpacked/{name}", data)
    assert fabric.json("plan", "-f", f"unpacked/{spec}/fabric.yaml", "--sim", "unpacked/fabric.snapshot",
                       "--state-dir", "elsewhere")["changes"] == []
    assert "one of the inputs" in fabric.run("doctor", "-f", "fabric.yaml", "--bundle", "keys", status=1).stderr
