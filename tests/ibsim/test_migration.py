"""import, export and takeover, judged by the real OpenSM and read back with the stock tools."""
import os
import random
import re

import pytest
import yaml

from support import opensm_sites
from support.daemons import start_daemons
from support.fabrics import Topology, fat_tree, three_level_tree, torus
from support.readings import Readings

daemons = pytest.fixture(start_daemons)
# In the last two, the manager's port is named both as SELF and by its GUID.
SEEDS = os.environ.get("FABCTL_TEST_SEEDS", "0 1 3 25 26").split()
TENANTS = """Default=0x7fff, ipoib: ALL=limited, SELF=full;
storage=0x30: ALL_CAS=full;
red=0x20, indx0, ipoib, defmember=full: 0x0002c90300000021, 0x0002c90300000051;
blue=0x10: 0x0002c90300000031=full, 0x0002c90300000051;
"""


def install(fabric, files):
    for name, text in files.items():
        fabric.write(f"etc/{name}", text)


def run_opensm(fabric, sweeps=1):
    for _ in range(sweeps):
        fabric.tool("opensm", "--once", "-F", "etc/opensm.conf", "-P", "etc/partitions.conf", "-f", "opensm.log")


def import_files(fabric, *options):
    """Writes fabric.yaml, and returns the warnings."""
    done = fabric.run("import", "opensm", "--dir", "etc", *options)
    fabric.write("fabric.yaml", done.stdout)
    return done.stderr


def keep_opensm_as_standby(fabric):
    """With tenants it must be listed, and can use no generated M_Key."""
    spec = yaml.safe_load((fabric.dir / "fabric.yaml").read_text())
    spec.setdefault("subnet", {}).setdefault("manager", {}).update(allowed=["hosts"], generate_m_key=False)
    fabric.write("fabric.yaml", yaml.safe_dump(spec))


def lids(fabric):
    found = re.findall(r"^\w+ +(\d+) +\d+ 0x.*?'([^']*)'", fabric.tool("ibnetdiscover", "-p").stdout, re.M)
    return {name: lid for lid, name in found}


def pkeys(fabric, lid, port):
    return re.findall(r"0x\w{4}", fabric.tool("smpquery", "pkeys", lid, port).stdout)


def maps(text):
    return re.findall(r"^ports: .*", text, re.M)


def arbitration(text):
    """Each entry in its place. The arbiter skips one of weight 0, so its VL means nothing."""
    vls, weights = (re.findall(r"0x\w+", " ".join(re.findall(rf"^{row} *:.*", text, re.M))) for row in ("VL", "WEIGHT"))
    return [(place, vl, weight) for place, (vl, weight) in enumerate(zip(vls, weights)) if int(weight, 16)]


def tables(fabric, topology):
    """Each port's P_Keys, its index 0, SL2VL and VLArb. Ports between switches hold no keys that count."""
    address, found = lids(fabric), {}
    for name, links in topology.links.items():
        for port in [0] * (name in topology.switches) + list(links):
            if not port or name in topology.hosts or links[port][0] in topology.hosts:
                held = pkeys(fabric, address[name], port)
                found[name, port, "pkeys"] = set(held) - {"0x0000"}
            if not port or name in topology.hosts:
                found[name, port, "index 0"] = {int(held[0], 16) & 0x7fff}
            for table, read in ("sl2vl", maps), ("vlarb", arbitration):
                found[name, port, table] = read(fabric.tool("smpquery", table, address[name], port).stdout)
    assert all(rows for (_, _, table), rows in found.items() if table != "vlarb")
    return found


def differences(found, expected):
    return "".join(f"{key}: {sorted(found[key])[:4]}\n   OpenSM: {sorted(expected[key])[:4]}\n"
                   for key in expected if found[key] != expected[key])


