"""`fabctl run --sim`, and the commands that talk to it."""
import re
import signal
import socket

import pytest

from support.daemons import Daemon, messages, start_daemons
from support.fabrics import fat_tree
from support.runner import ROOT

daemons = pytest.fixture(start_daemons)
KEY = "1f2e3d4c5b6a7988"


def spec(members):
    return f"version: 1\npartitions:\n  - {{name: red, pkey: 0x10, full: ['at:leaf02:[{members}]']}}\n"


@pytest.fixture
def daemon(fabctl, daemons):
    fabctl.write("net", fat_tree().text())
    fabctl.write("fabric.yaml", spec("1-2"))
    running = daemons(fabctl, "one", "-f", "fabric.yaml", "--sim", "net", "--sim-save", "after")
    running.wait(role="master", sync="in-sync")
    return running


def test_the_file_is_followed_on_request_and_every_change_is_logged_with_its_cause(fabctl, daemon):
    fabctl.write("fabric.yaml", spec("1-3"))
    assert "revision 1, from fabric.yaml" in daemon.run("status").stdout
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait(lambda status: status["spec"]["revision"] == 2, sync="in-sync")
    fabctl.write("fabric.yaml", "version: 1\npartitons: []\n")
    assert "fabric.yaml:2:1" in daemon.run("reload", status=1).stderr
    assert "last good spec" in messages(daemon.status())
    fabctl.write("fabric.yaml", spec("1-3"))
    assert "revision 2: 0 changes, 0 Sets" in daemon.run("reload").stdout
    daemon.stop()

    assert len(daemon.events()) == len(daemon.log_file.read_text().splitlines())
    assert ("node07 mlx5_0", "joins red (full)") in [(event["subject"], event["message"]) for event in daemon.events()
                                                     if event["event"] == "change" and event["cause"] == "reload"]
    fabctl.run("audit", "-f", "fabric.yaml", "--sim", "after")
    assert "no daemon is running" in daemon.run("status", status=1).stderr


def test_plan_and_apply_go_through_the_daemon(fabctl, daemon):
    fabctl.write("new.yaml", spec("1-4"))
    assert daemon.json("plan", "-f", "fabric.yaml", "--detailed-exitcode")["summary"]["sets"] == 0
    planned = daemon.json("plan", "-f", "new.yaml")["summary"]["sets"]
    daemon.run("pause")
    assert "fabctl resume" in daemon.run("apply", "-f", "new.yaml", "--auto-approve", status=1).stderr
    daemon.run("resume")
    assert daemon.json("apply", "-f", "new.yaml", "--auto-approve")["summary"]["sets"] == planned > 0
    assert daemon.status()["spec"]["origin"] == "apply"
    daemon.run("plan", "-f", "new.yaml", "--detailed-exitcode")


def test_drain_prints_an_exception_that_does_the_same(fabctl, daemon):
    assert "--reason" in daemon.run("drain", "leaf02:5", status=1).stderr
    assert "cut off 4 host ports" in daemon.run("drain", "leaf02", "--reason", "x", status=1).stderr
    assert "leaf02" in daemon.run("drain", "leaf2:5", "--reason", "x", status=1).stderr
    entry = daemon.run("drain", "leaf02:5", "--reason", 'ticket #7: "CRC", \x1b[2J').stdout
    assert 'leaf02:5: drained since' in daemon.run("status").stdout
    assert "\x1b" not in entry + daemon.run("status").stdout
    fabctl.write("fabric.yaml", spec("1-2") + entry)
    assert daemon.json("reload")["sets"] == 0
    sets = daemon.status()["counters"]["sets"]
    daemon.run("undrain", "leaf02:5")
    assert daemon.status()["counters"]["sets"] == sets
    assert "has not drained it" in daemon.run("undrain", "leaf02:5", status=1).stderr


def test_undrain_tells_how_to_name_a_switch_that_is_out_of_sight(daemon):
    links = daemon.status()["fabric"]["links"]
    daemon.run("drain", "spine02", "--disable", "--reason", "fan")
    daemon.wait(lambda status: status["fabric"]["links"] < links)
    guid = re.search(r'for "fan", run `fabctl undrain (\w+)`', daemon.run("undrain", "spine02", status=1).stderr)[1]
    daemon.run("undrain", guid)
    daemon.wait(lambda status: status["fabric"]["links"] == links, sync="in-sync", holds=[])


def test_the_socket_is_private_and_survives_nonsense(fabctl, daemon):
    path = daemon.state / "control.sock"
    assert path.stat().st_mode & 0o777 == 0o600
    for request in (b"\xff\x00\n", b"[]\n", b'{"version": 2}\n', b'{"version": 1, "command": "apply", "spec": 3}\n'):
        with socket.socket(socket.AF_UNIX) as client, pytest.MonkeyPatch.context() as patch:
            patch.chdir(daemon.state)
            client.connect(path.name)
            client.sendall(request)
            assert b'"error"' in client.makefile("rb").readline()
    assert "is locked by `fabctl run`" in daemon.run("run", "--sim", "net", status=1).stderr
    assert daemon.status()["sync"] == "in-sync"


