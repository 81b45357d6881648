"""The daemon through the real libibumad, judged by stock tools, beside itself and beside OpenSM."""
import re
import signal

import pytest

from support.daemons import messages, start_daemons
from support.fabrics import fat_tree
from support.runner import wait_until

daemons = pytest.fixture(start_daemons)
NET = fat_tree(3, 2, 2)
FIRST, SECOND, BYSTANDER = "node01 mlx5_0", "node03 mlx5_0", "node05 mlx5_0"
QUICK = "version: 1\nsubnet: {manager: {failover: 1s, sweep_interval: 1s%s}}\n"
LISTED = ", allowed: ['at:leaf01:[1-2]', 'at:leaf02:1']"
RED = "partitions: [{name: red, pkey: 0x10, full: ['at:leaf03:[%s]']}]\n"


@pytest.fixture
def fabric(ibsim):
    fabric = ibsim(NET.text())
    fabric.write("fabric.yaml", QUICK % "")
    return fabric


@pytest.fixture
def manager(fabric, daemons):
    def start(host, priority, file="fabric.yaml", *options):
        return daemons(fabric, host.split()[0], "-f", file, "--priority", priority, *options, SIM_HOST=NET.id(host))
    return start


def start_opensm(fabric, host, priority):
    conf = fabric.write("opensm.conf", "sminfo_polling_timeout 200\npolling_retry_number 3\nforce_log_flush TRUE\n")
    return fabric.start("opensm", "-F", conf, "-p", priority, "-f", fabric.dir / "opensm.log", log="opensm.out",
                        SIM_HOST=NET.id(host))


def stock(fabric, *command):
    return fabric.tool(*command, status=None, SIM_HOST=NET.id(BYSTANDER)).stdout


def await_master(fabric, host, *lid):
    """With no LID, `sminfo` asks whichever port the bystander has been told is its manager."""
    pattern = rf"sm guid {NET.port_guid(host):#x},.*SMINFO_MASTER"
    wait_until(lambda: re.search(pattern, stock(fabric, "sminfo", *lid)), f"sminfo to show {host}")


def lids(fabric):
    found = sorted(set(re.findall(r"^(?:CA|SW) +(\d+) +\d+ (0x\w+)", stock(fabric, "ibnetdiscover", "-p"), re.M)))
    assert len(found) == len(NET.guids) and all(lid != "0" for lid, _ in found)
    return found


def lid_of(fabric, port_guid):
    return next(lid for lid, guid in lids(fabric) if int(guid, 16) == port_guid)


def in_red(fabric, host):
    return "0x8010" in stock(fabric, "smpquery", "pkeys", lid_of(fabric, NET.port_guid(host)))


def has_path(fabric, host):
    ends = ":".join(lid_of(fabric, NET.port_guid(end)) for end in (BYSTANDER, host))
    return "0x8010" in stock(fabric, "saquery", "--src-to-dst", ends)


def test_it_reroutes_and_a_restart_sends_nothing(fabric, daemons):
    daemon = daemons(fabric, "one", "-f", "fabric.yaml", **fabric.counting())
    daemon.wait(role="master", sync="in-sync")
    before = lids(fabric)
    for command, links in (("Unlink", 11), ("ReLink", 12)):
        fabric.console(f'{command} "{NET.id("leaf02")}"[3]')
        daemon.wait(lambda status: status["fabric"]["links"] == links, sync="in-sync")
        for lid, _ in before:
            assert "Node Description" in stock(fabric, "smpquery", "nodedesc", lid)
    sweeps = daemon.status()["counters"]["sweeps"]
    daemon.wait(lambda status: status["counters"]["sweeps"] > sweeps)
    daemon.stop()
    assert fabric.take_sets()
    daemons(fabric, "one", "-f", "fabric.yaml", **fabric.counting()).wait(role="master", sync="in-sync")
    assert fabric.take_sets() == []
    assert lids(fabric) == before


def test_a_plan_through_a_daemon_with_an_m_key_is_empty(fabric, manager):
    fabric.write("keys", "m_key = 0x1f2e3d4c5b6a7988").chmod(0o600)
    daemon = manager(FIRST, 1, "fabric.yaml", "--key-file", "keys")
    daemon.wait(role="master", sync="in-sync")
    assert daemon.json("plan", "-f", "fabric.yaml")["changes"] == []


def test_a_port_that_an_operator_disabled_stays_so(fabric, manager):
    daemon = manager(FIRST, 1)
    daemon.wait(role="master", sync="in-sync")
    lid = lid_of(fabric, NET.guids["leaf02"])
    stock(fabric, "ibportstate", lid, 3, "disable")
    daemon.wait(lambda status: any(finding["subject"] == "leaf02:3" for finding in status["findings"]))
    daemon.run("reload")
    assert "Disabled" in stock(fabric, "smpquery", "portinfo", lid, 3)


