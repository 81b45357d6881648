"""What validate, plan and apply show, ask and refuse."""
import os
import pty
import subprocess

import pytest

from support.fabrics import fat_tree
from support.review import Site, tenants
from support.runner import FABCTL


@pytest.fixture
def site(fabctl):
    return Site(fabctl).apply(None, "--state-dir", "state")


def test_validate_reports_every_error_with_its_place(fabctl):
    fabctl.write("fabric.yaml", "version: 1\nsubnet: {lmc: 9}\npartitons: []\n")
    done = fabctl.run("validate", status=1)
    assert "fabric.yaml:2:15" in done.stderr and "`partitions`" in done.stderr and not done.stdout
    assert [finding["line"] for finding in fabctl.json("validate", "fabric.yaml", status=1)["findings"]] == [2, 3]


def test_cold_plan_is_folded_unless_verbose(fabctl):
    cold = Site(fabctl)
    text = cold.run("plan", "--detailed-exitcode", status=2).stdout
    assert "+ gpu[01-04] mlx5_0 join research (full)" in text and "engine" in text and "\033" not in text
    assert "disruptive" not in text and len(text.splitlines()) < 40
    assert "+ gpu03 mlx5_0 joins research (full)" in cold.run("plan", "-v").stdout


def test_apply_sends_what_plan_counted_and_then_nothing(fabctl):
    cold = Site(fabctl)
    planned = cold.json("plan")
    applied = cold.json("apply", "--auto-approve")
    assert applied["format_version"] == 1 and applied["summary"]["sets"] == planned["summary"]["sets"] > 0
    assert applied["changes"] == planned["changes"]
    assert cold.json("apply")["summary"]["sets"] == 0
    assert "No changes" in cold.run("plan", "--detailed-exitcode").stdout


def test_moving_a_host_shows_who_gains_and_loses(site):
    site.edit(tenants("01-03", "04,17-20"))
    text = site.run("plan").stdout
    assert "- gpu04 mlx5_0 leaves research" in text and "+ gpu04 mlx5_0 joins production (full)" in text
    assert "will no longer be able to talk to" in text
    impact = site.json("plan")["impact"]
    assert (impact["pairs_lost"], impact["pairs_gained"]) == (3, 4)


@pytest.mark.parametrize("base", [("--state-dir", "state"), ("--base", "before.yaml")])
def test_the_files_change_is_shown_apart_from_drift(site, fabctl, base):
    fabctl.write("before.yaml", tenants())
    site.apply(tenants(research="01-04,09"))
    site.edit(tenants(production="17-21"))
    origins = {change["subject"]: change["origin"] for change in site.json("plan", *base)["changes"]}
    assert origins == {"gpu09 mlx5_0": "drift", "gpu21 mlx5_0": "file"}
    change, drift = site.run("plan", *base).stdout.split("Impact")[0].split("Drift that apply would undo")
    assert "gpu21" in change and "gpu09" in drift and "gpu09" not in change


def test_a_missing_base_is_an_error_and_a_broken_one_a_warning(site, fabctl):
    assert "--base nowhere.yaml" in site.run("plan", "--base", "nowhere.yaml", status=1).stderr
    assert "does not load" in site.run("plan", "--base", fabctl.write("broken.yaml", "version: x\n")).stdout


@pytest.mark.parametrize("change, guardrail, shown", [
    ({"more": "subnet: {mtu: 1024}\n"}, "guardrails: {max_disrupted_ports: 4}\n", "[disruptive]"),
    ({"research": "01-02"}, "guardrails: {protected: [research]}\n", "research is protected"),
])
def test_disruption_needs_permission(site, change, guardrail, shown):
    site.edit(tenants(**change) + guardrail)
    assert shown in site.run("plan", status=1).stdout
    assert "--allow-disruption" in site.run("apply", "--auto-approve", status=1).stderr
    assert site.json("plan", "--allow-disruption")["summary"]["sets"] > 0
    assert site.apply(None, "--allow-disruption").pending() == 0


def test_no_option_passes_a_rule_on_who_may_talk(site, fabctl):
    rule = 'guardrails: {never: [{from: "gpu01 mlx5_0", to: "gpu17 mlx5_0", reason: rivals}]}\n'
    site.edit(tenants(research="01-04,17", more=rule))
    assert "rivals" in fabctl.run("validate", status=1).stderr
    site.run("plan", "--allow-disruption", "--out", "p.plan", status=1)
    assert not (fabctl.dir / "p.plan").exists()
    assert "rivals" in site.run("apply", "--auto-approve", "--allow-disruption", status=1).stderr


@pytest.mark.parametrize("answer, complaint", [("", "--auto-approve"), ("no\n", "not approved"), ("y", "not approved")])
def test_apply_changes_nothing_without_a_yes(site, answer, complaint):
    site.edit(tenants(research="01-05"))
    assert complaint in site.run("apply", stdin=answer, status=1).stderr
    assert site.pending() > 0


def read_to_end(terminal):
    shown = b""
    try:
        while chunk := os.read(terminal, 4096):
            shown += chunk
    except OSError:  # how a terminal says that its other side has closed
        pass
    return shown.decode()


