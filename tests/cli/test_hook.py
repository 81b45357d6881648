"""`fabctl run --hook`."""
import json
from pathlib import Path

import pytest

from support.daemons import start_daemons
from support.fabrics import fat_tree
from support.runner import wait_until
from support.tenants import tenants

daemons = pytest.fixture(start_daemons)


@pytest.fixture
def start(fabctl, daemons):
    fabctl.write("net", fat_tree().text())
    fabctl.write("fabric.yaml", tenants())
    fabctl.write("told", "")

    def start_daemon(*options):
        daemon = daemons(fabctl, "one", "-f", "fabric.yaml", "--sim", "net", *options)
        daemon.wait(role="master", sync="in-sync")
        return daemon
    return start_daemon


def told(fabctl, count):
    """Waits for that many lines, and returns all."""
    wait_until(lambda: (fabctl.dir / "told").read_text().count("\n") >= count, "the hook")
    return [json.loads(line) for line in (fabctl.dir / "told").read_text().splitlines()]


def reload(daemon, text, **options):
    daemon.runner.write("fabric.yaml", text)
    daemon.run("reload", **options)


def test_it_is_told_of_changes_refusals_and_drift_in_order(fabctl, start):
    daemon = start("--hook", "cat >>told")
    reload(daemon, tenants("1-3"), FABCTL_AUTHOR="$(touch ran)")
    reload(daemon, tenants("1-3", "typo: 1\n"), status=1)
    reload(daemon, tenants("1-3", "topology: {switches: [leaf01, leaf09]}\n"), status=None)
    first, second, refused, *rest = told(fabctl, 5)
    daemon.stop()
    assert [(event["event"], event["revision"]) for event in (first, second)] == [("applied", 1), ("applied", 2)]
    assert "$(touch ran)" in second["message"] and not (fabctl.dir / "ran").exists()
    assert refused["event"] == "refused" and "fabric.yaml:5:1" in refused["message"]
    assert sorted(event["event"] for event in rest) == ["applied", "drift"]
    assert first["host"] and first["device"] and first["time"]


def test_it_is_told_only_of_the_chosen_events(fabctl, start):
    daemon = start("--hook", "cat >>told", "--hook-events", "pause, resume")
    daemon.run("pause")
    daemon.run("resume")
    assert [event["event"] for event in told(fabctl, 2)] == ["pause", "resume"]


def test_one_that_fails_is_logged_and_called_again(fabctl, start):
    daemon = start("--hook", "cat >>told; echo no pager >&2; exit 3")
    reload(daemon, tenants("1-3"))
    wait_until(lambda: daemon.log_file.read_text().count("the hook has failed with status 3: no pager") == 2, "both")
    assert len(told(fabctl, 2)) == 2 and daemon.status()["sync"] == "in-sync"


def test_one_that_hangs_holds_nothing_up_and_ends_with_the_daemon(fabctl, start):
    daemon = start("--hook", "trap '' TERM; sleep 600 & echo $! >>told; wait")
    [child] = told(fabctl, 1)
    reload(daemon, tenants("1-3"))
    assert daemon.status()["spec"]["revision"] == 2
    daemon.stop()
    wait_until(lambda: not Path(f"/proc/{child}/cwd").exists(), "the hook's child to end")
    assert "did not finish within" not in daemon.log_file.read_text()


@pytest.mark.parametrize("options, cause", [
    (["--hook-events", "applied"], "add --hook COMMAND"),
    (["--hook", "cat", "--hook-events", "aplied"], "`aplied` is no event; choose among"),
    (["--hook", "cat", "--hook-events", ""], "is empty"),
    (["--hook", ""], "is empty"),
])
def test_options_that_cannot_work(fabctl, start, options, cause):
    assert cause in fabctl.run("run", "--sim", "net", *options, status=1).stderr
