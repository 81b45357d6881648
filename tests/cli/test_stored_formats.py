"""The files that each release stored still open, and those of a later release are refused and left alone."""
import gzip
import json
import re
import shutil
import zlib

import pytest

from support.daemons import start_daemons
from support.runner import ROOT

SETS = sorted(path.parent for path in (ROOT / "tests/fixtures").glob("*/fabric.snap"))
ON_THE_SNAPSHOT = ("--sim", "fabric.snap", "--state-dir", "stored-state")

daemons = pytest.fixture(start_daemons)


def unpack(fabctl, stored):
    shutil.copytree(stored, fabctl.dir, dirs_exist_ok=True)
    state = (fabctl.dir / "state").rename(fabctl.dir / "stored-state")
    (state / "keys").chmod(0o600)
    return fabctl


@pytest.fixture(params=SETS, ids=lambda path: path.name)
def site(fabctl, request):
    return unpack(fabctl, request.param)


def test_the_snapshot_is_the_fabric_that_was_saved(site, daemons):
    plan = site.json("plan", "--sim", "fabric.snap")
    assert plan["fabric"] == {"hosts": 6, "switches": 5, "routers": 0, "links": 12}
    assert plan["summary"]["sets"] == plan["summary"]["errors"] == 0 and plan["routes"]["after"]["sound"]
    holds = daemons(site, "fresh", "--sim", "fabric.snap").wait(sync="in-sync")["holds"]
    assert [hold["reason"] for hold in holds] == ["symbol errors"]


def test_the_plan_shows_and_applies(site):
    shown = site.json("show", "change.plan")
    assert [(change["subject"], change["message"]) for change in shown["changes"]] == \
        [("node02 mlx5_0", "joins research (full)")]
    assert site.json("apply", "change.plan", *ON_THE_SNAPSHOT)["summary"]["sets"] == shown["summary"]["sets"] > 0


def test_the_daemon_goes_on_from_the_state_directory(site, daemons):
    daemon = daemons(site, "stored", "--sim", "fabric.snap")
    status = daemon.wait(role="master", sync="in-sync")
    assert status["paused"] and status["spec"]["digest"] == site.json("validate")["digest"]
    assert status["spec"]["revision"] == daemon.json("history")["revisions"][0]["revision"]
    assert [hold["reason"] for hold in status["holds"]] == ["symbol errors"]
    assert [event for event in daemon.events() if event["event"] in ("state", "change")] == []
    assert "ignored" not in daemon.log_file.read_text()
    daemon.stop()
    listed = re.findall(r"^\| `([a-z._]+)` \|", (ROOT / "docs/development/formats.md").read_text(), re.M)
    assert {path.name for path in daemon.state.iterdir()} <= set(listed)


# No host registers anything on the simulator, so the sets lack members, services, aliases and subscriptions.
@pytest.mark.parametrize("records", sorted((ROOT / "tests/fixtures").glob("sa-*")), ids=lambda path: path.name)
def test_each_kind_of_the_sas_records_is_read(fabctl, daemons, records):
    shutil.copy(records, unpack(fabctl, SETS[-1]).dir / "stored-state/sa")
    daemon = daemons(fabctl, "stored", "--sim", "fabric.snap")
    daemon.wait(sync="in-sync")
    assert "ignored" not in daemon.log_file.read_text()


def test_the_stored_key_outlives_a_rotation(site, daemons):
    site.write("new.keys", "m_key = 0x2222\n").chmod(0o600)
    daemon = daemons(site, "stored", "--sim", "fabric.snap", "--key-file", "new.keys")
    daemon.wait(role="master")
    daemon.run("resume")
    daemon.wait(sync="in-sync")
    assert "previous_m_key = 0x0000000000001111" in (daemon.state / "keys").read_text()


@pytest.mark.parametrize("engine", ["torus", "layered", "dragonfly"])
def test_an_engine_goes_on_from_its_record(site, engine):
    plan = site.json("plan", "-f", f"engines/{engine}.yaml", "--sim", f"engines/{engine}.snap")
    assert plan["changes"] == [] and plan["routes"]["before"]["sound"]
    assert "credit-loop" not in {finding["kind"] for finding in plan["findings"]}


@pytest.mark.parametrize("stored", sorted((ROOT / "tests/fixtures").glob("routing-*")), ids=lambda path: path.name)
def test_inherited_lanes_are_read(fabctl, stored):
    shutil.copytree(stored, fabctl.dir, dirs_exist_ok=True)
    plan = fabctl.json("plan", "--sim", "inherited.snap")
    assert plan["changes"] == [] and plan["routes"]["before"]["sound"]
    assert not any("fabctl chooses SLs" in finding["message"] for finding in plan["findings"])


def test_the_sls_of_classes_are_read(fabctl):
    shutil.copytree(ROOT / "tests/fixtures/routing-3", fabctl.dir, dirs_exist_ok=True)
    assert fabctl.json("plan", "-f", "classed.yaml", "--sim", "classed.snap")["changes"] == []
    fabctl.write("moved.yaml", (fabctl.dir / "classed.yaml").read_text().replace("sl: 2, vl: 2", "sl: 1, vl: 1"))
    assert "new path SLs" in fabctl.run("plan", "-f", "moved.yaml", "--sim", "classed.snap").stdout


