"""`fabctl run --git`, on real repositories."""
import os
import signal
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import pytest

from support.daemons import messages, start_daemons
from support.fabrics import fat_tree
from support.repositories import Repository, has_taken
from support.runner import wait_until
from support.tenants import is_on_the_fabric, tenants

daemons = pytest.fixture(start_daemons)
PROTECTED = "guardrails: {protected: [red]}\n"
SECRET = "s3cr3t"


@pytest.fixture
def repository(fabctl):
    fabctl.write("net", fat_tree().text())
    repository = Repository(fabctl.dir / "repository")
    repository.publish(tenants())
    return repository


@pytest.fixture
def start(fabctl, daemons, repository):
    def start_daemon(*options, url=repository.url, **env):
        daemon = daemons(fabctl, "one", "--git", url, "--git-interval", "1s", "--sim", "net", "--listen", 0, *options,
                         **env)
        daemon.wait(lambda status: status["git"]["tip"] or status["git"]["problem"], role="master")
        return daemon
    return start_daemon


def takes(daemon, commit):
    daemon.process.send_signal(signal.SIGHUP)
    return daemon.wait(has_taken(commit), sync="in-sync")


def leaves(daemon, commit, problem):
    """The tip is not taken, and the status and the metrics say why. Returns the reason."""
    revisions = daemon.history("id")
    daemon.process.send_signal(signal.SIGHUP)
    status = daemon.wait(lambda status: (status["git"]["tip"], status["git"]["problem"]) == (commit, problem))
    assert status["git"]["reason"] in messages(status) and daemon.history("id") == revisions
    assert [name for name, value in daemon.metrics().items() if value and name.startswith("fabctl_git_problem")] == \
        [f'fabctl_git_problem{{reason="{problem}"}}']
    return status["git"]["reason"]


def helper(fabctl, script):
    """The environment in which git runs this script for a URL that starts with mock://."""
    fabctl.write("bin/git-remote-mock", f"#!/bin/sh\n{script}\n").chmod(0o755)
    return {"PATH": f"{fabctl.dir}/bin{os.pathsep}{fabctl.env['PATH']}"}


def test_a_commit_becomes_a_revision_with_its_author_and_subject(repository, start):
    daemon = start()
    commit = repository.publish(tenants("1-3"), "Grow red \x1b[2J\n\nAt length.")
    status = daemon.wait(has_taken(commit), sync="in-sync")
    assert is_on_the_fabric(daemon, tenants("1-3"))
    revision = status["revision"]
    assert (revision["revision"], revision["source"], revision["author"]) == (2, "commit", "Ada <ada@example.org>")
    assert revision["summary"].startswith(f"{commit[:12]} Grow red") and "\x1b" not in revision["summary"]
    assert f"at commit {commit[:12]}" in daemon.run("status").stdout
    assert daemon.metrics()["fabctl_git_last_fetch_timestamp_seconds"] > 0
    daemon.stop()
    assert daemon.events("git") == []


def test_a_daemon_that_followed_a_file_goes_on_from_it(fabctl, daemons, repository, start):
    before = daemons(fabctl, "one", "-f", fabctl.write("fabric.yaml", tenants("1-3")), "--sim", "net")
    before.wait(role="master", sync="in-sync")
    before.stop()
    daemon = start("--allowed-signers", repository.signers)
    daemon.wait(has_taken(repository.push()), sync="in-sync")
    assert daemon.history("source") == ["reload", "commit"] and is_on_the_fabric(daemon, tenants())


def test_it_follows_the_branch_and_the_file_that_it_is_given(repository, start):
    repository.write("east/tenants/all.yaml", tenants("3-4").removeprefix("version: 1\n"))
    repository.commit("version: 1\ninclude: ['tenants/*.yaml']\n", file="east/fabric.yaml")
    repository.push("live")
    daemon = start("-f", "/etc/fabctl/fabric.yaml", "--branch", "live", "-f", "east/fabric.yaml")
    assert is_on_the_fabric(daemon, tenants("3-4"))
    repository.git("mv", "east/tenants/all.yaml", "east/tenants/both.yaml")
    repository.commit(tenants("1").removeprefix("version: 1\n"), file="east/tenants/both.yaml")
    takes(daemon, repository.push("live"))
    assert is_on_the_fabric(daemon, tenants("1"))