def test_two_of_them_hand_over_and_fail_over(fabric, manager):
    low = manager(FIRST, 1)
    low.wait(role="master", sync="in-sync")
    before = lids(fabric)
    high = manager(SECOND, 9)
    await_master(fabric, SECOND)
    assert low.wait(role="standby")["findings"] == []
    high.wait(role="master", sync="in-sync")
    assert "not the master" in low.run("apply", "--auto-approve", status=1).stderr
    assert low.json("plan", "-f", "fabric.yaml")["refusal"] is None
    fabric.write("capped.yaml", "version: 1\nsubnet: {lmc: 1}\nguardrails: {max_disrupted_ports: 0}\n")
    first, second = low.json("plan", "-f", "capped.yaml", status=1)["refusals"]
    assert "not the master" in first["message"] and "max_disrupted_ports" in second["message"]
    assert "not the master" in low.run("apply", "-f", "capped.yaml", status=1).stderr
    high.run("pause")
    assert "paused" in high.json("plan", "-f", "capped.yaml", "--allow-disruption")["refusal"]
    high.run("resume")
    for command in "pause", "resume", "reload":
        assert "not the master, so the fabric is unaffected" in low.run(command).stdout
    low.wait(role="standby")
    high.kill()
    await_master(fabric, FIRST)
    low.wait(role="master")
    assert lids(fabric) == before


def test_a_master_that_was_frozen_gets_its_role_back_without_a_sweep(fabric, manager):
    fabric.write("fabric.yaml", "version: 1\nsubnet: {manager: {failover: 1s, sweep_interval: 10min}}\n")
    high = manager(FIRST, 9)
    high.wait(role="master", sync="in-sync")
    low = manager(SECOND, 1)
    high.wait(lambda status: [peer["state"] for peer in status["managers"]] == ["standby"])
    high.process.send_signal(signal.SIGSTOP)
    low.wait(role="master", sync="in-sync")
    high.process.send_signal(signal.SIGCONT)
    low.wait(role="standby")
    await_master(fabric, FIRST)


def test_a_split_fabric_has_two_masters_and_then_one(fabric, manager):
    high = manager(FIRST, 9)
    high.wait(role="master", sync="in-sync")
    before = lids(fabric)
    low = manager(SECOND, 1)
    low.wait(role="standby")
    for port in (3, 4):
        fabric.console(f'Unlink "{NET.id("leaf02")}"[{port}]')
    low.wait(role="master", sync="in-sync")
    for port in (3, 4):
        fabric.console(f'ReLink "{NET.id("leaf02")}"[{port}]')
    low.wait(role="standby")
    high.wait(lambda status: status["fabric"]["links"] == 12, role="master", sync="in-sync")
    await_master(fabric, FIRST)
    assert lids(fabric) == before


def test_a_standby_with_another_spec_holds_partitions_back(fabric, manager):
    fabric.write("new.yaml", QUICK % "" + RED % "1-2")
    fabric.write("old.yaml", QUICK % "" + RED % "1")
    master = manager(FIRST, 9, "new.yaml")
    master.wait(role="master", sync="in-sync")
    standby = manager(SECOND, 1, "old.yaml")
    standby.wait(lambda status: "the master there has spec" in messages(status), role="standby")
    master.kill()
    standby.wait(role="master", partitions_held=True, sync="drifted")
    standby.stop()
    standby = manager(SECOND, 1, "old.yaml")
    standby.wait(role="master", partitions_held=True, sync="drifted")
    assert in_red(fabric, "node06 mlx5_0")
    # Hosts are limited members of the default partition, so they reach only a manager that is a full one.
    assert "0xffff" in stock(fabric, "smpquery", "pkeys", lid_of(fabric, NET.port_guid(SECOND)))
    assert has_path(fabric, "node06 mlx5_0")
    standby.run("resume")
    assert not in_red(fabric, "node06 mlx5_0")
    assert not has_path(fabric, "node06 mlx5_0")


def test_a_master_that_dies_right_after_an_apply_does_not_have_it_undone(fabric, manager):
    fabric.write("fabric.yaml", "version: 1\nsubnet: {manager: {failover: 4s}}\n" + RED % "1-2")
    fabric.write("new.yaml", "version: 1\nsubnet: {manager: {failover: 4s}}\n" + RED % "1")
    master = manager(FIRST, 9)
    master.wait(role="master", sync="in-sync")
    standby = manager(SECOND, 1)
    standby.wait(role="standby")
    master.wait(lambda status: [peer["state"] for peer in status["managers"]] == ["standby"])
    master.run("apply", "-f", "new.yaml", "--auto-approve")
    master.kill()
    standby.wait(role="master", partitions_held=True, sync="drifted")
    assert not in_red(fabric, "node06 mlx5_0")


def test_a_master_that_was_frozen_does_not_undo_what_its_standby_applied(fabric, manager):
    fabric.write("fabric.yaml", QUICK % "" + RED % "1-2")
    fabric.write("new.yaml", QUICK % "" + RED % "1")
    high = manager(FIRST, 9)
    high.wait(role="master", sync="in-sync")
    low = manager(SECOND, 1)
    high.wait(lambda status: [peer["state"] for peer in status["managers"]] == ["standby"])
    high.process.send_signal(signal.SIGSTOP)
    low.wait(lambda status: status["sync"] != "converging", role="master")
    low.run("apply", "-f", "new.yaml", "--auto-approve")
    high.process.send_signal(signal.SIGCONT)
    low.wait(role="standby")
    high.wait(role="master", partitions_held=True, sync="drifted")
    assert not in_red(fabric, "node06 mlx5_0")


