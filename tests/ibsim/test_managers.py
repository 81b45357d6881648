"""Whom a daemon trusts on a fabric with tenants, beside itself and beside OpenSM."""
import re
import shutil
import signal

import pytest

from support.daemons import start_daemons
from support.fabrics import fat_tree
from support.runner import wait_until

daemons = pytest.fixture(start_daemons)
NET = fat_tree(3, 2, 2)
FIRST, SECOND, RED, BLUE = (f"node0{number} mlx5_0" for number in (1, 3, 5, 6))
TENANTS = """partitions:
  - {name: red, pkey: 0x10, full: ['at:leaf03:1']}
  - {name: blue, pkey: 0x20, full: ['at:leaf03:2']}
"""
BOTH = ", allowed: ['at:leaf01:1', 'at:leaf02:1']"


def spec(settings="", partitions=TENANTS):
    return f"version: 1\nsubnet: {{manager: {{failover: 1s, sweep_interval: 1s{settings}}}}}\n{partitions}"


@pytest.fixture
def fabric(ibsim):
    fabric = ibsim(NET.text())
    fabric.write("fabric.yaml", spec())
    return fabric


@pytest.fixture
def manager(fabric, daemons):
    def start(host, priority, *options):
        return daemons(fabric, host.split()[0], "-f", "fabric.yaml", "--priority", priority, *options,
                       SIM_HOST=NET.id(host))
    return start


def start_opensm(fabric, host, *options):
    return fabric.start("opensm", "-F", "/dev/null", "-p", 9, "-f", fabric.dir / "opensm.log", *options,
                        log="opensm.out", SIM_HOST=NET.id(host))


def keys(fabric, host):
    table = fabric.tool("smpquery", "-D", "pkeys", "0", SIM_HOST=NET.id(host)).stdout
    return set(re.findall(r"0x\w{4}", table)) - {"0x0000"}


def tenants_are_apart(fabric):
    return (keys(fabric, RED), keys(fabric, BLUE)) == ({"0x7fff", "0x8010"}, {"0x7fff", "0x8020"})


def errors(report):
    return " ".join(f"{finding['subject']}: {finding['message']}" for finding in report["findings"]
                    if finding["severity"] == "error")


def sees(*states):
    return lambda status: [peer["state"] for peer in status["managers"]] == list(states)


def roles(daemon):
    return [event["message"].split(",")[0] for event in daemon.events() if event["event"] == "role"]


def test_opensm_on_a_tenants_host_stands_by_and_is_an_error(fabric, manager):
    daemon = manager(FIRST, 1)
    daemon.wait(role="master", sync="in-sync")
    start_opensm(fabric, RED)
    status = daemon.wait(sees("standby"), sync="drifted")
    for report in status, daemon.json("plan"), fabric.json("audit", status=2):
        assert re.search(f"{RED}: runs a subnet manager .* not trusted.*subnet.manager.allowed", errors(report))
    assert roles(daemon) == ["master"] and tenants_are_apart(fabric)


@pytest.mark.parametrize("settings", ["", BOTH], ids=["default", "allowed"])
def test_what_a_tenants_opensm_wrote_while_no_daemon_ran_is_repaired(fabric, manager, settings):
    fabric.write("fabric.yaml", spec(settings))
    fabric.start_opensm("-p", 9, SIM_HOST=NET.id(RED))
    assert keys(fabric, BLUE) == {"0xffff"}
    daemon = manager(FIRST, 1)
    daemon.wait(lambda status: RED in errors(status), role="master", sync="drifted")
    assert roles(daemon) == ["master"] and tenants_are_apart(fabric)


def test_what_it_wrote_while_the_master_was_frozen_is_repaired_at_once(fabric, manager):
    daemon = manager(FIRST, 1)
    daemon.wait(role="master", sync="in-sync")
    daemon.process.send_signal(signal.SIGSTOP)
    fabric.tool("opensm", "--once", "-F", fabric.write("opensm.conf", "ignore_other_sm TRUE\n"), "-f", "opensm.log",
                SIM_HOST=NET.id(RED))
    assert keys(fabric, BLUE) == {"0xffff"}
    daemon.process.send_signal(signal.SIGCONT)
    wait_until(lambda: tenants_are_apart(fabric), "the repair")
    assert roles(daemon) == ["master"]