def compare_with_opensm(ibsim, topology, files, *options):
    """OpenSM's first sweep writes a switch's tables before it has cut down the VLs, so it gets two."""
    original, imported, exported = (ibsim(topology.text()) for _ in range(3))
    install(original, files)
    run_opensm(original, sweeps=2)
    expected = tables(original, topology)

    install(imported, files)
    if "fabctl keeps it a full member" in import_files(imported, *options):
        manager = topology.hosts[0]
        for port in (manager, 1), topology.links[manager][1]:
            expected[(*port, "pkeys")] = expected[(*port, "pkeys")] - {"0x7fff"} | {"0xffff"}
    imported.run("apply", "--auto-approve")
    assert not (text := differences(tables(imported, topology), expected)), text

    exported.run("export", "opensm", "-f", imported.dir / "fabric.yaml", "--dir", "etc")
    run_opensm(exported, sweeps=2)
    assert "PARSE" not in exported.log("opensm.log")
    assert not (text := differences(tables(exported, topology), expected)), text


@pytest.mark.parametrize("seed", SEEDS)
def test_an_import_and_its_export_mean_what_the_files_meant(ibsim, seed):
    topology = fat_tree(2, 1, 2)
    compare_with_opensm(ibsim, topology, opensm_sites.generate(int(seed), topology), "--live")


def test_index_0_goes_by_definition_and_not_by_partition(ibsim):
    topology = fat_tree(2, 1, 3)
    guids = [f"{topology.port_guid(host):#x}" for host in topology.hosts]
    compare_with_opensm(ibsim, topology, {"opensm.conf": "qos TRUE\n", "partitions.conf": f"""
        Default=0x7fff, ipoib: ALL=full;
        wide=0x30, indx0: ALL_CAS;
        red=0x10, indx0: {guids[1]}=full, {guids[2]}, {guids[4]};
        red=0x10: {guids[3]}=full, {guids[4]};
        blue=0x20, indx0: {guids[2]}=full, ALL_SWITCHES;
        """}, "--live")


def test_tenants_from_a_file_that_the_import_does_not_find_are_an_error(ibsim):
    fabric = ibsim(fat_tree(3, 2, 2).text())
    install(fabric, {"opensm.conf": "lmc 0\n"})
    fabric.write("site.conf", TENANTS)
    fabric.tool("opensm", "--once", "-F", "etc/opensm.conf", "-P", "site.conf", "-f", "opensm.log")
    done = fabric.run("import", "opensm", "--dir", "etc", "--live", status=1)
    assert "the fabric has tenants" in done.stderr and not done.stdout


def test_a_partition_too_long_for_one_line_is_exported_whole(ibsim):
    topology = fat_tree(1, 0, 2)
    fabric = ibsim(topology.text())
    absent = ", ".join(f"{0x1000 + n:#018x}" for n in range(400))
    fabric.write("fabric.yaml", "version: 1\npartitions:\n  - {name: empty, pkey: 7}\n"
                 f"  - {{name: 'a: b; #c', pkey: 8, full: [{absent}, 'at:leaf01:2']}}\n")
    fabric.run("export", "opensm", "--dir", "etc")
    run_opensm(fabric)
    assert pkeys(fabric, lids(fabric)["node02 mlx5_0"], 1)[:3] == ["0x7fff", "0x8008", "0x0000"]


def traffic_state(fabric, topology):
    """What running jobs depend on: LIDs, P_Key indexes, and the routes to hosts."""
    address = lids(fabric)
    routes = {name: re.findall(r"^(0x\w{4} \d{3}) : .*(?:Channel Adapter|path #)",
                               fabric.tool("ibroute", address[name]).stdout, re.M) for name in topology.switches}
    assert all(len(rows) >= len(topology.hosts) for rows in routes.values())
    return address, {name: pkeys(fabric, address[name], 1) for name in topology.hosts}, routes


