"""Routes for tenants and jobs, as an operator and a scheduler meet them."""
import signal
import subprocess

import pytest

from support.daemons import start_daemons
from support.fabrics import fat_tree
from support.runner import FABCTL, ROOT

daemons = pytest.fixture(start_daemons)
NET = fat_tree(4, 2, 2).text()
FOR_JOBS = "version: 1\nrouting: {traffic: partitions}\n"
# Both hosts of leaf01 send to the first host of another leaf, which uniform routes reach by one spine.
TENANTS = """partitions:
  - {name: red, pkey: 0x10, full: [node01 mlx5_0, node03 mlx5_0]}
  - {name: blue, pkey: 0x20, full: [node02 mlx5_0, node05 mlx5_0]}
"""


def start(fabctl, daemons, spec):
    fabctl.write("fabric.yaml", spec)
    daemon = daemons(fabctl, "one", "-f", "fabric.yaml", "--sim", fabctl.write("net", NET), "--sim-save", "live.snap")
    daemon.wait(role="master", sync="in-sync")
    return daemon


def jobs(daemon):
    return {job["name"]: job["servers"] for job in daemon.json("job", "list")["jobs"]}


def test_a_plan_shows_what_each_tenant_gains(fabctl):
    fabctl.write("fabric.yaml", "version: 1\n" + TENANTS)
    fabctl.run("apply", "--auto-approve", "--sim", fabctl.write("net", NET), "--sim-save", "live.snap")
    assert "Ring" not in fabctl.run("plan", "--sim", "live.snap").stdout
    fabctl.write("fabric.yaml", FOR_JOBS + TENANTS)
    assert "red, 2 servers: 50% now, 100% after" in fabctl.run("plan", "--sim", "live.snap", "--out", "a.plan").stdout
    applied = fabctl.json("apply", "a.plan", "--sim", "live.snap", "--sim-save", "live.snap")
    assert applied["routes"]["rings"][0] == {"name": "blue", "servers": 2, "before": 0.5, "after": 1.0,
                                             "rebalanced": None, "shares_links_with": []}
    fabctl.run("plan", "--sim", "live.snap", "--detailed-exitcode")
    shared = fabctl.run("plan", "--sim", "live.snap", "--without", "spine02").stdout
    assert "50% after  (shares links with blue)" in shared


def test_a_job_is_a_revision_that_outlasts_a_restart_and_is_no_drift(fabctl, daemons):
    daemon = start(fabctl, daemons, FOR_JOBS)
    daemon.run("job", "start", "first", "node[03,01]")
    started = daemon.run("job", "start", "second", "node02", "node05", FABCTL_AUTHOR="Ada").stdout
    assert "Job second has 2 ports on 2 servers, and its ring gets 100% of the link rate. Revision 3" in started
    assert daemon.json("job", "start", "second", "node02", "node05")["changed"] is False
    assert (daemon.history("source")[1:], daemon.history("author")[2]) == (["job", "job"], "Ada")
    assert "+second, on node[02,05]" in daemon.run("diff", 2).stdout
    assert "job:second, 2 servers: 100%" in daemon.run("plan", "--detailed-exitcode").stdout
    daemon.stop()
    assert jobs(daemon) == {"first": ["node03", "node01"], "second": ["node02", "node05"]}
    daemon = daemons(fabctl, "one", "-f", "fabric.yaml", "--sim", "live.snap")
    daemon.wait(role="master", sync="in-sync")
    assert daemon.json("job", "start", "second", "node02", "node05")["ring_bandwidth"] == 1
    assert "Job first has ended" in daemon.run("job", "end", "first").stdout
    assert "No job first is running" in daemon.run("job", "end", "first").stdout
    assert "second, on node[02,05]" in daemon.run("job", "list").stdout


