"""Delegated partitions as a script meets them: `partition`, the Slurm hooks, plans, the history and backups."""
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from support.daemons import start_daemons
from support.fabrics import fat_tree
from support.runner import FABCTL, ROOT
from support.tenants import tenants

daemons = pytest.fixture(start_daemons)


def spec(ports="at:leaf[03-04]:[3-4]", more=""):
    """Slurm has node11, node12, node15 and node16."""
    return tenants(more=f"delegations: [{{name: slurm, pkeys: 0x100-0x103, ports: ['{ports}']{more}}}]\n")


@pytest.fixture
def daemon(fabctl, daemons):
    fabctl.write("fabric.yaml", spec())
    started = daemons(fabctl, "one", "-f", "fabric.yaml", "--sim", fabctl.write("net", fat_tree().text()),
                      "--sim-save", "live.snap")
    started.wait(role="master", sync="in-sync")
    return started


def change(daemon, *words, **more):
    return daemon.run("partition", *words, "--as", "slurm", **more)


def members(daemon, *options):
    return {partition["pkey"]: [member["name"].split()[0] for member in partition["members"]]
            for partition in daemon.json("partition", "list", *options)["partitions"]}


def test_members_are_shown_with_their_client_and_are_not_drift(fabctl, daemon):
    assert "2 members added" in change(daemon, "add", "0x8100", "node[11-12]", FABCTL_AUTHOR="Ada").stdout
    change(daemon, "add", "0x100", "at:leaf04:3", "--limited", "--index0")
    assert daemon.run("partition", "list").stdout.splitlines()[1:] == [
        "  full: node[11-12] mlx5_0", "  limited, at index 0: node15 mlx5_0"]
    assert (daemon.history("author")[1], daemon.history("source")[1]) == ("Ada", "partition")
    assert "slurm adds node[11-12] mlx5_0 to 0x0100" in daemon.history("summary")[1]
    assert "+0x0100 of slurm has node15 mlx5_0: limited, at index 0" in daemon.run("diff", 2).stdout
    assert "slurm has 3 members in 1 partition" in daemon.run("plan", "--detailed-exitcode").stdout
    daemon.run("apply", "-f", fabctl.write("new.yaml", spec(more=", max_members: 9")), "--auto-approve")
    daemon.run("rollback", "--auto-approve")
    daemon.stop()
    assert members(daemon) == {"0x0100": ["node11", "node12", "node15"]}
    fabctl.run("audit", "--sim", "live.snap")
    exported = fabctl.run("export", "opensm", "--sim", "live.snap").stdout.partition("slurm_api_pkey_0x100=0x0100")[2]
    assert exported.count("=full") == 2 and "=limited" in exported
    assert "slurm/api_pkey_0x100" in fabctl.run("trace", "node11 mlx5_0", "node15 mlx5_0", "--sim", "live.snap",
                                                "-f", "fabric.yaml").stdout


def test_a_plan_names_the_members_that_it_strands(fabctl, daemon):
    change(daemon, "add", "0x100", "node11", "node15")
    narrower = ("apply", "-f", fabctl.write("new.yaml", spec("at:leaf03:[3-4]")), "--auto-approve")
    refused = daemon.run(*narrower, status=1)
    assert "node15 mlx5_0 leaves slurm/api_pkey_0x100" in refused.stdout
    assert "strand 1 member (node15 mlx5_0) of the client `slurm`" in refused.stderr
    daemon.run(*narrower, "--allow-disruption")
    assert members(daemon) == {"0x0100": ["node11"]}
    assert members(daemon, "--revision", 2) == {"0x0100": ["node11", "node15"]}


@pytest.mark.parametrize("words, reason", [
    (["add", "0x100", "node11"], "the form is"),
    (["add", "banana", "node11", "--as", "slurm"], "`banana` is no P_Key"),
    (["add", "auto", "node11", "--as", "slurm"], "--name"),
    (["ad", "0x100", "node11", "--as", "slurm"], "give add, remove, list or restore"),
    (["list", "--index0"], "not for `partition list`"),
])
def test_a_wrong_command_line_is_explained(fabctl, words, reason):
    assert reason in fabctl.run("partition", *words, status=1).stderr


