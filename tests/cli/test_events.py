"""`fabctl events`, and the history that the daemon keeps for it."""
import resource
import sqlite3
from contextlib import closing

import pytest

from support.daemons import messages, start_daemons
from support.fabrics import fat_tree
from support.runner import wait_until

TREE = fat_tree(leaves=3, spines=2, hosts=2)

daemons = pytest.fixture(start_daemons)


@pytest.fixture
def start(fabctl, daemons):
    fabctl.write("net", TREE.text())
    fabctl.write("fabric.yaml", "version: 1\n")

    def start_daemon(*options, **more):
        daemon = daemons(fabctl, "one", "-f", "fabric.yaml", "--sim", "net", *options, **more)
        daemon.wait(role="master", sync="in-sync")
        return daemon
    return start_daemon


def stored(daemon, *options):
    return daemon.json("events", *options)["events"]


def kinds(daemon, *options):
    return [event["event"] for event in stored(daemon, *options)]


def drain(daemon, port="leaf02:3"):
    daemon.run("drain", port, "--reason", "a new cable")
    wait_until(lambda: "drain" in [event.get("cause") for event in stored(daemon, "--node", port)], "its revision")


def test_events_are_the_logs_and_are_found_by_node_kind_and_time(start):
    daemon = start()
    drain(daemon)
    daemon.stop()
    assert [event for event in stored(daemon) if event["event"] != "change"] == \
        [event for event in daemon.events() if event["event"] not in ("log", "change")]
    hold, reroute, applied = stored(daemon, "--node", "leaf02:3", "--kind", "hold,reroute", "--kind", "applied")[-3:]
    link = [{"node_guid": f"{TREE.guids[node]:#018x}", "port": port, "node": node}
            for node, port in (("leaf02", 3), ("spine01", 2))]
    assert hold["ports"] == reroute["ports"] == applied["ports"] == link
    assert reroute["entries"] > 0 and applied["revision"] == 2
    for node in ("spine01", "spine0[1-2]:2", hex(TREE.guids["leaf02"])):
        assert stored(daemon, "--node", node, "--kind", "hold") == [hold]
    for node in ("leaf02:4", "leaf03", "nobody"):
        assert stored(daemon, "--node", node, "--kind", "hold") == []
    assert stored(daemon, "--since", "1h") == stored(daemon)
    assert "role" not in kinds(daemon, "--since", hold["time"]) and hold in stored(daemon, "--since", hold["time"])
    assert "hold         leaf02:3: drained: a new cable [operator]" in daemon.run("events").stdout


def test_a_restart_keeps_the_events_and_calls_no_hook_for_them(fabctl, start):
    first = start()
    drain(first)
    first.kill()
    assert kinds(first).count("hold") == 1
    second = start("--hook", "cat >> told", "--hook-events", "hold,pause")
    second.wait(lambda status: "hold" in [event["event"] for event in status["events"]])
    second.run("pause")
    second.stop()
    assert kinds(second).count("hold") == (fabctl.dir / "told").read_text().count("\n") == 1


def test_the_history_is_private_and_holds_no_key(fabctl, start):
    key = 0x1badc0de5ec2e7aa
    fabctl.write("keys", f"m_key = {key:#x}\nsm_key = {key:#x}\nsa_key = {key:#x}\n").chmod(0o600)
    daemon = start("--key-file", "keys")
    drain(daemon)
    assert {path.stat().st_mode & 0o777 for path in daemon.state.glob("history.db*")} == {0o600}
    daemon.stop()
    data = (daemon.state / "history.db").read_bytes()
    for form in (f"{key:x}".encode(), str(key).encode(), key.to_bytes(8, "big"), key.to_bytes(8, "little")):
        assert form not in data


def overwrite(path):
    path.write_bytes(b"no database" * 1000)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:10000])


def alter(path, statement="UPDATE events SET json = '{' WHERE kind = 'role'"):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement)