@pytest.mark.parametrize("signer", [None, "eve"])
def test_every_new_commit_must_be_signed(repository, start, signer):
    daemon = start("--allowed-signers", repository.signers)
    takes(daemon, repository.publish(tenants("1-3")))
    unsigned = repository.publish(tenants("1-4"), signer=signer)
    assert f"commit {unsigned[:12]} is not signed" in leaves(daemon, unsigned, "unsigned")
    assert "is not signed" in daemon.run("reload", "--accept-tip", status=1).stderr
    signed = repository.publish(tenants("2-4"))
    assert f"commit {unsigned[:12]} is not signed" in leaves(daemon, signed, "unsigned")
    assert is_on_the_fabric(daemon, tenants("1-3"))
    if signer:
        repository.allow("ada", signer)
    else:
        daemon.run("reload", "--accept-tip")
    daemon.wait(has_taken(signed), sync="in-sync")
    assert is_on_the_fabric(daemon, tenants("2-4"))


@pytest.mark.parametrize("side, merge", [("ada", "ada"), (None, "ada"), ("ada", None)])
def test_a_merge_and_all_that_it_brings_must_be_signed(repository, start, side, merge):
    daemon = start("--allowed-signers", repository.signers)
    repository.git("switch", "-qc", "side")
    repository.commit(tenants("1-3"), signer=side)
    repository.git("switch", "-q", "main")
    takes(daemon, repository.publish("Notes", file="README"))
    repository.git("merge", "-q", "--no-ff", "-m", "Merge", "side", signer=merge)
    if side and merge:
        takes(daemon, repository.push())
    else:
        leaves(daemon, repository.push(), "unsigned")
    assert is_on_the_fabric(daemon, tenants("1-3" if side and merge else "1-2"))


def test_a_rewritten_branch_is_left_even_after_a_restart_until_an_operator_accepts_it(repository, start):
    first = repository.push()
    daemon = start()
    takes(daemon, repository.publish(tenants("1-3")))
    repository.git("reset", "-q", "--hard", first)
    assert "rewritten" in leaves(daemon, repository.push(), "rewritten")
    other = repository.publish(tenants("1-4"))
    daemon.stop()
    daemon = start()
    assert "fabctl reload --accept-tip" in leaves(daemon, other, "rewritten")
    assert "rewritten" in daemon.run("reload", status=1).stderr and is_on_the_fabric(daemon, tenants("1-3"))
    daemon.run("reload", "--accept-tip")
    daemon.wait(has_taken(other), sync="in-sync")
    assert is_on_the_fabric(daemon, tenants("1-4"))


def test_a_commit_that_does_not_load_is_told_of_once_and_the_next_mends_it(repository, start):
    daemon = start()
    assert "fabric.yaml:5:1" in leaves(daemon, repository.publish(tenants("1-3", "typo: 1\n")), "invalid")
    assert "the last good revision stays in force" in daemon.run("reload", status=1).stderr
    assert len(daemon.events("refused")) == 1 and is_on_the_fabric(daemon, tenants())
    repository.git("rm", "-q", "fabric.yaml")
    assert "fabric.yaml" in leaves(daemon, repository.publish(), "invalid")
    takes(daemon, repository.publish(tenants("1-3")))