def test_faults_managers_and_what_was_done_to_ports_are_read(site):
    shutil.copytree(site.dir / "faults", site.dir / "faults-state")
    plan = site.json("plan", "-f", site.write("open.yaml", "version: 1\nrouting: {rebalance: manual}\n"),
                     "--sim", "faults/faults.snap", "--state-dir", "faults-state")
    assert [(change["subject"], change["message"], change["origin"]) for change in plan["changes"]] == \
        [("leaf02:2", "is enabled again", "file"), ("exception node04 mlx5_0", "", "file")]
    found = {(finding["kind"], finding["subject"]) for finding in plan["findings"]}
    assert found >= {("node-unresponsive", "leaf02:1"), ("manager", "node01 mlx5_0")}
    assert any(finding["kind"] == "not-honoured" and "(leaf01:1" in finding["message"] for finding in plan["findings"])


@pytest.mark.parametrize("stored", sorted((ROOT / "tests/fixtures").glob("*/delegated")),
                         ids=lambda path: path.parts[-2])
def test_delegated_partitions_and_their_backup_are_read(fabctl, daemons, stored):
    shutil.copytree(stored, fabctl.dir, dirs_exist_ok=True)
    (fabctl.dir / "stored-state/m_key").chmod(0o600)
    for state in [], ["--state-dir", "stored-state"]:
        plan = fabctl.json("plan", "--sim", "fabric.snap", *state)
        assert plan["delegations"] == [{"name": "cloud", "partitions": 2, "members": 3}]
        assert [finding for finding in plan["findings"] if finding["kind"] == "state"] == []
    daemon = daemons(fabctl, "stored", "--sim", "fabric.snap")
    daemon.wait(role="master", sync="in-sync")
    daemon.run("partition", "restore", "partitions.yaml")
    assert daemon.json("partition", "list") == json.loads((stored / "partitions.json").read_text())


@pytest.mark.parametrize("stored", sorted((ROOT / "tests/fixtures").glob("*/jobs")), ids=lambda path: path.parts[-2])
def test_jobs_and_their_detours_are_read(fabctl, daemons, stored):
    shutil.copytree(stored, fabctl.dir, dirs_exist_ok=True)
    plan = fabctl.json("plan", "--sim", "fabric.snap")
    assert plan["changes"] == []
    assert [(ring["name"], ring["before"]) for ring in plan["routes"]["rings"]] == [("job:first", 1), ("job:second", 1)]
    daemon = daemons(fabctl, "stored", "--sim", "fabric.snap")
    daemon.wait(role="master", sync="in-sync")
    jobs = daemon.json("job", "list")["jobs"]
    assert [job["servers"] for job in jobs] == [["node03", "node01"], ["node02", "node05"]]
    assert daemon.json("job", "end", "second")["sets"] > 0


@pytest.mark.parametrize("stored", sorted((ROOT / "tests/fixtures").glob("*/appended")),
                         ids=lambda path: path.parts[-2])
def test_changes_that_were_appended_to_the_memory_are_read(fabctl, stored):
    shutil.copytree(stored, fabctl.dir, dirs_exist_ok=True)
    first_member = zlib.decompressobj(31)
    first_member.decompress((stored / "stored-state/memory").read_bytes())
    assert first_member.unused_data
    plan = fabctl.json("plan", *ON_THE_SNAPSHOT)
    assert plan["delegations"] == [{"name": "cloud", "partitions": 1, "members": 3}] and plan["changes"] == []


@pytest.mark.parametrize("stored", sorted((ROOT / "tests/fixtures").glob("*/tenants")), ids=lambda path: path.parts[-2])
def test_names_and_the_generated_key_are_read(fabctl, daemons, stored):
    shutil.copytree(stored, fabctl.dir, dirs_exist_ok=True)
    found = fabctl.json("audit", "--sim", "renamed.snap", status=2)["findings"]
    assert any(finding["kind"] == "identity" and "node04 mlx5_0" in str(finding) for finding in found)
    fabctl.run("apply", "renamed.plan", "--sim", "renamed.snap", "--sim-save", "accepted.snap")
    assert fabctl.json("plan", "--sim", "accepted.snap")["changes"] == []
    fabctl.write("stored-state/simulated", "")
    fabctl.write("stored-state/m_key", (stored / "m_key").read_bytes()).chmod(0o600)
    daemon = daemons(fabctl, "stored", "-f", "fabric.yaml", "--sim", "accepted.snap")
    daemon.wait(role="master", sync="in-sync")
    assert "m-key" not in {event["event"] for event in daemon.events()}


@pytest.mark.parametrize("stored", [path for path in SETS if not (path / "state/revisions.db").exists()],
                         ids=lambda path: path.name)