def test_each_damaged_history_is_reported_and_set_aside(start):
    daemon = start()
    for harm, name in ((overwrite, "damaged"), (cut_short, "damaged.2"), (alter, "damaged.3")):
        daemon.stop()
        harm(daemon.state / "history.db")
        assert "history.db is damaged" in daemon.run("events", status=1).stderr
        daemon = start()
        daemon.wait(lambda status: messages(status).endswith(f"kept as history.db.{name}"), sync="in-sync")
        wait_until(lambda: {"role", "history"} <= set(kinds(daemon)), "the new history")
    assert (daemon.state / "history.db.damaged").read_bytes() == b"no database" * 1000


def test_a_later_releases_history_is_left_alone(start):
    daemon = start()
    daemon.stop()
    alter(daemon.state / "history.db", "PRAGMA user_version = 2")
    before = (daemon.state / "history.db").read_bytes()
    assert "a later release" in daemon.run("events", status=1).stderr
    daemon = start()
    daemon.wait(lambda status: "a later release" in messages(status), sync="in-sync")
    daemon.stop()
    assert (daemon.state / "history.db").read_bytes() == before


def test_a_history_that_is_removed_begins_again(start):
    daemon = start()
    drain(daemon)
    (daemon.state / "history.db").unlink()
    drain(daemon, "leaf03:3")
    assert [event["subject"] for event in stored(daemon, "--kind", "hold")] == ["leaf03:3"]


def test_events_wait_while_nothing_can_be_written(fabctl, start):
    """A limit on the size of files stands in for a full disk. The history's write-ahead log soon reaches it."""
    fabctl.write("fabric.yaml", "version: 1\nhealth: {interval: 10ms}\n")
    daemon = start("--listen", "0")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (100000, resource.RLIM_INFINITY))
    daemon.wait(lambda status: "no history is being stored" in messages(status), sync="in-sync")
    assert daemon.metrics()["fabctl_history_failing"] == 1
    assert "are not stored" in daemon.run("explain", "node02", status=1).stdout
    daemon.run("drain", "leaf02:3", "--reason", "a new cable")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    daemon.wait(lambda status: "history" not in messages(status))
    assert "hold" in kinds(daemon) and daemon.metrics()["fabctl_history_failing"] == 0


def test_what_is_older_than_the_file_asks_is_dropped(fabctl, start):
    daemon = start()
    drain(daemon)
    daemon.stop()
    for kind, days in (("hold", 3), ("reroute", 1)):
        alter(daemon.state / "history.db", f"UPDATE events SET time = time - {days} * 86400e6 WHERE kind = '{kind}'")
    fabctl.write("fabric.yaml", "version: 1\nhealth: {history: 2d}\n")
    daemon = start()
    wait_until(lambda: "hold" not in kinds(daemon), "the old event to go")
    assert kinds(daemon)[0] == "reroute"


@pytest.mark.parametrize("options, said", [(("--since", "soon"), "--since: `soon` is not a time"),
                                           (("--kind", "links"), "--kind: `links` is no event"),
                                           (("--node", "leaf[1-"), "--node: ")])
def test_bad_options_are_refused(fabctl, options, said):
    assert said in fabctl.run("events", *options, status=1).stderr


def test_without_a_history_there_are_no_events_and_nothing_is_made(fabctl):
    done = fabctl.run("events", "--state-dir", "none")
    assert done.stdout == "No events.\n" and "has no history" in done.stderr
    assert not (fabctl.dir / "none").exists()


@pytest.mark.parametrize("section, said", [("interval: 0s, action: drain", "need polls"),
                                           ("action: disable, return_after: 1h", "use `action: drain`")])
def test_settings_that_could_not_work_are_refused(fabctl, section, said):
    done = fabctl.run("validate", fabctl.write("fabric.yaml", f"version: 1\nhealth: {{{section}}}\n"), status=1)
    assert said in done.stdout + done.stderr