def test_an_outage_leaves_the_revision_in_force_even_across_a_restart(repository, start):
    commit = repository.push()
    daemon = start()
    away = repository.url.rename(repository.home / "away")
    assert "cannot be fetched" in leaves(daemon, commit, "unreachable")
    daemon.stop()
    daemon = start()
    daemon.wait(lambda status: status["git"]["problem"] == "unreachable", sync="in-sync")
    assert is_on_the_fabric(daemon, tenants())
    away.rename(repository.url)
    takes(daemon, repository.publish(tenants("1-3")))
    assert daemon.events("refused") == []


def test_a_fetch_that_hangs_holds_nothing_up_and_ends_with_the_daemon(fabctl, daemons, start):
    def is_fetching():
        return (fabctl.dir / "fetching").exists() and (fabctl.dir / "fetching").read_text().strip()

    def stop(daemon):
        child = wait_until(is_fetching, "the fetch")
        daemon.process.terminate()
        daemon.process.wait(60)
        wait_until(lambda: not Path(f"/proc/{child}/cwd").exists(), "the fetch to end")
        (fabctl.dir / "fetching").unlink()
        return daemon.process.returncode

    hanging = helper(fabctl, f"echo $$ >{fabctl.dir}/fetching; exec sleep 600")
    first = daemons(fabctl, "one", "--git", "mock://fabric", "--sim", "net", **hanging)
    assert stop(first) == 1 and "was stopped" in first.log_file.read_text()
    start().stop()
    daemon = daemons(fabctl, "one", "--git", "mock://fabric", "--sim", "net", **hanging)
    wait_until(is_fetching, "the fetch")
    daemon.wait(role="master", sync="in-sync")
    with ThreadPoolExecutor(3) as pool:
        reloads = [pool.submit(daemon.run, "reload", status=1) for _ in range(3)]
        assert "earlier reloads still wait" in next(as_completed(reloads)).result().stderr
        daemon.run("drain", "leaf02:5", "--reason", "bad cable")
        assert stop(daemon) == 0


def test_no_file_outside_the_repository_is_read(fabctl, repository, start):
    outside = fabctl.write(f"outside/{SECRET}.yaml", tenants("1-4").removeprefix("version: 1\n"))
    (repository.dir / "file.yaml").symlink_to(outside)
    (repository.dir / "directory").symlink_to(outside.parent)
    daemon = start()
    for path in outside, f"../../../outside/{outside.name}", "file.yaml", "f*e.yaml", "../../../outside/*", \
            "directory/*.yaml", "d*/*.yaml":
        reason = leaves(daemon, repository.publish(f"version: 1\ninclude: ['{path}']\n"), "invalid")
        assert "leads out of the repository" in reason and (SECRET in str(path) or SECRET not in reason)
    assert "key_file" in leaves(daemon, repository.publish(tenants("1", "subnet: {manager: {key_file: k}}")), "invalid")
    (repository.dir / "fabric.yaml").unlink()
    (repository.dir / "fabric.yaml").symlink_to(fabctl.write("outside/whole", tenants("1-4")))
    assert "leads out of the repository" in leaves(daemon, repository.publish(), "invalid")


def test_nothing_in_the_repository_is_executed(fabctl, repository, start):
    script = fabctl.write("hooks/reference-transaction", f"#!/bin/sh\ntouch {fabctl.dir}/ran\ncat\n")
    script.chmod(0o755)
    settings = f"[filter \"x\"]\nsmudge = {script}\n[core]\nhooksPath = {script.parent}\n"
    for name in ".gitconfig", "config":
        repository.write(name, settings)
    for name in "hooks/post-checkout", "hooks/post-index-change":
        repository.write(name, script.read_text()).chmod(0o755)
    repository.write(".gitattributes", "* filter=x\n")
    daemon = start(GIT_CONFIG_GLOBAL=str(fabctl.write("gitconfig", settings)),
                   GIT_CONFIG_PARAMETERS=f"'filter.x.smudge={script}'")
    takes(daemon, repository.publish(tenants("1-3")))
    assert not (fabctl.dir / "ran").exists()