@pytest.mark.parametrize("engine, lmc", [("ftree", 0), ("updn", 1), ("minhop", 0)])
def test_a_takeover_and_the_way_back_move_nothing(ibsim, engine, lmc):
    topology = fat_tree(3, 2, 2)
    fabric = ibsim(topology.text())
    install(fabric, {"partitions.conf": TENANTS,
                     "roots": "".join(f"{topology.guids[name]:#x}\n" for name in ("spine01", "spine02")),
                     "opensm.conf": f"routing_engine {engine}\nlmc {lmc}\nroot_guid_file etc/roots\n"})
    run_opensm(fabric)
    before = traffic_state(fabric, topology)

    import_files(fabric)
    report = fabric.json("apply", "--auto-approve")
    assert traffic_state(fabric, topology) == before
    assert any("adaptive routing" in finding["message"] for finding in report["findings"])
    assert "takeover" not in fabric.run("plan", "--detailed-exitcode").stdout

    fabric.run("export", "opensm", "--live", "--dir", "back")
    fabric.tool("opensm", "--once", "-F", "back/opensm.conf", "-f", "opensm.log", OSM_CACHE_DIR="back")
    assert traffic_state(fabric, topology)[:2] == before[:2]


def test_a_spines_own_routes_to_hosts_stay_unless_they_close_a_loop(ibsim):
    """A spine that lacks the cable to a leaf goes down and up again. No host's packets take that way."""
    topology = fat_tree(4, 3, 1)
    for spine, leaf in ("spine01", "leaf01"), ("spine03", "leaf02"):
        port, = (port for port, (peer, _) in topology.links[spine].items() if peer == leaf)
        topology.cut(spine, port)
    fabric = ibsim(topology.text())
    install(fabric, {"opensm.conf": "routing_engine minhop\n", "partitions.conf": "Default=0x7fff: ALL=full;\n"})
    run_opensm(fabric)
    before = traffic_state(fabric, topology)
    fabric.write("fabric.yaml", "version: 1\nrouting: {engine: fat-tree, rebalance: manual}\n")
    fabric.run("apply", "--auto-approve")
    assert traffic_state(fabric, topology) == before


def test_the_daemon_takes_over_from_a_running_opensm_and_logs_what_is_lost(ibsim, daemons):
    topology = fat_tree(3, 2, 2)
    fabric = ibsim(topology.text())
    install(fabric, {"partitions.conf": TENANTS, "opensm.conf": "routing_engine ftree\n"})
    fabric.start_opensm("-F", "etc/opensm.conf", "-P", "etc/partitions.conf", SIM_HOST=topology.id("node04 mlx5_0"))
    before = traffic_state(fabric, topology)
    import_files(fabric)
    keep_opensm_as_standby(fabric)
    assert "adaptive routing" in fabric.run("plan").stdout

    daemon = daemons(fabric, "daemon", "-f", "fabric.yaml", "--priority", 15, SIM_HOST=topology.id("node06 mlx5_0"))
    daemon.wait(lambda status: [peer["state"] for peer in status["managers"]] == ["standby"], sync="in-sync")
    warning, = [event["message"] for event in daemon.events() if event["event"] == "takeover"]
    assert "adaptive routing" in warning
    # SELF has moved with the manager.
    keys = before[1]
    keys["node04 mlx5_0"][0], keys["node06 mlx5_0"][0] = "0x7fff", "0xffff"
    assert traffic_state(fabric, topology) == before


def two_rings():
    """A torus of 5x2 switches, with hosts on one ring."""
    topology = Topology()
    rings = [[topology.switch(f"sw{x}-{y}", 4, hosts=1 - y) for x in range(5)] for y in range(2)]
    for ring in rings:
        for a, b in zip(ring, ring[1:] + ring[:1]):
            topology.cable(a, b)
    for a, b in zip(*rings):
        topology.cable(a, b)
    return topology


def start_with_lanes(fabric, topology, engine, lmc, partitions="Default=0x7fff: ALL=full;"):
    seed = "".join(f"{link}_link {topology.guids['sw0-0']:#x} {topology.guids[name]:#x}\n"
                   for link, name in (("xp", "sw1-0"), ("xm", "sw4-0"), ("yp", "sw0-1")))
    install(fabric, {"opensm.conf": f"routing_engine {engine},no_fallback\nlmc {lmc}\nqos TRUE\nnue_max_num_vls 2\n"
                                    "torus_config etc/torus\n",
                     "torus": f"torus 5t 2m 1\n{seed}", "partitions.conf": partitions + "\n"})
    opensm = fabric.start_opensm("-F", "etc/opensm.conf", "-P", "etc/partitions.conf",
                                 SIM_HOST=topology.id(topology.hosts[-1]))
    import_files(fabric)
    return opensm