def test_keys_appear_in_no_output(fabctl, daemons):
    fabctl.write("net", fat_tree().text())
    fabctl.write("fabric.yaml", "version: 1\n")
    keys = fabctl.write("keys", f"m_key = 0x{KEY}\nsm_key = 0x{KEY}\nsa_key = 0x{KEY}\n")
    keys.chmod(0o640)
    assert "chmod 600" in fabctl.run("run", "--sim", "net", "--key-file", keys, status=1).stderr
    keys.chmod(0o600)
    daemon = daemons(fabctl, "one", "-v", "-f", "fabric.yaml", "--sim", "net", "--key-file", keys)
    daemon.wait(sync="in-sync")
    keys.write_text(f"m_key = 0x{KEY[::-1]}\n{KEY}\n")
    output = daemon.run("reload", status=1).stderr
    keys.write_text(f"m_key = 0x{KEY[::-1]}\n")
    output += daemon.run("plan", "-v", status=0).stdout + daemon.run("reload", "--format", "json").stdout
    output += daemon.run("status", "--format", "json").stdout + daemon.log_file.read_text()
    assert "M_Key" in output and "keys:2:" in output
    for secret in (KEY, KEY[::-1], str(int(KEY, 16))):
        assert secret not in output.lower()


def test_a_bad_file_with_nothing_to_fall_back_on_is_an_error(fabctl):
    fabctl.write("net", fat_tree().text())
    fabctl.write("fabric.yaml", "version: 1\nsubnet: {lmc: 9}\n")
    assert "fabric.yaml:2:" in fabctl.run("run", "-f", "fabric.yaml", "--sim", "net", status=1).stderr


def test_systemd_hears_of_readiness_and_liveness(fabctl, daemons):
    fabctl.write("net", fat_tree().text())
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        manager.settimeout(60)
        daemons(fabctl, "one", "--sim", "net", NOTIFY_SOCKET="@" + manager.getsockname()[1:].decode())
        while b"READY=1\nSTATUS=master, in-sync" not in manager.recv(4096):
            pass
        assert b"WATCHDOG=1" in manager.recv(4096)


def test_a_read_only_state_directory_is_an_alarm_and_routes_are_still_repaired(fabctl):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if fabctl.tool(*unshare, "mount", "-o", "bind,ro", ".", ".", status=None).returncode:
        pytest.skip("this machine allows no mount namespace")
    fabctl.write("fabric.yaml", "version: 1\n")
    fabctl.write("fabric.net", fat_tree(3, 2, 2).text())
    fabctl.run("apply", "--auto-approve", "--sim", "fabric.net", "--sim-save", "up.snap", "--state-dir", "daemon-state")
    mount = 'mount -o bind,ro daemon-state daemon-state && exec "$@"'
    daemon = Daemon(fabctl, "daemon", "-f", "fabric.yaml", "--sim", "up.snap",
                    wrapper=[*unshare, "sh", "-c", mount, "sh"])
    try:
        daemon.wait(lambda status: "Read-only file system" in messages(status), role="master", sync="drifted")
        told = daemon.run("drain", "leaf02:3", "--reason", "test", status=1).stderr
        assert "a restart or a failover would undo it" in told
        assert [hold["subject"] for hold in daemon.status()["holds"]] == ["leaf02:3"]
        assert daemon.json("plan")["summary"]["sets"] == 0
        fabctl.write("other.yaml", "version: 1\nsubnet: {mtu: 1024}\n")
        assert "cannot be stored" in daemon.run("apply", "-f", "other.yaml", "--auto-approve", status=1).stderr
        daemon.stop()
    finally:
        daemon.kill()


def test_a_rebalance_is_planned_beside_the_loop_and_sent_as_it_was_shown(fabctl, daemons):
    fabctl.write("fabric.yaml", (ROOT / "examples/torus/fabric.yaml").read_text() + "  rebalance: manual\n")
    daemon = daemons(fabctl, "daemon", "-f", "fabric.yaml", "--sim", "declared")
    daemon.wait(sync="in-sync")
    daemon.run("drain", "sw1-1:3", "--reason", "test")
    daemon.run("undrain", "sw1-1:3")
    shown = daemon.json("plan", "--rebalance")["summary"]["sets"]
    assert daemon.json("apply", "--rebalance", "--auto-approve")["summary"]["sets"] >= shown > 0
    assert daemon.json("plan", "--rebalance")["summary"]["sets"] == 0