def test_a_refusal_gives_its_reason_and_changes_nothing(daemon):
    change(daemon, "add", "0x100", "node11")
    assert "use 0x0100-0x0103" in change(daemon, "add", "0x10", "node12", status=1).stderr
    assert "`node05` is not among the ports" in change(daemon, "add", "0x100", "node12", "node05", status=1).stderr
    assert "both are exclusive" in change(daemon, "add", "0x101", "node[11-12]", status=1).stderr
    assert "no delegation `ai`" in daemon.run("partition", "add", "0x100", "node12", "--as", "ai", status=1).stderr
    assert "\x1b" not in change(daemon, "add", "0x100", "node\x1b[2J", status=1).stderr
    assert members(daemon) == {"0x0100": ["node11"]} and daemon.history("revision") == [1, 2]


def test_jobs_that_start_together_each_get_a_key_and_give_it_back(fabctl, daemon):
    settings = fabctl.write("slurm.conf", f"fabctl=(env FABCTL_STATE_DIR={daemon.state} {FABCTL})\npatience=0\n")

    def hook(name, job, nodes):
        return subprocess.run([ROOT / "contrib/slurm" / name], capture_output=True, text=True, env={
            **fabctl.env, "FABCTL_SLURM_CONF": settings, "SLURM_JOB_ID": str(job), "SLURM_JOB_NODELIST": nodes})

    jobs = dict(enumerate(["node11", "node12", "node15", "node16"], 7))
    with ThreadPoolExecutor(4) as pool:
        assert [done.stderr for done in pool.map(lambda job: hook("prolog", job, jobs[job]), jobs)] == [""] * 4
    assert hook("prolog", 7, "node11").returncode == 0
    assert sorted(members(daemon).values()) == [[node] for node in jobs.values()]
    assert "no free P_Key" in hook("prolog", 11, "node11").stderr
    assert [hook("epilog", job, jobs[job]).returncode for job in (7, 7, 8)] == [0] * 3
    assert "exclusive" in hook("prolog", 11, "node[11,15]").stderr
    assert hook("prolog", 11, "node[11-12]").returncode == 0
    assert sorted(members(daemon).values()) == [["node11", "node12"], ["node15"], ["node16"]]


def test_a_prolog_gives_up_on_a_stopped_daemon_and_turns_to_the_next_manager(fabctl, daemons, daemon):
    stopped = daemons(fabctl, "stopped", "-f", fabctl.write("empty.yaml", "version: 1\n"), "--sim",
                      fabctl.write("small.net", fat_tree(1, 1, 1).text()))
    stopped.wait(role="master")
    stopped.process.send_signal(signal.SIGSTOP)
    # A manager's name is its state directory.
    fabctl.write("bin/ssh", '#!/bin/bash\nFABCTL_STATE_DIR=${*: -2:1} exec bash -c "${*: -1}"\n').chmod(0o755)

    def prolog(settings, status):
        conf = fabctl.write("slurm.conf", f"fabctl=({FABCTL})\nroutes=no\npartition_patience=0.5\n{settings}\n")
        return fabctl.tool(ROOT / "contrib/slurm/prolog", status=status, FABCTL_SLURM_CONF=conf, SLURM_JOB_ID="7",
                           SLURM_JOB_NODELIST="node[11-12],node15", FABCTL_STATE_DIR=stopped.state,
                           PATH=f"{fabctl.dir}/bin:{fabctl.env['PATH']}")

    assert "no answer to `fabctl partition add`" in prolog("patience=0", 1).stderr
    prolog(f"managers=({stopped.state} {daemon.state})", 0)
    assert list(members(daemon).values()) == [["node11", "node12", "node15"]]


