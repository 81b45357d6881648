"""A master and a standby that follow one signed branch, and share nothing else but a key file."""
import json
import re
import shutil
import signal

import pytest

from support.daemons import messages, start_daemons
from support.fabrics import fat_tree
from support.repositories import Repository, has_taken
from support.runner import wait_until

daemons = pytest.fixture(start_daemons)
NET = fat_tree(3, 2, 2)
RED, BLUE = "0x8010", "0x8020"


def spec(red, blue, failover="1s"):
    """node05 and node06, on ports 1 and 2 of leaf03, are each in one tenant."""
    return f"""version: 1
subnet: {{manager: {{failover: {failover}}}}}
partitions:
  - {{name: red, pkey: 0x10, full: ['at:leaf01:2', 'at:leaf03:{red}']}}
  - {{name: blue, pkey: 0x20, full: ['at:leaf02:2', 'at:leaf03:{blue}']}}
"""


class Site:
    """Its managers fetch only when they are told to, or soon after their role changes."""

    def __init__(self, fabric, daemons, text):
        self.fabric, self.daemons = fabric, daemons
        self.repository = Repository(fabric.dir / "repository")
        self.repository.publish(text)
        fabric.write("keys", "m_key = 0x5eed01 per-port\nsm_key = 0x5eed02\nsa_key = 0x5eed03\n").chmod(0o600)
        self.master = self.start("node01", 9, **fabric.counting())
        self.master.wait(role="master", sync="in-sync")
        self.standby = self.start("node03", 1)
        self.master.wait(has_standby)
        for daemon in self.master, self.standby:
            daemon.wait(lambda status: status["git"]["fetched"])

    def git_url(self, host):
        """A link to the repository. Without it, that host cannot fetch."""
        return self.fabric.dir / f"{host}.git"

    def start(self, host, priority, **env):
        if not self.git_url(host).exists():
            self.git_url(host).symlink_to(self.repository.url)
        return self.daemons(self.fabric, host, "--git", self.git_url(host), "--git-interval", "1h",
                            "--allowed-signers", self.repository.signers, "--key-file", "keys", "--priority", priority,
                            "--hook", f"cat >>{host}.told", SIM_HOST=NET.id(f"{host} mlx5_0"), **env)

    def cable_leaf02(self, command):
        """Its uplinks are all that joins the standby to the master."""
        for port in 3, 4:
            self.fabric.console(f'{command} "{NET.id("leaf02")}"[{port}]')

    def tenants(self):
        """The tenants' keys of node05 and of node06, as the stock tool reads them."""
        tables = (self.fabric.tool("smpquery", "-D", "pkeys", "0", SIM_HOST=NET.id(f"{host} mlx5_0")).stdout
                  for host in ("node05", "node06"))
        return tuple(" ".join(re.findall(r"0x80\w\w", table)) for table in tables)

    def told(self, host):
        file = self.fabric.dir / f"{host}.told"
        return [json.loads(line)["event"] for line in file.read_text().splitlines()] if file.exists() else []


def has_standby(status):
    return [(peer["state"], peer["log"]) for peer in status["managers"]] == [("standby", "same")]


@pytest.fixture
def site(ibsim, daemons):
    return Site(ibsim(NET.text()), daemons, spec(1, 2))


def test_a_commit_reaches_both_and_the_survivor_can_undo_it(site):
    assert site.master.events("drift") == []
    commit = site.repository.publish(spec(2, 1))
    assert site.master.run("reload").stderr == ""
    assert site.standby.history("id") == site.master.history("id") and site.tenants() == (BLUE, RED)
    site.master.kill()
    site.standby.wait(has_taken(commit), role="master", sync="in-sync")
    wait_until(lambda: "failover" in site.told("node03"), "the hook")
    assert "takeover" not in {event["event"] for event in site.standby.events()}
    assert site.standby.history("source") == ["commit", "commit"]
    assert "may lack revision 3" in site.standby.run("rollback", "--auto-approve").stdout
    assert site.tenants() == (RED, BLUE)

    # The first returns with the commit that has been undone, and outranks the survivor.
    master = site.start("node01", 9)
    master.wait(lambda status: has_standby(status) and has_taken(commit)(status), role="master", sync="in-sync")
    assert master.history("source") == ["commit", "commit", "rollback"] and site.tenants() == (RED, BLUE)
    site.repository.publish(spec(2, 1) + "# Again.\n")
    master.run("reload")
    assert site.tenants() == (BLUE, RED)
    for daemon in site.standby, master:
        daemon.stop()


@pytest.mark.parametrize("point", [{"sm_info": 1}, {"sm_info": 8}, {"set": 1}, {"set": 4}], ids=str)
def test_a_master_that_is_killed_within_a_commit_leaves_it_to_the_standby(site, point):
    commit = site.repository.publish(spec(2, 1))
    site.fabric.kill_at(**point)
    site.master.process.send_signal(signal.SIGHUP)
    assert site.master.process.wait(60) == -signal.SIGKILL
    site.standby.wait(has_taken(commit), role="master", sync="in-sync", partitions_held=False)
    assert site.tenants() == (BLUE, RED)
    assert site.standby.history("outcome") == ["complete", "complete"]

    master = site.start("node01", 9)
    master.wait(has_standby, role="master", sync="in-sync", partitions_held=False)
    assert master.history("id") == site.standby.history("id") and site.tenants() == (BLUE, RED)


