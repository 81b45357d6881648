"""The daemon's HTTP listener."""
import contextlib
import fcntl
import os
import select
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.fabrics import fat_tree
from support.listening import listening
from support.runner import wait_until

KEY = "1f2e3d4c5b6a7988"
PATHS = ["/", "/map.json", "/metrics", "/healthz", "/status", "/events", "/links", "/timeline",
         "/counters?node=0x0002c90200000010&port=1", "/explain?hosts=node02,node09"]


@pytest.fixture
def daemon(fabctl):
    fabctl.write("keys", f"m_key = 0x{KEY}\n").chmod(0o600)
    with listening(fabctl, "--sim", fabctl.write("tree.net", fat_tree().text()), "--state-dir", "state",
                   "--key-file", "keys") as started:
        yield started


def connect(daemon):
    return socket.create_connection(("127.0.0.1", daemon.port), timeout=60)


def test_every_page_answers_and_holds_no_key(daemon):
    for path in PATHS:
        page = daemon.ask(path)
        assert page.status == 200 and page.text and KEY not in page.text and str(int(KEY, 16)) not in page.text
    assert daemon.json("/status")["role"] == "master" and daemon.json("/events")["events"]
    metrics = daemon.metrics()
    assert (metrics['fabctl_role{role="master"}'], metrics["fabctl_hosts"], metrics["fabctl_drift"]) == (1, 16, 0)
    assert metrics["fabctl_health_ports_read"] == 2 * metrics["fabctl_links"] == 48
    assert metrics['fabctl_smps_total{method="set"}'] > 0


def test_it_only_reads(daemon):
    for method, status in {"POST": 405, "PUT": 405, "DELETE": 405, "HEAD": 200}.items():
        assert daemon.ask("/status", method).status == status
    assert daemon.ask("/nothing").status == 404
    assert daemon.ask("/status", Host="elsewhere.example").status == 403
    assert daemon.ask("/status", Host="localhost:1234").status == 200


def test_the_map_is_sent_again_only_when_it_changes(fabctl, daemon):
    def status():
        return daemon.ask("/map.json", If_None_Match=daemon.ask("/map.json").getheader("ETag")).status

    wait_until(lambda: status() == 304, "an unchanged map")
    fabctl.run("drain", "leaf01:5", "--reason", "trial", "--state-dir", "state")
    wait_until(lambda: "drained" in daemon.json("/map.json")["about"]["words"], "the drain on the map")


@pytest.mark.parametrize("request_bytes", [
    b"GET /" + b"a" * 100000 + b" HTTP/1.1\r\n\r\n",
    b"GET / HTTP/1.1\r\nHost: localhost\r\n" + b"X-Filler: 0123456789\r\n" * 10000 + b"\r\n",
    b"GET /metrics HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n" + b"x" * 100000,
    b"GET /metrics HTTP/9.9\r\n\r\n",
    bytes(range(256)) * 8 + b"\r\n\r\n",
], ids=["long path", "many headers", "body", "version", "noise"])
def test_a_bad_request_is_refused(daemon, request_bytes):
    with connect(daemon) as client, contextlib.suppress(ConnectionError):
        client.sendall(request_bytes)
        assert b" 200 " not in client.recv(100)
    assert daemon.ask("/healthz").status == 200


def test_stalled_clients_hold_up_neither_the_loop_nor_others(fabctl, daemon):
    unfinished, unread = b"GET /metrics HTTP/1.1\r\nHost: loc", b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 200
    with contextlib.ExitStack() as stack:
        for request in [unfinished] * 150 + [unread] * 3:
            stack.enter_context(connect(daemon)).sendall(request)
        before = daemon.metrics()["fabctl_reconciles_total"]
        fabctl.run("drain", "leaf01:5", "--reason", "trial", "--state-dir", "state")
        metrics = daemon.metrics()
        assert metrics["fabctl_reconciles_total"] > before and metrics['fabctl_holds{cause="operator"}'] == 1


def test_a_question_that_takes_long_holds_up_no_other_page(fabctl, daemon):
    """A lease on a copy of the revisions holds up whoever opens them, as a slow disk would."""
    log = fabctl.dir / "state/revisions.db"
    shutil.copy(log.rename(log.with_suffix(".kept")), log)
    with connect(daemon) as client:
        with open(log, "rb+") as leased:
            fcntl.fcntl(leased, fcntl.F_SETSIG, signal.SIGURG)  # which is ignored
            fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            client.sendall(b"GET /explain?hosts=node02 HTTP/1.1\r\nHost: localhost\r\n\r\n")
            wait_until(lambda: fcntl.fcntl(leased, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the question to be held up")
            assert [daemon.ask(path).status for path in ("/healthz", "/metrics", "/map.json")] == [200] * 3
            assert not select.select([client], [], [], 0)[0]
        assert b" 200 " in client.recv(100)
    log.with_suffix(".kept").rename(log)


def test_questions_are_answered_while_polls_and_revisions_go_on(fabctl):
    fabctl.write("fabric.yaml", "version: 1\nhealth: {interval: 20ms}\nrouting: {traffic: partitions}\n")
    with ThreadPoolExecutor(3) as pool, listening(fabctl, "-f", "fabric.yaml", "--state-dir", "state", "--sim",
                                                  fabctl.write("tree.net", fat_tree().text())) as daemon:
        for command in (("job", "start", "a", "node[02,06,10]"), ("drain", "leaf01:5", "--reason", "trial"),
                        ("explain", "node[01-16]"), ("job", "end", "a")):
            pages = pool.map(daemon.ask, PATHS * 3)
            assert not fabctl.run(*command, "--state-dir", "state", status=None).stderr
            assert {page.status for page in pages} <= {200, 429}


def test_only_the_listener_the_monitor_and_the_archiver_yield_the_processor(daemon):
    own = os.getpriority(os.PRIO_PROCESS, 0)
    threads = [os.getpriority(os.PRIO_PROCESS, int(task)) for task in os.listdir(f"/proc/{daemon.process.pid}/task")]
    assert sorted(threads) == [own] * (len(threads) - 4) + [min(own + 10, 19)] * 4


@pytest.mark.parametrize("where", ["", "http", "65536", "-1", "127.0.0.1:", "::1:80", "name.invalid:80", "[:80"])
def test_a_bad_address_is_explained(fabctl, where):
    done = fabctl.run("run", "--sim", fabctl.write("tree.net", fat_tree().text()), f"--listen={where}", status=1)
    assert "give a port" in done.stderr


def test_a_port_in_use_is_an_error(fabctl, daemon):
    assert "already in use" in fabctl.run("run", "--sim", "tree.net", "--listen", daemon.port, status=1).stderr
