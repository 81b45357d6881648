"""The commands that only read, through libibumad, beside a running OpenSM; and an apply that is disturbed."""
import os
import re
import subprocess

import pytest

from support.daemons import start_daemons
from support.fabrics import fat_tree
from support.review import errors
from support.runner import FABCTL, wait_until

TENANT = 'version: 1\npartitions: [{{name: red, pkey: 0x10, full: ["node[{}] mlx5_0"]}}]\n'

daemons = pytest.fixture(start_daemons)


def test_readers_leave_opensm_and_its_fabric_alone(ibsim):
    topology = fat_tree()
    fabric = ibsim(topology.text())
    fabric.start_opensm("--sweep", 0)
    reader = {**fabric.counting(), "SIM_HOST": topology.id("node07 mlx5_0")}
    logged = fabric.log("opensm.log")

    fabric.write("fabric.yaml", fabric.run("capture", **reader).stdout)
    audit = fabric.json("audit", **reader)
    assert audit["routes"]["before"]["sound"]
    assert ("manager", "node01 mlx5_0") in [(finding["kind"], finding["subject"]) for finding in audit["findings"]]
    assert "another subnet manager" in fabric.json("plan", **reader)["refusal"]
    fabric.run("snapshot", "-o", "fabric.snap", **reader)
    assert "another subnet manager" in fabric.run("apply", "--auto-approve", status=1, **reader).stderr
    assert fabric.take_sets() == [] and fabric.log("opensm.log") == logged
    assert fabric.json("audit", "--sim", "fabric.snap")["findings"] == audit["findings"]


def test_a_silent_switch_is_one_finding(ibsim):
    topology = fat_tree()
    fabric = ibsim(topology.text())
    fabric.write("fabric.yaml", "version: 1\n")
    fabric.run("apply", "--auto-approve")
    fabric.write("fabric.yaml", fabric.run("capture").stdout)
    fabric.console(f'Error "{topology.id("leaf03")}" 100')
    assert [kind for kind, _ in errors(fabric.json("audit", status=2))] == ["node-unresponsive"]


@pytest.mark.parametrize("host, status", [("node09 mlx5_0", 0), ("node03 mlx5_0", 1)])
def test_an_answer_covers_only_the_plan_that_was_shown(ibsim, host, status):
    topology = fat_tree()
    fabric = ibsim(topology.text())
    fabric.write("fabric.yaml", TENANT.format("01-02"))
    fabric.run("apply", "--auto-approve")
    fabric.write("fabric.yaml", TENANT.format("01-03"))
    ours, theirs = os.openpty()
    with subprocess.Popen([FABCTL, "apply"], cwd=fabric.dir, env=fabric.env, text=True, stdin=theirs,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as apply:
        assert any(line.startswith("Plan:") for line in apply.stdout)
        fabric.console(f'Unlink "{topology.id(host)}"')
        os.write(ours, b"yes\n")
        complaint = apply.communicate()[1]
    os.close(ours)
    os.close(theirs)
    assert apply.returncode == status and ("stale" in complaint) == bool(status), complaint


def test_a_plan_made_on_a_snapshot_applies_after_a_bystander_reboots(ibsim):
    topology = fat_tree()
    fabric = ibsim(topology.text())
    fabric.write("fabric.yaml", TENANT.format("01-02,09"))
    fabric.run("plan", "--out", "up.plan")
    fabric.run("apply", "up.plan")
    fabric.run("snapshot", "-o", "fabric.snap")
    fabric.write("fabric.yaml", TENANT.format("01-03,09"))
    fabric.run("plan", "--sim", "fabric.snap", "--out", "change.plan", FABCTL_STATE_DIR="")
    for command in ("Clear", "ReLink"):
        fabric.console(f'{command} "{topology.id("node09 mlx5_0")}"')
    changed = {change["subject"] for change in fabric.json("apply", "change.plan")["changes"]}
    assert changed == {"node03 mlx5_0", "node09 mlx5_0"}
    fabric.run("plan", "--detailed-exitcode")


def test_saved_plans_go_through_a_running_daemon(ibsim):
    fabric = ibsim(fat_tree().text())
    fabric.write("fabric.yaml", TENANT.format("01-02"))
    fabric.start(FABCTL, "run", "-f", "fabric.yaml")
    wait_until(lambda: fabric.run("audit", status=None).returncode == 0, "the daemon")
    for name, members in (("first", "01-03"), ("second", "01-02,04")):
        fabric.write(f"{name}.yaml", TENANT.format(members))
        plan = fabric.json("plan", "-f", f"{name}.yaml", "--out", f"{name}.plan")
        assert plan["refusal"] is None and [change["origin"] for change in plan["changes"]] == ["file"]
    assert fabric.json("apply", "first.plan", **fabric.counting())["summary"]["sets"] > 0
    assert fabric.take_sets() == []
    assert "newer spec" in fabric.run("apply", "second.plan", status=1).stderr
    fabric.run("audit", "-f", "first.yaml")
    fabric.write("third.yaml", TENANT.format("01-03") + "subnet: {manager: {priority: 3}}\n")
    assert "subnet.manager.priority: 1 -> 3" in fabric.run("apply", "-f", "third.yaml", stdin="yes\n").stdout
    fabric.run("plan", "-f", "third.yaml", "--detailed-exitcode")


def test_an_interrupted_apply_says_so_and_the_next_finishes(ibsim):
    fabric = ibsim(fat_tree().text())
    fabric.write("fabric.yaml", "version: 1\n")
    apply = fabric.start(FABCTL, "apply", "--auto-approve", log="apply.log", INTERRUPT_FIRST_SET="1",
                         **fabric.counting())
    assert apply.wait() == 1
    assert re.search(r"Apply incomplete: \d+ Sets? sent.*interrupted", fabric.log("apply.log"), flags=re.DOTALL)
    fabric.run("apply", "--auto-approve")
    fabric.run("plan", "--detailed-exitcode")


def test_what_a_simulation_left_in_the_state_directory_never_reaches_the_fabric(ibsim, daemons):
    fabric = ibsim(fat_tree().text())
    fabric.write("trial.yaml", TENANT.format("01-04"))
    trial = daemons(fabric, "shared", "-f", "trial.yaml", "--sim", "fabric.net", LD_PRELOAD="")
    trial.wait(sync="in-sync")
    trial.run("drain", "leaf02:5", "--disable", "--reason", "a rehearsal")
    trial.stop()

    fabric.write("fabric.yaml", "version: 1\n")
    assert "disabled" not in fabric.run("plan", "-v", "--state-dir", trial.state).stdout
    assert "last applied" not in fabric.run("doctor", "--state-dir", trial.state, status=None).stderr
    status = daemons(fabric, "shared").wait(sync="in-sync")
    assert status["holds"] == [] and status["spec"]["digest"] == fabric.json("validate")["digest"]


def test_health_says_that_a_what_if_has_no_counters(ibsim):
    fabric = ibsim(fat_tree().text())
    fabric.run("apply", "-f", fabric.write("fabric.yaml", "version: 1\n"), "--auto-approve")
    assert "--without holds no counters" in fabric.run("health", "--without", "spine01", status=None).stderr
