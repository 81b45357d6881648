"""
The Debian package upgrades a running release 0.3.0, by the steps in CHANGELOG.md, and nothing on the fabric moves.

It needs root. It builds the packages of 0.3.0 and of HEAD, and keeps them in build/upgrade for the next run.
OLD_PACKAGE and NEW_PACKAGE name packages to use instead.
"""
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.debian import Server, build_package
from support.fabrics import fat_tree
from support.pages import broken_links
from support.runner import ROOT, Runner, wait_until

OLD_RELEASE = "468b2e2dbd72e5ceb91a0d48d9de0d83eef00348"
NET = fat_tree(4, 3, 5)
# By attribute ID. No Set of these may be sent, so nothing moves even for a moment.
TABLES = {0x16: "P_Key", 0x17: "SL-to-VL", 0x18: "VL arbitration", 0x19: "unicast", 0x1b: "multicast"}
FILE = "/etc/fabctl/fabric.yaml"
KEYS = "m_key = 0x1f2e3d4c5b6a7988 per-port\nsm_key = 0x8c1d44e0a9b37f52\nsa_key = 0x37be90c2d1f6a845\n"
SPEC = """version: 1
subnet:
  manager: {{sweep_interval: 1s, m_key_protection: 1{manager}}}
routing: {{rebalance: {rebalance}}}
qos:
  vls: 4
  classes:
    - {{name: compute, sl: 0, vl: 0, weight: 192}}
    - {{name: storage, sl: 1, vl: 1, weight: 64, priority: high}}
partitions:
  - {{name: default, ipoib: true, full: [self], limited: [all]}}
  - {{name: acme, pkey: 0x10, index0: true, ipoib: true, full: ["node[02-05] mlx5_0", "at:leaf03:[1-5]"]}}
  - {{name: globex, pkey: 0x20, ipoib: true, full: ["at:leaf02:[2-5]", "at:leaf04:[1-4]"]}}
  - {{name: {shared}, class: storage, full: ["at:leaf04:5"], limited: [hosts]}}
guardrails:
  protected: [acme]
  never: [{{from: "at:leaf03:[1-5]", to: "at:leaf04:[1-4]", reason: separate customers}}]
"""
WITH_SCRATCH = "scratch, pkey: 0x08, limited: [hosts]}\n  - {name: storage, pkey: 0x30"
STORAGE = "storage, pkey: 0x30"


def package(variable, revision, tmp_path_factory):
    return Path(os.environ.get(variable) or build_package(tmp_path_factory.mktemp("build"), revision)).resolve()


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return package("OLD_PACKAGE", OLD_RELEASE, tmp_path_factory)


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return package("NEW_PACKAGE", "HEAD", tmp_path_factory)


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    """A directory with the helpers that other suites take from the build."""
    compiler = Runner(tmp_path_factory.mktemp("tools"))
    compiler.tool("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", "count_smps.so", ROOT / "tests/support/count_smps.c")
    compiler.tool("cc", "-o", "join_broadcast", ROOT / "tests/support/join_broadcast.c", "-libmad", "-libumad")
    return compiler.dir


@pytest.fixture
def fabric(ibsim):
    return ibsim(NET.text())


@pytest.fixture
def server(fabric, old, new, tools):
    """Makes a server at that host of the fabric, with the old package on it. Its Sets are counted."""
    made = []

    def make(host):
        made.append(Server(fabric.dir.parent / host, fabric.dir, old.parent, new.parent, tools,
                           LD_PRELOAD=f"{tools}/count_smps.so:{fabric.env['LD_PRELOAD']}",
                           SMP_COUNTS=str(fabric.dir / "counts"), IBSIM_SOCKNAME=fabric.env["IBSIM_SOCKNAME"],
                           SIM_HOST=NET.id(f"{host} mlx5_0")))
        assert made[-1].dpkg("--install", old) == set()
        assert "0.3.0" in made[-1].fabctl("--version").stdout
        return made[-1]

    yield make
    for each in made:
        print(each.journal()[-6000:])
        each.close()