def test_a_spec_from_before_the_log_is_its_first_revision(fabctl, daemons, stored):
    digest = unpack(fabctl, stored).json("validate")["digest"]
    fabctl.run("apply", "change.plan", *ON_THE_SNAPSHOT, "--sim-save", "fabric.snap")
    fabctl.run("rollback", "--auto-approve", *ON_THE_SNAPSHOT, "--sim-save", "fabric.snap")
    revisions = fabctl.json("history", "--state-dir", "stored-state")["revisions"]
    assert [(each["revision"], each["digest"] == digest) for each in revisions] == [(3, True), (2, False), (1, True)]
    holds = daemons(fabctl, "stored", "--sim", "fabric.snap").wait(sync="in-sync")["holds"]
    assert [hold["reason"] for hold in holds] == ["symbol errors"]


@pytest.mark.parametrize("stored", sorted((ROOT / "tests/fixtures").glob("*/revisions")),
                         ids=lambda path: path.parts[-2])
@pytest.mark.parametrize("lost", [(), ("memory", "spec.json")], ids=["whole", "log-alone"])
def test_the_log_is_read_and_its_timer_runs(fabctl, daemons, stored, lost):
    shutil.copytree(stored, fabctl.dir, dirs_exist_ok=True)
    (fabctl.dir / "stored-state/m_key").chmod(0o600)
    for name in lost:
        (fabctl.dir / "stored-state" / name).unlink()
    revisions = fabctl.json("history", "--state-dir", "stored-state")["revisions"]
    assert [each["source"] for each in revisions] == ["apply", "quarantine", "drain", "commit"]
    assert revisions[0]["confirm_by"] and len(revisions[-1]["commit"]) == 40
    daemon = daemons(fabctl, "stored", "--sim", "fabric.snap")
    status = daemon.wait(lambda status: status["spec"]["digest"] == revisions[-1]["digest"], sync="in-sync")
    assert [each["reason"] for each in status["holds"] + status["quarantine"]] == ["symbol errors", "stolen"]


@pytest.mark.parametrize("stored", sorted((ROOT / "tests/fixtures").glob("**/history.db")),
                         ids=lambda path: str(path.parent.relative_to(ROOT / "tests/fixtures")))
def test_the_history_is_read(fabctl, stored):
    """tests/unit/observe/test_archive.c reads its counters."""
    shutil.copytree(stored.parent, fabctl.dir / "stored-state")
    events = fabctl.json("events", "--state-dir", "stored-state", "--node", "leaf02:4", "--kind", "link-down,reroute")
    assert [event["event"] for event in events["events"]][:2] == ["link-down", "reroute"]


def test_every_key_still_gives_the_same_digest(site):
    assert site.json("validate", "every-key.yaml", status=None)["digest"] == \
        (site.dir / "every-key.digest").read_text().strip()


def raise_version(path, pattern):
    """`pattern` matches what comes before the version, which is one digit or one byte."""
    data = path.read_bytes()
    packed = data.startswith(b"\x1f\x8b")
    plain = bytearray(gzip.decompress(data) if packed else data)
    plain[re.search(pattern, plain).end()] += 1
    path.write_bytes(gzip.compress(plain) if packed else plain)


APPLY, RUN = ("apply", "--auto-approve"), ("run",)
VERSIONS = [
    ("stored-state/memory", b"^fabctl memory ", [("plan",), APPLY, RUN]),
    ("stored-state/spec.json", b'^{"version":', [("plan",), APPLY, RUN]),
    ("stored-state/revisions.db", b"(?s)^SQLite format 3.{48}", [APPLY, RUN]),
    ("stored-state/sa", b"^fabctl sa\0", [RUN]),
    ("stored-state/keys", b"version = ", [APPLY, RUN]),
    ("fabric.snap", b"^fabctl snapshot ", [("audit",), (*APPLY, "--sim-save", "fabric.snap"), RUN]),
    ("change.plan", b'^{"fabctl_plan":', [("apply", "change.plan")]),
]


@pytest.mark.parametrize("name, pattern, commands", VERSIONS, ids=[name for name, _, _ in VERSIONS])
def test_a_newer_version_is_refused_and_nothing_is_overwritten(fabctl, name, pattern, commands):
    def contents():
        return {path: path.read_bytes() for path in fabctl.dir.rglob("*") if path.is_file() and path.name != "lock"}

    unpack(fabctl, SETS[-1])
    # In the version of this release, which the newest set may not have yet.
    fabctl.run("snapshot", "--sim", "fabric.snap", "-o", "current.snap")
    (fabctl.dir / "current.snap").rename(fabctl.dir / "fabric.snap")
    raise_version(fabctl.dir / name, pattern)
    fabctl.write("fabric.yaml", "version: 1\n")
    fabctl.write("new.keys", "m_key = 0x2222\n").chmod(0o600)
    before = contents()
    for command in commands:
        message = fabctl.run(*command, *ON_THE_SNAPSHOT, "--key-file", "new.keys", status=1).stderr
        assert name in message and re.search("upgrade fabctl|release", message), message
        assert contents() == before