def test_the_hold_outlasts_a_stopped_standby_and_passes_to_the_next_master(fabric, manager):
    fabric.write("new.yaml", QUICK % LISTED + RED % "1-2")
    fabric.write("old.yaml", QUICK % LISTED + RED % "1")
    master = manager(FIRST, 9, "new.yaml")
    master.wait(role="master", sync="in-sync")
    standby = manager(SECOND, 1, "old.yaml")
    standby.wait(role="standby", partitions_held=False)
    standby.stop()
    master.kill()
    manager(SECOND, 1, "old.yaml").wait(role="master", partitions_held=True, sync="drifted")
    manager("node02 mlx5_0", 9, "old.yaml").wait(role="master", partitions_held=True, sync="drifted")
    assert in_red(fabric, "node06 mlx5_0")


def test_standing_by_is_no_way_around_a_guardrail(fabric, manager):
    conf = f"default=0x7fff: ALL=full;\nred=0x10: {NET.port_guid('node06 mlx5_0'):#x}=full;\n"
    opensm = fabric.start_opensm("-p", 9, "-P", fabric.write("partitions.conf", conf), SIM_HOST=NET.id(FIRST))
    fabric.write("fabric.yaml", QUICK % LISTED + RED % "1" + "guardrails: {protected: [red]}\n")
    standby = manager(SECOND, 1)
    standby.wait(role="standby")
    standby.run("reload")
    standby.wait(role="standby")
    opensm.kill()
    standby.wait(role="master", partitions_held=True, sync="drifted")
    assert in_red(fabric, "node06 mlx5_0")


def test_it_takes_over_from_opensm_and_opensm_from_it(fabric, manager):
    opensm = start_opensm(fabric, FIRST, 1)
    await_master(fabric, FIRST)
    wait_until(lambda: "SUBNET UP" in fabric.log("opensm.log"), "OpenSM")
    before = lids(fabric)
    daemon = manager(SECOND, 9)
    await_master(fabric, SECOND)
    daemon.wait(lambda status: [peer["state"] for peer in status["managers"]] == ["standby"], sync="in-sync")
    assert [event["cause"] for event in daemon.events() if event["event"] == "role"][-1] == "the master handed over"
    # ibsim loses the packet by which it notices a dead client, and OpenSM would wait for ever if that were its own.
    opensm.send_signal(signal.SIGSTOP)
    await_master(fabric, SECOND)
    daemon.kill()
    stock(fabric, "sminfo")
    opensm.send_signal(signal.SIGCONT)
    await_master(fabric, FIRST)
    assert lids(fabric) == before


def test_it_hands_over_to_opensm_and_stands_in_for_it(fabric, manager):
    daemon = manager(FIRST, 1)
    daemon.wait(role="master", sync="in-sync")
    before = lids(fabric)
    opensm = start_opensm(fabric, SECOND, 9)
    # Asked by LID: ibsim discards TrapRepress, so an OpenSM that has sent trap 144 as a standby never sweeps again.
    await_master(fabric, SECOND, lid_of(fabric, NET.port_guid(SECOND)))
    daemon.wait(role="standby")
    assert lids(fabric) == before
    opensm.kill()
    daemon.wait(role="master")
    await_master(fabric, FIRST)
    assert lids(fabric) == before


@pytest.mark.parametrize("settings, keys, complaint", [
    (", allowed: [self]", "sm_key = 1", "subnet.manager.allowed"),
    ("", "sm_key = 0x77", "another SM_Key"),
])
def test_a_stranger_is_a_finding_and_gets_no_handover(fabric, manager, settings, keys, complaint):
    fabric.write("strict.yaml", QUICK % settings)
    fabric.write("keys", keys).chmod(0o600)
    master = manager(FIRST, 1, "strict.yaml", "--key-file", "keys")
    master.wait(role="master", sync="in-sync")
    manager(SECOND, 15).wait(role="standby")
    master.wait(lambda status: complaint in messages(status) and status["managers"][0]["state"] == "standby")
    await_master(fabric, FIRST)
    assert master.status()["role"] == "master"


def test_it_stops_cleanly_with_answers_still_on_their_way(fabric, manager):
    # Unlike the kernel, a stopped ibsim blocks whoever sends it an eleventh packet, as a poll of the counters would.
    fabric.write("fabric.yaml", QUICK % ", smp: {timeout: 10ms, retries: 8}" + "health: {interval: 0s}\n")
    daemon = manager(FIRST, 1)
    daemon.wait(role="master", sync="in-sync")
    fabric.sim.send_signal(signal.SIGSTOP)
    wait_until(lambda: any(event["event"] == "alarm" for event in daemon.events()), "the fabric to be missed")
    daemon.process.terminate()
    wait_until(lambda: not list(daemon.state.glob("*.sock")), "the daemon to stop listening")
    fabric.sim.send_signal(signal.SIGCONT)
    assert daemon.process.wait(60) == 0