def test_a_timer_and_a_quarantine_outlast_a_failover(site):
    site.master.run("quarantine", "at:leaf03:2", "--reason", "miner")
    site.fabric.write("new.yaml", spec(2, 1))
    site.master.run("apply", "-f", "new.yaml", "--auto-approve", "--confirm-within", "3s")
    site.master.kill()
    site.standby.wait(lambda status: status["revision"]["source"] == "rollback", role="master", sync="in-sync")
    assert site.tenants() == (RED, "")
    site.standby.run("release", "at:leaf03:2")
    assert site.tenants() == (RED, BLUE)
    assert site.standby.history("source") == ["commit", "quarantine", "apply", "rollback", "release"]


def test_a_new_standby_goes_by_the_log_and_not_by_the_tip(site):
    site.repository.publish(spec(2, 1))
    site.master.run("reload")
    site.master.run("rollback", "--auto-approve")
    site.standby.stop()
    shutil.rmtree(site.standby.state)
    standby = site.start("node03", 1)
    standby.wait(lambda status: status["spec"]["revision"] == 3, role="standby")
    site.master.kill()
    standby.wait(has_taken(site.repository.push()), role="master", sync="in-sync", partitions_held=False)
    assert standby.history("source") == ["commit", "commit", "rollback"] and site.tenants() == (RED, BLUE)


def test_logs_that_diverge_in_a_split_wait_for_an_operators_choice(site):
    site.git_url("node03").unlink()
    site.cable_leaf02("Unlink")
    site.standby.wait(lambda status: status["sync"] != "converging", role="master")
    site.standby.run("quarantine", "at:leaf02:2", "--reason", "miner")
    site.standby.run("drain", "leaf02:3", "--reason", "bad cable")
    site.repository.publish(spec(2, 1))
    site.master.run("reload")
    site.cable_leaf02("ReLink")
    status = site.master.wait(lambda status: "diverged" in messages(status), role="master", partitions_held=True)
    site.standby.wait(role="standby")
    assert "--keep-log" in site.master.run("resume", status=1).stderr
    site.master.run("resume", "--keep-log", status["managers"][0]["port_guid"])
    site.master.run("reload")
    status = site.master.wait(has_standby, sync="in-sync", partitions_held=False)
    assert [host["subject"] for host in status["quarantine"]] == ["node04 mlx5_0"] and site.tenants() == (BLUE, RED)
    assert site.standby.history("id") == site.master.history("id")


def test_logs_that_take_the_same_commit_in_a_split_join_by_themselves(site):
    site.cable_leaf02("Unlink")
    site.standby.wait(lambda status: status["sync"] != "converging", role="master")
    site.standby.run("quarantine", "at:leaf02:2", "--reason", "miner")
    site.repository.publish(spec(2, 1))
    for daemon in site.standby, site.master:
        daemon.run("reload")
    site.cable_leaf02("ReLink")
    status = site.master.wait(has_standby, role="master", sync="in-sync", partitions_held=False)
    assert [host["subject"] for host in status["quarantine"]] == ["node04 mlx5_0"] and site.tenants() == (BLUE, RED)
    assert site.master.history("source") == ["commit", "quarantine", "commit"]
    assert site.standby.history("id") == site.master.history("id")


@pytest.mark.parametrize("host", ["node01", "node03"])
def test_a_plan_on_a_managers_snapshot_takes_our_daemons_for_ours(site, host):
    fabric, at_host = site.fabric, {"SIM_HOST": NET.id(f"{host} mlx5_0")}
    on_host = ["--state-dir", f"{host}-state", "--key-file", "keys"]
    guarded = "guardrails: {protected: [red]}\n"
    fabric.write("base.yaml", spec(1, 2))
    fabric.run("snapshot", "-o", "live.snap", *on_host, **at_host)

    def comment(text, status=0):
        fabric.write("fabric.yaml", text)
        return fabric.run("plan", "--sim", "live.snap", "--base", "base.yaml", "--format", "markdown",
                          status=status).stdout

    same = comment(spec(1, 2))
    assert "refused" not in same and "manager" not in same
    # Only the master has learnt which fields ibsim does not keep.
    assert host == "node03" or "No changes" in same and len(same.splitlines()) <= 6
    findings = fabric.json("audit", *on_host, status=None, **at_host)["findings"]
    assert [finding["severity"] for finding in findings if "runs a" in finding["message"]] == ["info", "info"]
    refused = comment(spec(2, 1) + guarded, status=1)
    assert "red is protected" in refused and "subnet manager" not in refused and "takeover" not in refused

    # From anywhere else, nothing tells fabctl's daemon from another manager. That hides no other reason.
    fabric.run("snapshot", "-o", "live.snap", "--key-file", "keys", SIM_HOST=NET.id("node02 mlx5_0"))
    refused = comment(spec(2, 1) + guarded, status=1)
    assert refused.index("red is protected") < refused.index("another subnet manager is master")