def test_a_job_ends_by_the_name_that_plans_print(fabctl, daemons):
    daemon = start(fabctl, daemons, FOR_JOBS)
    long = "x" * 63
    for name, node in (long, "node01"), ("a", "node02"), ("job:a", "node03"):
        daemon.run("job", "start", name, node)
    assert f"Job {long} has ended" in daemon.run("job", "end", f"job:{long}").stdout
    for left in ["a"], []:
        assert daemon.json("job", "end", "job:a")["changed"] and list(jobs(daemon)) == left


def test_a_job_is_routed_without_its_servers_that_have_no_adapter_up(fabctl, daemons):
    daemon = start(fabctl, daemons, FOR_JOBS)
    done = daemon.run("job", "start", "a", "node[01,09,03,10]")
    assert "2 servers, and its ring gets 100%" in done.stdout and "without node[09-10]" in done.stderr
    assert jobs(daemon) == {"a": ["node01", "node03"]} and "without node[09-10]" in daemon.run("history").stdout
    assert daemon.json("job", "start", "b", "node[05-06]")["left_out"] is None


def test_a_refusal_gives_its_reason_and_changes_nothing(fabctl, daemons):
    daemon = start(fabctl, daemons, "version: 1\n")
    for words, reason in [
        (["start", "a", "node[09-10]"], "`node[09-10]` selects no host"),
        (["start", "a", "group:none"], "none"),
        (["start", "a\x1b[2J", "node01"], "all printable"),
        (["start", "a" * 64, "node01"], "1 to 63 bytes"),
        (["start", "a"], "the forms are"),
        (["stop", "a"], "the forms are"),
        (["end", "a", "--move-others"], "is for `job start`"),
    ]:
        assert reason in daemon.run("job", *words, status=1).stderr
    assert daemon.run("job", "list").stdout == "No job is running.\n" and daemon.history("revision") == [1]
    assert "`routing: {traffic: partitions}`" in daemon.run("job", "start", "a", "node[01-02]").stderr
    assert "Job -b has 1 port" in daemon.runner.run("job", "start", "--state-dir", daemon.state, "--", "-b",
                                                    "node03").stdout


@pytest.mark.parametrize("setting, reason", [("rebalance: manual", "forbids"), ("engine: torus", "cannot route for")])
def test_settings_that_rule_it_out_are_errors(fabctl, setting, reason):
    done = fabctl.run("validate", fabctl.write("a.yaml", FOR_JOBS.replace("{", "{" + setting + ", ")), status=1)
    assert reason in done.stdout + done.stderr


def test_slurms_hooks_declare_jobs_and_never_hold_one_up(fabctl, daemons):
    daemon = start(fabctl, daemons, FOR_JOBS)
    settings = fabctl.write("slurm.conf", f"fabctl=(env FABCTL_STATE_DIR={daemon.state} {FABCTL})\ndelegation=\n"
                                          "routes_patience=60\n")

    def hook(name, job, nodes):
        return subprocess.run([ROOT / "contrib/slurm" / name], capture_output=True, text=True, check=True, env={
            **fabctl.env, "FABCTL_SLURM_CONF": settings, "SLURM_JOB_ID": str(job), "SLURM_JOB_NODELIST": nodes})

    assert hook("prolog", 7, "node[01-02,07]").stderr == ""
    assert "node09" in hook("prolog", 8, "node09").stderr
    assert hook("prolog", 8, "node[08-09],cpu1,node[03,05]").stderr == ""
    assert jobs(daemon) == {"7": ["node01", "node02", "node07"], "8": ["node08", "node03", "node05"]}
    hook("epilog", 8, "node[08-09],cpu1,node[03,05]")
    hook("epilog", 7, "node[01-02,07]")
    assert jobs(daemon) == {}
    with open(fabctl.dir / settings, "a") as file:
        file.write("routes_patience=0.1\n")
    daemon.process.send_signal(signal.SIGSTOP)
    assert "no answer to `fabctl job start`" in hook("prolog", 9, "node[01-02]").stderr