def takeover_warnings(daemon):
    return " ".join(event["message"] for event in daemon.events() if event["event"] == "takeover")


def test_the_daemon_logs_before_it_moves_routes_that_close_a_loop(ibsim, daemons):
    topology = two_rings()
    fabric = ibsim(topology.text())
    install(fabric, {"opensm.conf": "routing_engine minhop\n", "partitions.conf": "Default=0x7fff: ALL=full;\n"})
    run_opensm(fabric)
    fabric.write("fabric.yaml", "version: 1\nrouting: {engine: up-down, rebalance: manual}\n")
    daemon = daemons(fabric, "daemon", "-f", "fabric.yaml")
    daemon.wait(role="master", sync="in-sync")
    daemon.run("reload")
    events = daemon.events()
    warning, = [place for place, event in enumerate(events) if "in spite of" in event["message"]]
    assert events[warning]["event"] == "disruption" and "change" not in [event["event"] for event in events[:warning]]
    assert Readings(fabric, topology).lanes_without_loop()


@pytest.mark.parametrize("engine, lmc", [("torus-2QoS", 0), ("dfsssp", 1)])
def test_a_handover_keeps_routes_that_need_lanes_and_their_sls(ibsim, daemons, engine, lmc):
    topology = two_rings()
    fabric = ibsim(topology.text())
    start_with_lanes(fabric, topology, engine, lmc, "Default=0x7fff, sl=8: ALL=full;")
    before = traffic_state(fabric, topology)
    # dfsssp draws each answer from several SLs, so there is nothing to compare.
    sls = None if engine == "dfsssp" else Readings(fabric, topology).sls
    assert fabric.json("plan")["routes"]["before"]["sound"]

    daemon = daemons(fabric, "daemon", "-f", "fabric.yaml", "--priority", 15)
    daemon.wait(role="master", sync="in-sync")
    after = Readings(fabric, topology, each_way=not sls)
    assert traffic_state(fabric, topology) == before and len(after.lanes_without_loop()) > 1
    assert after.sls == (sls or after.sls) and "fabctl chooses SLs" not in takeover_warnings(daemon)


def test_a_handover_from_dfsssp_keeps_every_p_key_index(ibsim, daemons):
    topology = two_rings()
    fabric = ibsim(topology.text())
    ours, a, b, c, old = (f"{topology.port_guid(host):#x}" for host in topology.hosts)
    start_with_lanes(fabric, topology, "dfsssp", 0,
                     f"Default=0x7fff, ipoib: ALL=limited, {ours}=full, {old}=full;\nstorage=0x30: ALL_CAS=full;\n"
                     f"red=0x20, indx0, defmember=full: {a}, {c};\nblue=0x10: {b}=full, {c};\n"
                     f"green=0x105: {ours}=full, {c};")
    keep_opensm_as_standby(fabric)
    before = traffic_state(fabric, topology)
    assert before[1][topology.hosts[3]][:5] == ["0x8020", "0x0105", "0x0010", "0x8030", "0x7fff"]
    daemon = daemons(fabric, "daemon", "-f", "fabric.yaml", "--priority", 15)
    daemon.wait(role="master", sync="in-sync")
    assert traffic_state(fabric, topology) == before and "fabctl chooses SLs" not in takeover_warnings(daemon)


def test_the_sa_is_asked_only_for_a_plan_that_has_lanes(ibsim):
    topology = fat_tree(2, 2, 2)
    fabric = ibsim(topology.text())
    fabric.start_opensm("-D", "0x0f", SIM_HOST=topology.id(topology.hosts[-1]))

    def asks(routing, *command):
        fabric.write("fabric.yaml", f"version: 1\nrouting: {{{routing}}}\n")
        before = fabric.log("opensm.log").count("Unicast destination requested")
        fabric.run(*command, "-f", "fabric.yaml")
        return fabric.log("opensm.log").count("Unicast destination requested") > before

    assert asks("engine: layered, rebalance: manual", "plan")
    assert not asks("engine: layered, rebalance: manual", "snapshot", "-o", "saved")
    for routing in "engine: layered", "engine: layered, vls: 1, rebalance: manual", "vls: 4, rebalance: manual":
        assert not asks(routing, "plan"), routing