def test_disruption_needs_its_line_in_a_new_commit(repository, start):
    allowed = "Shrink red\n\nAllow-Disruption: yes"
    daemon = start()
    takes(daemon, repository.publish(tenants("1-4", PROTECTED), allowed))
    reason = leaves(daemon, repository.publish(tenants("1-3", PROTECTED), "No Allow-Disruption: yes here"), "refused")
    assert "protected" in reason and "`Allow-Disruption: yes`" in reason
    assert len(daemon.events("refused")) == 1 and is_on_the_fabric(daemon, tenants("1-4"))
    repository.commit(message=allowed)
    takes(daemon, repository.publish("Notes", file="README"))
    assert is_on_the_fabric(daemon, tenants("1-3"))


def test_a_rollback_holds_until_a_commit_changes_the_fabrics_files(repository, start):
    daemon = start()
    takes(daemon, repository.publish(tenants("1-3")))
    daemon.run("rollback", "--auto-approve")
    daemon.run("reload")
    takes(daemon, repository.publish("Notes", file="README"))
    daemon.stop()
    daemon = start()
    status = takes(daemon, repository.publish("More notes", file="README"))
    assert "the spec in force is not that of" in messages(status) and is_on_the_fabric(daemon, tenants())
    assert takes(daemon, repository.publish(tenants("1-4")))["findings"] == []
    assert is_on_the_fabric(daemon, tenants("1-4"))


def test_a_commit_waits_for_a_change_to_be_confirmed(fabctl, repository, start):
    daemon = start()
    daemon.run("apply", "-f", fabctl.write("new.yaml", tenants("1-3")), "--auto-approve", "--confirm-within", "1h")
    commit = repository.publish(tenants("1-4"))
    assert "fabctl confirm" in leaves(daemon, commit, "waiting")
    assert daemon.metrics()["fabctl_confirm_deadline_timestamp_seconds"] > 0
    daemon.run("confirm")
    daemon.wait(has_taken(commit), sync="in-sync")
    assert is_on_the_fabric(daemon, tenants("1-4"))


@pytest.mark.parametrize("credentials", [f"ada:{SECRET}", SECRET, f"ada:a@{SECRET}", f"ada:a/{SECRET}",
                                         f"{SECRET}:x-oauth-basic"])
def test_credentials_in_the_url_show_nowhere(fabctl, start, credentials):
    url = f"mock://{credentials}@host/fabric.git"
    telltale = helper(fabctl, 'echo "fatal: no access to \'$2\', nor as \'${2%@*}@host\'" >&2; exit 1')
    shown = fabctl.run("run", "--git", url, "--sim", "net", status=1, **telltale).stderr
    assert "mock://host/fabric.git cannot be fetched" in shown and "no access" in shown
    start().stop()
    daemon = start(url=url, **telltale)
    shown += daemon.run("reload", status=1).stderr + str(daemon.status()) + daemon.log_file.read_text()
    shown += "".join(file.read_text(errors="replace") for file in daemon.state.rglob("*") if file.is_file())
    assert SECRET not in shown


def test_a_first_start_needs_a_good_signed_commit(fabctl, repository):
    def fails(*options):
        return fabctl.run("run", "--sim", "net", *options, status=1).stderr

    git = "--git", repository.url
    assert "add --git URL" in fails("--branch", "main")
    assert "is empty" in fails("--git", "")
    assert "within the repository" in fails(*git, "-f", "/etc/fabctl/fabric.yaml")
    assert "--git-interval" in fails(*git, "--git-interval", "often")
    assert "--git-interval" in fails(*git, "--git-interval", "0s")
    assert "--allowed-signers nobody" in fails(*git, "--allowed-signers", "nobody")
    assert "no earlier spec to start from" in fails(*git, "--branch", "other")
    assert "does not load" in fails(*git, "-f", "other.yaml")
    repository.publish(tenants("1-3"), signer=None)
    assert "is not signed" in fails(*git, "--allowed-signers", repository.signers)
