"""audit and snapshot. tests/unit/review plants each kind of drift in random fabrics."""
import pytest

from support.review import Site, errors, tenants


@pytest.fixture
def site(fabctl):
    return Site(fabctl).apply()


def test_a_fabric_that_matches_has_no_drift(site):
    assert "No drift" in site.run("audit").stdout
    assert site.json("audit")["routes"]["before"]["sound"]


def test_a_wrong_member_is_one_finding_at_the_partitions_line(site):
    site.edit(tenants(research="01-05"))
    report = site.json("audit", status=2)
    assert errors(report) == [("partition", "gpu05 mlx5_0")]
    assert report["findings"][0]["line"] == 3 and report["summary"]["sets"] == 2


def test_many_alike_are_one_finding_unless_verbose(site):
    site.edit(tenants(research="01-32"))
    assert errors(site.json("audit", status=2)) == [("partition", "gpu[05-32] mlx5_0")]
    assert len(errors(site.json("audit", "-v", status=2))) == 28


def test_a_few_alike_share_a_line_of_text(site):
    site.edit(tenants(research="01-08"))
    assert len(errors(site.json("audit", status=2))) == 4
    assert "partition  gpu[05-08] mlx5_0: is not in research" in site.run("audit", status=2).stdout


def test_other_routes_are_no_drift(site):
    site.apply(tenants(more="  exceptions: [{node: spine2, state: drained}]\n"))
    site.edit(tenants())
    assert site.pending() > 0
    site.run("audit")


def test_a_dead_switch_is_one_finding_beside_the_routes_that_it_breaks(site):
    found = errors(site.json("audit", "--without", "spine2", status=2))
    assert [item for item in found if item[0] != "route-unreachable"] == [("node-missing", "spine2")]
    assert "route-unreachable" in dict(found)


def test_a_snapshot_gives_the_same_plan(site, fabctl):
    site.edit(tenants(research="01-05"))
    assert "33 host adapters, 4 switches" in site.run("snapshot", "-o", "copy.snap").stderr
    assert fabctl.json("plan", "--sim", "copy.snap") == site.json("plan")
    assert "-o FILE" in site.run("snapshot", status=1).stderr
