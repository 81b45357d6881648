"""plan --out, show and apply PLAN. tests/unit/review has what needs hosts to reboot."""
import gzip

import pytest

from support.review import Site, tenants


@pytest.fixture
def site(fabctl):
    site = Site(fabctl).apply()
    site.edit(tenants(research="01-05"))
    site.run("plan", "--out", "change.plan")
    return site


def test_show_repeats_the_plan(site, fabctl):
    for form in ("text", "json", "markdown", "junit", "sarif"):
        assert fabctl.run("show", "change.plan", "--format", form).stdout == site.run("plan", "--format", form).stdout


def test_a_saved_plan_needs_no_file_and_no_answer_and_applies_once(site, fabctl):
    (fabctl.dir / "fabric.yaml").unlink()
    assert site.json("apply", "change.plan")["summary"]["sets"] == fabctl.json("show", "change.plan")["summary"]["sets"]
    assert "has been applied" in site.run("apply", "change.plan", status=1).stderr
    site.edit(tenants(research="01-05"))
    assert site.pending() == 0


def test_a_cold_fabric_comes_up_from_a_saved_plan(fabctl):
    cold = Site(fabctl, tenants(more="qos: {classes: [{name: a, sl: 0, vl: 0}, {name: b, sl: 1, vl: 1}]}\n"))
    cold.run("plan", "--out", "up.plan")
    cold.run("apply", "up.plan")
    assert cold.pending() == 0


def test_a_newer_spec_voids_it_even_if_that_changed_no_port(site):
    site.apply(tenants(more="subnet: {manager: {priority: 3}}\n"))
    assert "newer spec" in site.run("apply", "change.plan", status=1).stderr
    assert site.pending() == 0


def test_it_holds_no_key(fabctl):
    key = 0x5ec2e7a55ec2e7a5
    fabctl.write("keys", f"m_key = {key:#x}\n").chmod(0o600)
    cold = Site(fabctl)
    assert "M_Key" in cold.run("plan", "--key-file", "keys", "--out", "up.plan").stdout
    stored = gzip.decompress((fabctl.dir / "up.plan").read_bytes())
    assert all(form not in stored for form in (key.to_bytes(8, "big"), key.to_bytes(8, "little"), b"%x" % key))
    assert "stale" in cold.run("apply", "up.plan", status=1).stderr
    cold.run("apply", "up.plan", "--key-file", "keys")


def test_a_bad_plan_file_changes_nothing(site, fabctl):
    stored = (fabctl.dir / "change.plan").read_bytes()
    plain = gzip.decompress(stored)
    for spoilt, complaint in [
        (stored[:-20], "damaged"),
        (gzip.compress(plain[:-1]), "damaged"),
        (gzip.compress(plain.replace(b"gpu[01-05]", b"gpu[01-09]")), "damaged"),
        (gzip.compress(plain.replace(b'"fabctl_plan":1', b'"fabctl_plan":2')), "later release"),
        (b"version: 1\n", "named with -f"),
        (b"", "not a saved plan"),
    ]:
        assert complaint in site.run("apply", fabctl.write("bad.plan", spoilt), status=1).stderr
    assert site.pending() > 0


def test_it_is_not_mixed_with_a_file_or_written_over_one(site, fabctl):
    assert "leave out -f" in site.run("apply", "change.plan", "-f", "fabric.yaml", status=1).stderr
    assert "one of the inputs" in site.run("plan", "--out", "./fabric.yaml", status=1).stderr
    fabctl.run("validate")