def test_a_backup_restores_just_what_it_holds(fabctl, daemon):
    change(daemon, "add", "0x100", "node[11-12]", "--index0", "--name", "#1: 'a' [b] null é")
    change(daemon, "add", "0x101", "node15", "--limited")
    before = daemon.json("partition", "list")["partitions"]
    backup = daemon.run("partition", "list", "--format", "yaml").stdout
    assert yaml.safe_load(backup)["partitions"][0]["name"] == before[0]["name"] == "#1: 'a' [b] null é"
    change(daemon, "remove", "0x100", "all")
    change(daemon, "add", "0x102", "node11", "node16")
    for wrong, reason in [
        (backup[:backup.index("- pkey: 0x0101")], "cut short"),
        (backup.replace("index0: true", "index0: flase"), "member 1: `index0` cannot be `flase`"),
        (backup.replace("sl: 0", "sl: 010"), "`sl` cannot be `010`"),
        (backup.replace("0x0101", "0x0010"), "outside the delegation"),
        (backup.replace("mtu:", "mut:"), "mut"),
        (backup + "---\n" + backup, "second document"),
        (backup.replace("ipoib: true", "ipoib: &yes true", 1).replace("ipoib: true", "ipoib: *yes"), "alias"),
        ("", "empty"),
    ]:
        assert reason in daemon.run("partition", "restore", fabctl.write("wrong.yaml", wrong), status=1).stderr
    assert members(daemon) == {"0x0101": ["node15"], "0x0102": ["node11", "node16"]}
    daemon.run("partition", "restore", fabctl.write("backup.yaml", backup))
    assert daemon.json("partition", "list")["partitions"] == before
    daemon.run("plan", "--detailed-exitcode")


def test_one_delegations_backup_leaves_the_others_alone(fabctl, daemon):
    both = spec().replace("delegations: [", "delegations: [{name: cloud, pkeys: 0x200, ports: ['at:leaf01:2']}, ")
    daemon.run("apply", "-f", fabctl.write("new.yaml", both), "--auto-approve")
    daemon.run("partition", "add", "0x200", "node02", "--as", "cloud")
    backup = fabctl.write("backup.yaml", change(daemon, "list", "--format", "yaml").stdout)
    change(daemon, "add", "0x100", "node11", "--name", "job-1")
    assert "is named `job-1`" in change(daemon, "remove", "0x100", "all", "--name", "job-2", status=1).stderr
    assert "leave out --as" in daemon.run("partition", "restore", backup, "--as", "cloud", status=1).stderr
    assert "no delegation `slrum`" in daemon.run("partition", "list", "--as", "slrum", status=1).stderr
    daemon.run("partition", "restore", backup)
    assert members(daemon) == {"0x0200": ["node02"]}


def test_an_open_default_partition_draws_a_warning(fabctl):
    fabctl.write("fabric.yaml", spec().replace("partitions:\n", "partitions:\n  - {name: default, full: [all]}\n"))
    assert "keep none apart" in fabctl.run("plan", "--sim", fabctl.write("net", fat_tree().text())).stdout


@pytest.mark.parametrize("entries, reason", [
    ("{name: a, pkeys: 0x1-0x10, ports: hosts}", "the partition `red`"),
    ("{name: a, pkeys: 0x100-0x1ff, ports: hosts}, {name: b, pkeys: [0x1ff], ports: hosts}", "overlaps"),
    ("{name: a, pkeys: 0x100-0x7fff, ports: hosts}", "up to 0x7ffe"),
    ("{name: a, pkeys: 0x100, ports: hosts}, {name: a, pkeys: 0x101, ports: hosts}", "already declared"),
    ("{name: a b, pkeys: 0x100, ports: hosts}", "letters, digits"),
    ("{name: a, pkeys: 0x100}", "has no `ports`"),
])
def test_a_wrong_delegation_is_refused(fabctl, entries, reason):
    fabctl.write("fabric.yaml", tenants(more=f"delegations: [{entries}]\n"))
    assert reason in fabctl.run("validate", status=1).stderr
