"""Stock saquery against fabctl and against OpenSM. ibsim carries no RMPP, so each query selects one record or none."""
from support import saquery
from support.fabrics import fat_tree
from support.runner import FABCTL, wait_until

FABRIC = fat_tree(leaves=3, spines=1, hosts=2)
MANAGER, RED, RED_PEER, RED_LIMITED, BLUE, LONER = FABRIC.hosts


def guid(host):
    return f"{FABRIC.port_guid(host):#x}"


def gid(host):
    digits = f"{FABRIC.port_guid(host):016x}"
    return "fe80::" + ":".join(digits[i:i + 4] for i in range(0, 16, 4))


SPEC = f"""version: 1
partitions:
  - {{name: default, ipoib: true, full: [self, switches], limited: [all]}}
  - {{name: red, pkey: 0x10, ipoib: true, full: [{guid(RED)}, {guid(RED_PEER)}], limited: [{guid(RED_LIMITED)}]}}
  - {{name: blue, pkey: 0x20, full: [{guid(BLUE)}]}}
"""
SA_KEY = "0x5a"
PARTITIONS = f"""default=0x7fff, ipoib: ALL=limited, ALL_SWITCHES=full, SELF=full;
red=0x10, ipoib: {guid(RED)}=full, {guid(RED_PEER)}=full, {guid(RED_LIMITED)}=limited;
blue=0x20: {guid(BLUE)}=full;
"""


def queries(lid):
    red, peer, limited, blue, leaf = (lid[name] for name in (RED, RED_PEER, RED_LIMITED, BLUE, "leaf02"))
    path = f"PR --slid {red} --dlid {peer}"
    return [
        "CPI", "SR", "IIR", f"SMIR {lid[MANAGER]}", "-s",
        f"NR {red}", f"NR {leaf}", f"NR {blue}", "NR 999",
        f"PIR {peer}", f"PIR {leaf}/0", f"PIR {leaf}/3", f"PIR {blue}",
        f"SWIR {leaf}", f"SWIR {red}", f"LFTR {leaf}/0", f"LFTR {leaf}/7",
        f"LR {red}/1", f"LR {leaf}/3", f"LR {leaf}/1 {peer}/1", f"LR {blue}/1",
        f"GIR {red}/0", f"PKTR {red}/1/0", f"PKTR --smkey {SA_KEY} {red}/1/0",
        "MCMR --mgid ff12:401b:ffff::ffff:ffff", "MCMR --pkey 0x8010", "MCMR --mlid 0xc001", "MCMR --pkey 0x8020",
        "MCMR --pkey 0x8010 --mtu 0x85", "MCMR --pkey 0x8010 --rate 0x02", "MCMR --qkey 7",
        path, f"{path} --pkey 0x8010", f"{path} --pkey 0xffff", f"{path} --sl 3", f"{path} --reversible 1",
        *(f"{path} --mtu {mtu:#x}" for mtu in (0x83, 0x85, 0x44, 0x03, 0x04, 0xc1)),
        *(f"{path} --rate {rate:#x}" for rate in (0x90, 0x43, 0x03, 0x11, 0x91)),
        *(f"{path} --pkt_lifetime {life:#x}" for life in (0x90, 0x50, 0x20)),
        f"{path} --hop_limit 3",
        f"PR --slid {limited} --dlid {red}", f"PR --slid {red} --dlid {red}", f"PR --slid {red} --dlid {leaf}",
        f"PR --slid {red} --dlid {blue}", f"PR --slid {red} --dlid {lid[MANAGER]}", f"PR --slid {red} --dlid 999",
        f"PR --sgid {gid(RED)} --dgid {gid(RED_PEER)}", f"PR --sgid {gid(RED)} --dgid fe80::1",
        f"PR --sgid {gid(RED)} --dgid 2001:db8::1",
    ]


def deliberate(lid):
    """Queries that fabctl answers differently, each with the fields that differ and fabctl's values for them."""
    path = f"PR --slid {lid[RED]} --dlid {lid[RED_PEER]}"
    return {
        f"{path} --service_id 0x1234 --qos_class 5": {"service_id": "0x0000000000001234", "qos_class": "0x5"},
        f"{path} --tclass 8 --flow_label 9": {"tclass": "0x8", "hop_flow_raw": "0x900"},
        f"{path} --rate 0x47": {"rate": "0x84"},
    }


def only_fabctl_answers(lid):
    path = f"PR --slid {lid[RED]} --dlid {lid[RED_PEER]}"
    return {
        f"{path} --mtu 0xc0": {"mtu": "0x84"},
        f"{path} --rate 0x83": {"rate": "0x83"},
        f"PR --slid {lid[RED]} --dgid ff12:401b:8010::ffff:ffff": {"dlid": str(0xc001)},
    }


def test_saquery_gets_the_same_answers_as_from_opensm(ibsim):
    fabric = ibsim(FABRIC.text())

    def ask(query):
        done = fabric.tool("saquery", "-t", 5000, *query.split(), status=None, SIM_HOST=FABRIC.id(RED))
        return done.stdout + "".join(line + "\n" for line in done.stderr.splitlines() if "sim_connect" not in line)

    opensm = fabric.start_opensm("-F", fabric.write("opensm.conf", f"force_log_flush TRUE\nsa_key {SA_KEY}\n"),
                                 "-P", fabric.write("partitions.conf", PARTITIONS))
    ports = [line.split() for line in fabric.tool("ibnetdiscover", "-p").stdout.splitlines()]
    lids = {int(port[3], 16): port[1] for port in ports}
    lid = {name: lids[FABRIC.port_guid(name, int(name in FABRIC.hosts))] for name in FABRIC.guids}
    theirs = {query: ask(query) for query in [*queries(lid), *deliberate(lid)]}
    opensm.terminate()
    opensm.wait()

    fabric.write("keys", f"sa_key = {SA_KEY}").chmod(0o600)
    fabric.start(FABCTL, "run", "-f", fabric.write("fabric.yaml", SPEC), "--key-file", "keys")
    wait_until(lambda: '"in-sync"' in fabric.run("status", "--format", "json", status=None).stdout, "fabctl")
    ours = {query: ask(query) for query in theirs}

    assert sum("dump" in answer for answer in theirs.values()) > len(theirs) / 2
    assert not (found := saquery.differences(ours, theirs, deliberate(lid))), "\n".join(found)
    for query, expected in {**deliberate(lid), **only_fabctl_answers(lid)}.items():
        [(_, fields)] = saquery.records(ask(query))
        assert expected.items() <= set(fields), query
