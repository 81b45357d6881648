"""Each example runs as it stands, on the topology that it declares."""
import shutil

import pytest

from support.runner import ROOT

EXAMPLES = sorted((ROOT / "examples").glob("*/fabric.yaml"))


def surprises(report):
    """An engine that separates paths by SL always says so."""
    return [finding for finding in report["findings"]
            if finding["severity"] == "warning" and "ask the SA for their SL" not in finding["message"]]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.parent.name)
def test_example_comes_up_and_then_matches(fabctl, example):
    assert fabctl.json("validate", "-f", example)["findings"] == []
    applied = fabctl.json("apply", "-f", example, "--sim", "declared", "--sim-save", "up.snap", "--auto-approve")
    assert applied["summary"]["sets"] > 0 and applied["routes"]["after"]["sound"]
    assert applied["summary"]["errors"] == 0 and not surprises(applied)
    audit = fabctl.json("audit", "-f", example, "--sim", "up.snap")
    assert audit["summary"]["sets"] == 0 and not surprises(audit)


@pytest.fixture
def tenants(fabctl):
    """A copy of the multi-tenant example. Returns the directory of the tenants' files."""
    shutil.copytree(ROOT / "examples/multi-tenant", fabctl.dir, dirs_exist_ok=True)
    return fabctl.dir / "tenants"


def test_offboarding_a_tenant_is_deleting_its_file(fabctl, tenants):
    (tenants / "globex.yaml").unlink()
    assert fabctl.json("validate")["findings"] == []


@pytest.mark.parametrize("command", [["validate"], ["export", "opensm", "partitions.conf", "--sim", "declared"]])
@pytest.mark.parametrize("old, new, message", [
    ("01-12", "01-13", "node13 mlx5_0 must not be in both `acme` (0x0101) and `globex` (0x0102)"),
    ("partitions:", "partitions:\n  - {name: wide, pkey: 5, full: hosts}", "this partition is not exclusive"),
    ("groups:", "subnet: {enforce_partitions: false}\ngroups:", "`subnet` is not allowed in this file"),
])
def test_a_tenants_file_cannot_reach_another_tenant(fabctl, tenants, command, old, new, message):
    acme = tenants / "acme.yaml"
    acme.write_text(acme.read_text().replace(old, new))
    assert message in fabctl.run(*command, "-f", "fabric.yaml", status=1).stderr


def test_a_breach_that_only_the_fabric_shows_stops_an_export(fabctl, tenants):
    (tenants / "late.yaml").write_text("partitions: [{name: late, pkey: 5, exclusive: true,"
                                       " full: ['node[24-25] mlx5_0'], full_except: ['node25 mlx5_0']}]")
    fabctl.run("validate")
    told = fabctl.run("export", "opensm", "partitions.conf", "-f", "fabric.yaml", "--sim", "declared", status=1).stderr
    assert "node24 mlx5_0 must not be in both `initech` (0x0103) and `late` (0x0005)" in told