def status(server):
    assert server.process.poll() is None, "the daemon has exited"
    done = server.fabctl("status", "--format", "json", status=None)
    return json.loads(done.stdout) if done.returncode == 0 else {}


def wait(server, **expected):
    wait_until(lambda: expected.items() <= status(server).items(), f"{server.dir.name} to show {expected}")


def settle(master):
    """Two more sweeps have ended, with nothing left to do."""
    wait(master, role="master")
    goal = status(master)["counters"]["sweeps"] + 2
    wait_until(lambda: status(master)["counters"]["sweeps"] >= goal, "two sweeps")
    wait(master, role="master", sync="in-sync")


def observe(fabric):
    """What the stock tools see."""
    ports = re.findall(r"^\w+ +(\d+) +(\d+) 0x.* - .*\( '([^']*)'", fabric.tool("ibnetdiscover", "-p").stdout, re.M)
    lids = {name: int(lid) for lid, _, name in ports}

    def ask(pattern, commands):
        """Each tool spends most of its time waiting for ibsim."""
        with ThreadPoolExecutor(4) as pool:
            answers = pool.map(lambda words: re.findall(pattern, fabric.tool(*words).stdout, re.M), commands.values())
            return dict(zip(commands, answers))

    routes = ask(r"^0x(\w{4}) (\d{3})", {name: ["ibroute", "-n", lids[name]] for name in NET.switches})
    trees = ask(r"^0xc.*", {name: ["ibroute", "-M", lids[name]] for name in NET.switches})
    pkeys = ask(r"0x\w{4}", {(name, port): ["smpquery", "pkeys", lid, port] for lid, port, name in ports})
    return {"lids": lids, "routes": routes, "trees": trees, "pkeys": pkeys, "active": active_ports(fabric)}


def active_ports(fabric):
    return fabric.tool("iblinkinfo", "--line").stdout.count(" Active/")


def cable(fabric, master, command, switch, port):
    """Returns once the daemon has dealt with it."""
    before = active_ports(fabric)
    fabric.console(f'{command} "{NET.id(switch)}"[{port}]')
    wait_until(lambda: active_ports(fabric) != before, f"{command} to show")
    settle(master)


def give_a_past(fabric, master, write_spec, tools):
    """Leaves LIDs, routes and P_Key indexes that a fresh start would not choose."""
    fabric.console(f'Unlink "{NET.id("leaf01")}"[3]')
    write_spec(WITH_SCRATCH)
    master.start()
    settle(master)
    cable(fabric, master, "ReLink", "leaf01", 3)
    write_spec(STORAGE)
    master.fabctl("reload")
    master.fabctl("drain", "leaf02:6", "--reason", "symbol errors")
    for host in NET.hosts[1::5]:
        fabric.tool(tools / "join_broadcast", SIM_HOST=NET.id(host))
    settle(master)
    whole = observe(fabric)
    cable(fabric, master, "Unlink", "leaf03", 7)
    cable(fabric, master, "ReLink", "leaf03", 7)

    seen = observe(fabric)
    assert len(seen["lids"]) == len(NET.hosts + NET.switches) and seen["active"] == sum(map(len, NET.links.values()))
    assert seen["lids"]["node03 mlx5_0"] == max(seen["lids"].values())
    assert seen["pkeys"]["node02 mlx5_0", "1"][:4] == ["0x8010", "0x7fff", "0x0000", "0x0030"]
    assert all(seen["routes"].values()) and seen["routes"] != whole["routes"] and seen["trees"]["leaf04"]
    assert set(TABLES) <= set(fabric.take_sets())
    return seen


def runs_the_installed_program(server):
    return not os.readlink(f"/proc/{server.process.pid}/exe").endswith(" (deleted)")