def test_a_tenants_opensm_that_returns_as_master_of_a_rebooted_leaf_gets_nothing(fabric, manager):
    daemon = manager(FIRST, 1)
    daemon.wait(role="master", sync="in-sync")
    fabric.console(f'Clear "{NET.id("leaf03")}"')
    for port in 1, 2:
        fabric.console(f'ReLink "{NET.id("leaf03")}"[{port}]')
    fabric.start_opensm("-p", 9, SIM_HOST=NET.id(RED))
    assert keys(fabric, RED) == keys(fabric, BLUE) == {"0xffff"}
    for port in 3, 4:
        fabric.console(f'ReLink "{NET.id("leaf03")}"[{port}]')
    daemon.wait(lambda status: "not trusted" in errors(status), sync="drifted")
    wait_until(lambda: tenants_are_apart(fabric), "the repair")
    assert roles(daemon) == ["master"]


def test_a_new_daemon_stands_by_for_a_master_that_keeps_tenants_apart(fabric, manager):
    conf = f"Default=0x7fff: ALL=limited, SELF=full;\nred=0x10: {NET.port_guid(RED):#x}=full;\n"
    fabric.start_opensm("-p", 9, "-P", fabric.write("partitions.conf", conf), SIM_HOST=NET.id(SECOND))
    assert "not trusted" in errors(manager(FIRST, 1).wait(role="standby"))


@pytest.mark.parametrize("text, options", [
    (spec(BOTH), []),
    (spec(), ["--key-file", "keys"]),
    (spec(partitions=TENANTS + "  - {name: default, full: [self, 'at:leaf02:1'], limited: [all]}\n"), []),
], ids=["allowed", "sm_key", "full member"])
def test_a_trusted_manager_gets_the_handover(fabric, manager, text, options):
    fabric.write("fabric.yaml", text)
    fabric.write("keys", "sm_key = 0x77").chmod(0o600)
    low = manager(FIRST, 1, *options)
    low.wait(role="master", sync="in-sync")
    high = manager(SECOND, 9, *options)
    low.wait(role="standby")
    high.wait(lambda status: status["sync"] != "converging", role="master")
    assert tenants_are_apart(fabric)


def test_an_unlisted_standby_gets_no_handover_but_takes_over(fabric, manager):
    low = manager(FIRST, 1)
    low.wait(role="master", sync="in-sync")
    high = manager(SECOND, 9)
    high.wait(lambda status: "does not trust this standby" in errors(status), role="standby")
    assert "not trusted" in errors(low.wait(sees("standby")))
    assert roles(low) == ["master"]
    low.kill()
    high.wait(lambda status: status["sync"] != "converging", role="master")
    assert tenants_are_apart(fabric) and "0xffff" in keys(fabric, SECOND)


@pytest.mark.parametrize("priority", [1, 9])
@pytest.mark.parametrize("event", ["freeze", "split"])
def test_two_unlisted_masters_end_as_one(fabric, manager, event, priority):
    first = manager(FIRST, 5)
    first.wait(role="master", sync="in-sync")
    second = manager(SECOND, priority)
    first.wait(sees("standby"))
    if event == "freeze":
        first.process.send_signal(signal.SIGSTOP)
    for port in (3, 4) if event == "split" else ():
        fabric.console(f'Unlink "{NET.id("leaf02")}"[{port}]')
    second.wait(lambda status: status["sync"] != "converging", role="master")
    first.process.send_signal(signal.SIGCONT)
    for port in (3, 4) if event == "split" else ():
        fabric.console(f'ReLink "{NET.id("leaf02")}"[{port}]')
    winner, loser = (first, second) if priority < 5 else (second, first)
    loser.wait(role="standby")
    winner.wait(lambda status: sees("standby")(status) and status["fabric"]["links"] == 12, sync="drifted")
    wait_until(lambda: [keys(fabric, host) for host in ((FIRST, SECOND) if winner is first else (SECOND, FIRST))] ==
               [{"0xffff"}, {"0x7fff"}], "the winner alone to be a full member")
    assert tenants_are_apart(fabric)


