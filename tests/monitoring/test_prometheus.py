"""The metrics, the alert rules and the dashboard, judged by Prometheus."""
import contextlib
import http.client
import json
import re
import socket
import subprocess
import urllib.parse

import pytest

from support.fabrics import fat_tree
from support.listening import listening
from support.runner import ROOT, Runner, wait_until

MONITORING = ROOT / "contrib/monitoring"
ODD_NAME = 'odd "host\\ {x}'


@pytest.fixture
def daemon(ibsim):
    tree = fat_tree()
    lab = ibsim(tree.text())
    escaped = json.dumps(ODD_NAME.replace("\\", "\\\\"))
    lab.write("fabric.yaml", "version: 1\nhealth: {interval: 100ms}\ntopology:\n  hosts:\n"
                             f"    - {{name: {escaped}, guid: {tree.guids['node05 mlx5_0']:#x}}}\n")
    with listening(lab, "-f", "fabric.yaml") as started:
        lab.console(f'PerformanceSet "{tree.id("leaf02")}"[1] PortCounters.SymbolErrorCounter=500')
        started.await_polls()
        yield started


@contextlib.contextmanager
def prometheus(directory, target):
    """Yields a function that evaluates an expression; it gives None until the server is up."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    config = Runner(directory).write("prometheus.yml", json.dumps({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(MONITORING / "alerts.yml")],
        "scrape_configs": [{"job_name": "fabctl", "static_configs": [{"targets": [target]}]}]}))

    def query(expression):
        server = http.client.HTTPConnection("127.0.0.1", port)
        with contextlib.suppress(ConnectionError), contextlib.closing(server):
            server.request("GET", "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
            response = server.getresponse()
            assert response.status in (200, 503), response.read()
            return json.load(response)["data"]["result"] if response.status == 200 else None

    process = subprocess.Popen(["prometheus", f"--config.file={config}", f"--web.listen-address=127.0.0.1:{port}",
                                f"--storage.tsdb.path={directory}/data"], stderr=subprocess.DEVNULL)
    try:
        yield query
    finally:
        process.kill()
        process.wait()


def test_promtool_accepts_the_metrics(fabctl, daemon):
    audit = fabctl.run("audit", "-f", ROOT / "examples/lab/fabric.yaml", "--sim", "declared", "--format", "prometheus")
    exposed = daemon.ask("/metrics").text + audit.stdout
    fabctl.tool("promtool", "check", "metrics", stdin=exposed)
    names = set(re.findall(r"^# TYPE (\w+)", exposed, re.M))
    for name in ("alerts.yml", "dashboard.json"):
        assert set(re.findall(r"\bfabctl_\w+", (MONITORING / name).read_text())) <= names
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert [name for name in names if "_audit_" not in name and f"`{name.removeprefix('fabctl_')}" not in manual] == []


def test_promtool_accepts_the_rules(fabctl):
    fabctl.tool("promtool", "check", "rules", MONITORING / "alerts.yml")
    fabctl.tool("promtool", "test", "rules", ROOT / "tests/monitoring/alerts_test.yml")


def test_prometheus_scrapes_the_daemon(tmp_path, daemon):
    with prometheus(tmp_path / "prometheus", f"127.0.0.1:{daemon.port}") as query:
        [alert] = wait_until(lambda: query('ALERTS{alertname="FabricLinkErrors"}'), "the alert")
        assert (alert["metric"]["port"], alert["metric"]["peer"]) == ("leaf02:1", ODD_NAME)
        assert query("fabctl_port_errors_total")[0]["value"][1] == "500"
        for panel in json.loads((MONITORING / "dashboard.json").read_text())["panels"]:
            for target in panel["targets"]:
                expression = target["expr"].replace("$instance", ".*").replace("$__rate_interval", "1m")
                wait_until(lambda: query(expression), expression)