def expect_a_plan_with_no_change(master):
    plan = json.loads(master.fabctl("plan", "-f", FILE, "--format", "json").stdout)
    assert plan["changes"] == []
    assert [finding for finding in plan["findings"] if finding["severity"] == "error"] == []


@pytest.mark.parametrize("hosts", [["node01"], ["node01", "node06"]], ids=["alone", "with a standby"])
@pytest.mark.parametrize("has_key_file, rebalance", [(True, "manual"), (False, "auto")], ids=["key file", "defaults"])
def test_an_upgrade_moves_nothing(fabric, server, new, tools, hosts, has_key_file, rebalance):
    master, *standbys = managers = [server(host) for host in hosts]

    def write_spec(shared, allowed=""):
        for manager in managers:
            settings = allowed + (", key_file: keys" if has_key_file else "")
            manager.write(FILE, SPEC.format(manager=settings, rebalance=rebalance, shared=shared))

    def expect_nothing_moved():
        settle(master)
        assert observe(fabric) == before
        assert [TABLES[attribute] for attribute in fabric.take_sets() if attribute in TABLES] == []
        assert [hold["subject"] for hold in status(master)["holds"]] == ["leaf02:6"]
        assert '"event":"link-' not in "".join(manager.journal()[start:] for manager, start in zip(managers, starts))

    for manager, priority in zip(managers, (14, 12)):
        manager.write("/etc/default/fabctl", f"FABCTL_OPTIONS=--priority {priority}\n")
        if has_key_file:
            manager.write("/etc/fabctl/keys", KEYS, 0o600)
    before = give_a_past(fabric, master, write_spec, tools)
    starts = [len(manager.journal()) for manager in managers]
    for standby in standbys:
        standby.start()
        wait(standby, role="standby")

    # From here on, these are the steps of CHANGELOG.md.
    write_spec(STORAGE, ', allowed: ["at:leaf01:1", "at:leaf02:1"]')
    for manager in managers:
        manager.fabctl("reload")
        assert manager.dpkg("--install", new) == {"daemon-reload"}
        assert not runs_the_installed_program(manager)
    expect_a_plan_with_no_change(master)
    expect_nothing_moved()

    for manager in *standbys, master:
        manager.stop()
    master.start()
    expect_nothing_moved()
    for standby in standbys:
        if not has_key_file:
            standby.write("/var/lib/fabctl/m_key", master.read("/var/lib/fabctl/m_key"), 0o600)
        standby.start()
        wait_until(lambda: [peer.get("log") for peer in status(master)["managers"]] == ["same"], "the standby's log")
        expect_nothing_moved()
    assert all(map(runs_the_installed_program, managers))
    expect_a_plan_with_no_change(master)

    # The upgraded standby is fit to take over. Then `self` is another port, and hosts must join their groups again.
    for standby in standbys:
        master.stop()
        settle(standby)
        assert {**observe(fabric), "pkeys": None, "trees": None} == {**before, "pkeys": None, "trees": None}
        assert [hold["subject"] for hold in status(standby)["holds"]] == ["leaf02:6"]


def test_the_package_holds_the_manual_and_its_links_work(fabric, server, new):
    host = server("node01")
    host.dpkg("--install", new)
    host.run("cp", "-R", "--dereference", "/usr/share/doc/fabctl", fabric.dir / "manual")
    pages = list((fabric.dir / "manual").glob("**/*.md"))
    assert {"CHANGELOG.md", "installing.md", "formats.md"} <= {page.name for page in pages}
    assert broken_links(pages) == []


def test_removing_the_package_stops_the_service_and_keeps_its_files(server, new):
    host = server("node01")
    host.dpkg("--install", new)
    for path in FILE, "/var/lib/fabctl/memory":
        host.write(path, "kept")
    assert "stop fabctl.service fabctl@*.service fabctl-audit.timer" in host.dpkg("--purge", "fabctl")
    assert host.read(FILE) == host.read("/var/lib/fabctl/memory") == "kept"
