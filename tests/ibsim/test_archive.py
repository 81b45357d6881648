"""What the daemon stores of a fabric on ibsim, and what it makes of a clean link and of a hung adapter."""
import sqlite3
from contextlib import closing
from datetime import datetime

import pytest

from support.fabrics import fat_tree
from support.listening import listening
from support.runner import FABCTL, wait_until

TREE = fat_tree(leaves=3, spines=3, hosts=2)
LEAF = f'"{TREE.id("leaf02")}"'
SYMBOL_ERRORS, TRANSMIT_DATA = 0, 13


@pytest.fixture
def lab(ibsim):
    return ibsim(TREE.text())


def events(lab, *options):
    return lab.json("events", *options, LD_PRELOAD="")["events"]


def stored_totals(lab, node, port):
    """By the description in docs/development/formats.md."""
    with closing(sqlite3.connect(f"file:{lab.dir}/state/history.db?mode=ro", uri=True)) as database:
        position, data = database.execute(
            "SELECT position, data FROM ports, totals WHERE node_guid = ? AND port = ? AND block = position / 512"
            " ORDER BY time DESC", (TREE.guids[node], port)).fetchone()
    for _ in range(position % 512 + 1):
        mask, data, totals = int.from_bytes(data[:2], "little"), data[2:], {}
        for bit in (bit for bit in range(16) if mask >> bit & 1):
            totals[bit], data = int.from_bytes(data[1:1 + data[0]], "little"), data[1 + data[0]:]
    return totals


def set_errors(lab, value):
    lab.console(f"PerformanceSet {LEAF}[4] PortCounters.SymbolErrorCounter={value}")


def test_the_daemon_polls_unasked(lab):
    daemon = lab.start(FABCTL, "run", "-f", lab.write("fabric.yaml", "version: 1\n"))
    wait_until(lambda: events(lab, "--kind", "reconcile"), "the first pass")

    def is_sampled():
        with closing(sqlite3.connect(f"file:{lab.dir}/state/history.db?mode=ro", uri=True)) as database:
            return database.execute("SELECT max(ports) FROM samples").fetchone() == (30,)
    wait_until(is_sampled, "a sample of every port")
    assert daemon.poll() is None


def test_rises_are_stored_across_a_reset_and_a_restart(lab):
    file = lab.write("fabric.yaml", "version: 1\nhealth: {interval: 50ms}\n")
    set_errors(lab, 1000)
    for values in ((1040, 7), (10,)):
        with listening(lab, "-f", file) as daemon:
            for value in values:
                set_errors(lab, value)
                daemon.await_polls()
    assert stored_totals(lab, "leaf02", 4)[SYMBOL_ERRORS] == 40 + 7 + 3
    assert stored_totals(lab, "node01 mlx5_0", 1).keys() == {TRANSMIT_DATA}
    assert {port["node"] for port in events(lab, "--kind", "link-health")[0]["ports"]} == {"leaf02", "spine02"}


def test_a_lost_link_and_its_reroute_are_found_by_either_end(lab):
    def tables():
        return [line.split()[:2] for line in lab.tool("dump_fts").stdout.splitlines() if line.startswith("0x")]

    with listening(lab, "-f", lab.write("fabric.yaml", "version: 1\nrouting: {rebalance: manual}\n")):
        before = tables()
        lab.console(f"Unlink {LEAF}[4]")
        reroute, = wait_until(lambda: events(lab, "--node", "spine02:2", "--kind", "reroute"), "the reroute")
        assert reroute["entries"] == sum(old != new for old, new in zip(before, tables(), strict=True))
        lab.console(f"Unlink {LEAF}[1]")
        wait_until(lambda: events(lab, "--node", "node03", "--kind", "link-down"), "the host's link")
    down, = events(lab, "--node", "leaf02:4", "--kind", "link-down")
    assert down["ports"] == reroute["ports"]


def test_a_drained_link_returns_after_a_clean_spell(lab):
    file = lab.write("fabric.yaml", "version: 1\nhealth:\n  interval: 50ms\n  action: drain\n  return_after: 500ms\n"
                                    "  thresholds: [{counter: symbol_errors, per_hour: 100}]\n")
    with listening(lab, "-f", file) as daemon:
        lab.run("drain", "leaf03:3", "--reason", "not for its counters")
        for count in (1, 2):
            set_errors(lab, 500 * count)
            wait_until(lambda: len(events(lab, "--kind", "release")) == count, "the link to return")
            daemon.await_polls()
        assert [hold["subject"] for hold in daemon.json("/status")["holds"]] == ["leaf03:3"]
    times = [datetime.fromisoformat(event["time"])
             for event in events(lab, "--node", "leaf02:4", "--kind", "hold,release")]
    assert len(times) == 4 and (times[3] - times[2]).total_seconds() > 0.6


def test_a_hung_adapter_gives_503(lab):
    file = lab.write("fabric.yaml", "version: 1\nsubnet: {manager: {smp: {timeout: 50ms, retries: 1}}}\n")
    with listening(lab, "-f", file) as daemon:
        wait_until(lambda: daemon.ask("/healthz").status == 200, "200")
        # A stopped ibsim would do too, but its library then blocks every thread that polls, the listener's included.
        lab.console(f'Error "{TREE.id(TREE.hosts[0])}" 100')
        wait_until(lambda: daemon.ask("/healthz").status == 503, "503")
        lab.console(f'Error "{TREE.id(TREE.hosts[0])}" 0')
        wait_until(lambda: daemon.ask("/healthz").status == 200, "200 again")


def test_a_simulations_history_does_not_pass_for_the_fabrics(lab):
    file = lab.write("fabric.yaml", "version: 1\n")
    simulation = lab.start(FABCTL, "run", "-f", file, "--sim", "fabric.net", "--state-dir", "state", LD_PRELOAD="")
    wait_until(lambda: events(lab, "--kind", "applied"), "the simulation")
    lab.run("drain", "leaf02:4", "--reason", "a trial")
    wait_until(lambda: events(lab, "--kind", "hold"), "the hold")
    simulation.kill()
    simulation.wait()
    with listening(lab, "-f", file):
        pass
    assert events(lab, "--kind", "applied") and not events(lab, "--kind", "hold")