def test_the_sa_tells_a_tenants_sls_only_to_a_full_member_of_the_default_partition(ibsim):
    topology = two_rings()
    fabric = ibsim(topology.text())
    trusted, first, limited, second, _ = topology.hosts
    guid = {host: f"{topology.port_guid(host):#x}" for host in topology.hosts}
    start_with_lanes(fabric, topology, "lash", 0, f"Default=0x7fff: ALL=limited, SELF=full, {guid[trusted]}=full;\n"
                                                  f"red=1, defmember=full: {guid[first]}, {guid[second]};")
    assert "has told the SLs of only" in fabric.run("plan", SIM_HOST=topology.id(limited)).stdout
    assert "fabctl chooses SLs" not in fabric.run("plan", SIM_HOST=topology.id(trusted)).stdout


def test_with_the_old_master_gone_sls_are_found_that_keep_its_routes(ibsim, daemons):
    topology = two_rings()
    fabric = ibsim(topology.text())
    opensm = start_with_lanes(fabric, topology, "nue", 0)
    before = traffic_state(fabric, topology)
    opensm.kill()
    opensm.wait()

    daemon = daemons(fabric, "daemon", "-f", "fabric.yaml")
    daemon.wait(role="master", sync="in-sync")
    assert traffic_state(fabric, topology) == before and Readings(fabric, topology).lanes_without_loop()
    assert "no master's SA has told the SLs" in takeover_warnings(daemon)


def start_nue(fabric, topology, lanes):
    install(fabric, {"opensm.conf": f"routing_engine nue,no_fallback\nnue_max_num_vls {lanes}\n"
                                    "qos TRUE\nmax_op_vls 2\n",
                     "partitions.conf": "Default=0x7fff, ipoib: ALL=full;\n"})
    opensm = fabric.start_opensm("-F", "etc/opensm.conf", "-P", "etc/partitions.conf",
                                 SIM_HOST=topology.id(topology.hosts[-1]))
    import_files(fabric)
    return opensm


def fill_both_lanes(fabric, topology):
    """The fabric must be one on which nue leaves no room for a multicast tree."""
    opensm = start_nue(fabric, topology, 2)
    assert "the first SL takes another lane" in fabric.run("plan", "-v").stdout
    return opensm


@pytest.mark.parametrize("master", ["hands over", "is gone"])
def test_routes_that_fill_every_lane_stay_with_their_sls(ibsim, daemons, master):
    topology = torus(3, 6)
    fabric = ibsim(topology.text())
    opensm = fill_both_lanes(fabric, topology)
    before, sls = traffic_state(fabric, topology), Readings(fabric, topology, each_way=True).sls
    if master == "is gone":
        opensm.kill()
        opensm.wait()

    daemon = daemons(fabric, "daemon", "-f", "fabric.yaml", "--priority", 15)
    daemon.wait(role="master", sync="in-sync")
    fabric.join_broadcast(topology)
    after = Readings(fabric, topology, each_way=True)
    assert traffic_state(fabric, topology) == before
    assert after.sls == sls and after.lanes_without_loop(broadcast=True) == {0, 1}


def test_a_path_in_the_way_of_multicast_changes_its_sl_and_keeps_its_lanes(ibsim, daemons):
    topology = torus(8, 3)
    fabric = ibsim(topology.text())
    fill_both_lanes(fabric, topology)
    state, before = traffic_state(fabric, topology), Readings(fabric, topology, each_way=True)
    channels = {pair: list(before.channels(*pair, sl)) for pair, sl in before.sls.items()}

    daemon = daemons(fabric, "daemon", "-f", "fabric.yaml", "--priority", 15)
    daemon.wait(role="master", sync="in-sync")
    fabric.join_broadcast(topology)
    after = Readings(fabric, topology, each_way=True)
    assert traffic_state(fabric, topology) == state and after.lanes_without_loop(broadcast=True)
    moved = [pair for pair, sl in after.sls.items() if sl != before.sls[pair]]
    assert moved and f"{len(moved)} of 552 paths get another SL" in takeover_warnings(daemon)
    assert all(list(after.channels(*pair, after.sls[pair])) == channels[pair] for pair in moved)