def test_the_default_sa_key_counts_only_on_trusted_managers_ports(fabric, manager):
    def gets_tables(host):
        return "dump" in fabric.tool("saquery", "--smkey", 1, "PKTR", status=None, SIM_HOST=NET.id(host)).stdout

    fabric.write("fabric.yaml", spec(BOTH))
    master = manager(FIRST, 9)
    master.wait(role="master", sync="in-sync")
    assert not gets_tables(SECOND)
    standby = manager(SECOND, 1)
    manager(RED, 1)
    master.wait(sees("standby", "standby"))
    assert not gets_tables(BLUE)
    assert "dump" in fabric.tool("saquery", "--smkey", 1, "NR", SIM_HOST=NET.id(BLUE)).stdout
    wait_until(lambda: gets_tables(SECOND), "the standby's port to be trusted")
    assert not gets_tables(RED)
    standby.stop()
    wait_until(lambda: not gets_tables(SECOND), "its trust to end")


@pytest.mark.parametrize("options", [["-C", "mlx5_7"], ["-P", 2], ["-C", "ibsim0", "-P", 2], ["-C", "ibsim"]], ids=str)
def test_another_port_than_the_daemons_is_an_error(fabric, manager, options):
    daemon = manager(FIRST, 1)
    daemon.wait(role="master", sync="in-sync")
    fabric.write("storage.yaml", spec(partitions=TENANTS.replace("0x20", "0x30")))
    for command in ["plan"], ["apply", "--auto-approve"], ["export", "slurm"]:
        told = daemon.run(*command, "-f", "storage.yaml", *options, status=1).stderr
        assert "runs on ibsim0 port 1" in told and "own --state-dir" in told
    assert tenants_are_apart(fabric)
    for own in ["-C", "ibsim0"], ["-P", 1], ["-C", "ibsim0", "-P", 1]:
        assert daemon.json("plan", *own)["changes"] == []
        assert fabric.json("plan", "--state-dir", daemon.state, *own)["changes"] == []


def test_another_key_file_than_the_daemons_is_not_ignored(fabric, manager):
    for name in "keys", "other":
        fabric.write(name, "sa_key = 0x77").chmod(0o600)
    daemon = manager(FIRST, 1, "--key-file", "keys")
    daemon.wait(role="master", sync="in-sync")
    assert "has no effect" in daemon.run("apply", "--auto-approve", "--key-file", "other", status=1).stderr
    assert "has no effect" in daemon.run("plan", "--key-file", "other").stderr
    assert "has no effect" not in daemon.run("apply", "--auto-approve", "--key-file", "keys").stderr


def test_a_generated_key_leaves_nothing_to_do_and_shows_nowhere(fabric, manager):
    daemon = manager(FIRST, 1)
    status = daemon.wait(role="master", sync="in-sync")
    seed = re.search(r"^m_key = 0x(\w+) per-port$", (daemon.state / "m_key").read_text(), re.M)[1]
    plans = [daemon.json("plan")]
    daemon.stop()
    plans.append(fabric.json("plan", "--state-dir", daemon.state))
    assert [plan["changes"] for plan in plans] == [[], []]
    export = fabric.run("export", "opensm", "opensm.conf", "--state-dir", daemon.state)
    assert "generate_m_key to false" in export.stderr
    assert seed not in f"{status}{plans}{export}{daemon.log_file.read_text()}"


def test_the_command_in_the_findings_gives_a_standby_the_key(fabric, manager):
    fabric.write("fabric.yaml", spec(BOTH))
    master = manager(FIRST, 9)
    master.wait(role="master", sync="in-sync")
    standby = manager(SECOND, 1)
    master.wait(lambda status: re.search(f"`scp -p \\S+:{master.state}/m_key ", errors(status)), sync="drifted")
    standby.wait(lambda status: re.search(f"`scp -p node01:\\S+/m_key {standby.state}/`", errors(status)))
    shutil.copy(master.state / "m_key", standby.state)
    master.wait(sync="in-sync")
    standby.wait(lambda status: not errors(status), role="standby")