def test_on_a_terminal_apply_asks_in_colour_and_shows_progress(site, fabctl):
    site.edit(tenants(research="01-05"))
    ours, theirs = pty.openpty()
    process = subprocess.Popen([FABCTL, "apply", "--sim", "live.snap", "--sim-save", "live.snap"], cwd=fabctl.dir,
                               env={**fabctl.env, "TERM": "xterm", "NO_COLOR": ""},
                               stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    os.write(ours, b"yes\n")
    shown = read_to_end(ours)
    os.close(ours)
    assert process.wait() == 0, shown
    assert "\033[32m+\033[0m gpu05 mlx5_0 joins research (full)" in shown
    assert " Sets: " in shown and "Apply complete" in shown
    assert site.pending() == 0


def test_what_if_compares_the_routes(site):
    routes = site.runner.json("plan", "--sim", "live.snap", "--without", "spine2")["routes"]
    assert routes["before"]["unreachable_pairs"] > 0 and routes["after"]["sound"]
    assert "cannot be applied" in site.run("plan", "--without", "spine2", "--out", "p.plan", status=1).stderr


def test_manual_rebalance_shows_what_it_would_gain(fabctl):
    manual = "routing: {rebalance: manual}\n"
    site = Site(fabctl, tenants(more="  exceptions: [{node: spine2, state: drained}]\n" + manual)).apply()
    site.apply(tenants(more=manual))
    routes = site.json("plan")["routes"]
    assert routes["rebalanced"]["busiest_link_load"] < routes["after"]["busiest_link_load"]
    assert "with --rebalance" in site.run("plan").stdout
    after = site.apply(None, "--rebalance").json("plan")["routes"]["before"]
    assert after["busiest_link_load"] == routes["rebalanced"]["busiest_link_load"]
    assert "would gain nothing" in site.run("plan", "-v").stdout


def test_one_apply_enables_a_port_and_brings_up_what_is_behind_it(site):
    site.apply(tenants(more='  exceptions: [{port: "leaf1:3", state: disabled}]\n'))
    assert site.json("plan")["fabric"]["hosts"] == 32
    plan = site.apply(tenants()).json("plan")
    assert plan["fabric"]["hosts"] == 33 and plan["summary"]["sets"] == 0


def test_two_hosts_back_to_back_both_come_up(fabctl):
    fabctl.write("fabric.yaml", "version: 1\ntopology: {hosts: [a, b], links: [{from: a, to: b}]}\n")
    shown = fabctl.run("plan", "--sim", "declared").stdout
    assert "a, b become Active" in shown and "Routes" not in shown


def test_a_refused_apply_says_why_in_json(fabctl):
    site = Site(fabctl).apply()
    site.edit(tenants(research="01-03", more="guardrails: {protected: [research]}\n"))
    report = site.json("apply", "--auto-approve", status=1)
    assert report["summary"]["sets"] == 0 and "research is protected" in report["refusal"]


@pytest.mark.parametrize("topology", [
    "exceptions: [{{node: '{node:016x}', state: disabled}}]",
    "exceptions: [{{node: '{port:#x}', state: disabled}}]",
    "hosts: [{{name: broken, guid: {port:#x}}}], exceptions: [{{node: broken, state: disabled}}]",
    "hosts: [{{name: broken, description: node07 mlx5_0}}], exceptions: [{{port: 'broken:1', state: disabled}}]",
])
def test_a_disabled_host_stays_off_however_the_file_names_it(fabctl, topology):
    fabric = fat_tree()
    live = ("--sim", "live.snap", "--sim-save", "live.snap")
    fabctl.write("live.snap", fabric.text())
    for exceptions in "", "exceptions: [{node: node07 mlx5_0, state: disabled}]":
        fabctl.write("fabric.yaml", f"version: 1\ntopology: {{{exceptions}}}\n")
        fabctl.run("apply", "--auto-approve", *live)
    topology = topology.format(node=fabric.guids["node07 mlx5_0"], port=fabric.port_guid("node07 mlx5_0"))
    fabctl.write("fabric.yaml", f"version: 1\ntopology: {{{topology}}}\n")
    assert fabctl.json("plan", *live)["summary"]["sets"] == 0
    fabctl.write("fabric.yaml", "version: 1\n")
    assert "leaf02:3 is enabled again" in fabctl.run("plan", *live).stdout


@pytest.mark.parametrize("command", ["plan -f site.conf --sim-save site.conf", "snapshot -o fabric.yaml"])
def test_no_output_replaces_a_spec(fabctl, command):
    fabctl.write("fabric.net", fat_tree(1, 1, 2).text())
    spec = fabctl.write(command.split()[-1], "version: 1\n")
    assert "is one of the inputs" in fabctl.run(*command.split(), "--sim", "fabric.net", status=1).stderr
    assert spec.read_text() == "version: 1\n"


def test_a_simulation_leaves_a_standbys_state_alone(site, fabctl):
    for name in ("simulated", "memory"):
        (fabctl.dir / "state" / name).unlink()
    stored = (fabctl.dir / "state/spec.json").read_text()
    site.edit(tenants(research="01-05"))
    assert "belongs to a real fabric" in site.run("apply", "--auto-approve", "--state-dir", "state").stderr
    assert (fabctl.dir / "state/spec.json").read_text() == stored


def test_the_state_directory_is_named_alike_by_option_and_by_environment(site):
    ends = ("trace", "gpu01 mlx5_0", "gpu02 mlx5_0")
    assert "in research" in site.json(*ends, FABCTL_STATE_DIR="state")["file"]
    assert "--state-dir is empty" in site.run(*ends, "--state-dir", "", status=1).stderr


def test_the_daemon_does_not_save_a_simulation_over_its_file(site, fabctl):
    refusal = fabctl.run("run", "-f", "fabric.yaml", "--sim", "live.snap", "--sim-save", "fabric.yaml", status=1)
    assert "one of the inputs" in refusal.stderr