def test_room_for_multicast_is_found_where_the_first_root_gives_none(ibsim):
    topology = torus(11, 4)
    fabric = ibsim(topology.text())
    fill_both_lanes(fabric, topology)
    assert "in spite of" not in fabric.run("plan").stdout


def test_the_next_fabctl_keeps_routes_that_were_repaired_on_full_lanes(ibsim, daemons):
    topology = torus(8, 3)
    fabric = ibsim(topology.text())
    opensm = fill_both_lanes(fabric, topology)
    first = daemons(fabric, "first", "-f", "fabric.yaml", "--priority", 14)
    links = first.wait(role="master", sync="in-sync")["fabric"]["links"]
    opensm.kill()
    opensm.wait()
    topology.cut("sw5-1", 2)
    fabric.console(f'Unlink "{topology.id("sw5-1")}"[2]')
    first.wait(lambda status: status["fabric"]["links"] < links, sync="in-sync")
    state, sls = traffic_state(fabric, topology), Readings(fabric, topology, each_way=True).sls

    second = daemons(fabric, "second", "-f", "fabric.yaml", "--priority", 15, SIM_HOST=topology.id(topology.hosts[7]))
    second.wait(role="master", sync="in-sync")
    fabric.join_broadcast(topology)
    after = Readings(fabric, topology, each_way=True)
    assert traffic_state(fabric, topology) == state
    assert after.sls == sls and after.lanes_without_loop(broadcast=True)


def damaged_tree(seed, hosts_per_leaf=1):
    """A fifth of its cables are gone, so some spines and cores reach a host only by going down and up again."""
    topology, rand = three_level_tree(4, 4), random.Random(seed)
    for host in [host for place, host in enumerate(topology.hosts) if place % 4 >= hosts_per_leaf]:
        topology.cut(host, 1)
        topology.hosts.remove(host)
    for _ in range(24):
        topology.cut(*rand.choice([(name, port) for name in topology.switches
                                   for port, (peer, _) in topology.links[name].items() if peer in topology.switches]))
    return topology


def paths(readings):
    return {pair: list(readings.channels(*pair, sl)) for pair, sl in readings.sls.items()}


@pytest.mark.parametrize("lanes, seed", [(1, 141), (2, 14)])
def test_switches_without_hosts_find_ways_round_the_routes_of_hosts(ibsim, daemons, lanes, seed):
    topology = damaged_tree(seed)
    fabric = ibsim(topology.text())
    start_nue(fabric, topology, lanes)
    before = paths(Readings(fabric, topology, each_way=True))

    daemons(fabric, "daemon", "-f", "fabric.yaml", "--priority", 15).wait(role="master", sync="in-sync")
    fabric.join_broadcast(topology)
    after = Readings(fabric, topology, each_way=True)
    assert paths(after) == before and len(after.lanes_without_loop(broadcast=True)) == lanes


def test_the_second_lane_that_a_warning_suggests_keeps_the_routes(ibsim, daemons):
    def cables(readings):
        return {pair: [channel[:2] for channel in path] for pair, path in paths(readings).items()}

    topology = damaged_tree(17, hosts_per_leaf=2)
    fabric = ibsim(topology.text())
    start_nue(fabric, topology, 1)
    before = cables(Readings(fabric, topology, each_way=True))
    assert "use `routing: {engine: layered, vls: 2}`" in fabric.run("plan").stdout

    fabric.write("fabric.yaml", "version: 1\npartitions: [{name: default, ipoib: true, full: [all]}]\n"
                                "routing: {engine: layered, vls: 2, rebalance: manual}\n")
    daemons(fabric, "daemon", "-f", "fabric.yaml", "--priority", 15).wait(role="master", sync="in-sync")
    fabric.join_broadcast(topology)
    after = Readings(fabric, topology, each_way=True)
    assert cables(after) == before and after.lanes_without_loop(broadcast=True)
