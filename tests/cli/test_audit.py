"""audit and snapshot. tests/unit/review plants each kind of drift in random fabrics."""
import pytest

from support.fabrics import fat_tree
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


def test_a_dump_is_audited_for_its_cabling_alone(fabctl):
    fabric = fat_tree()
    fabctl.write("dump.ibnd", fabric.text())
    captured = fabctl.run("capture", "--sim", "dump.ibnd").stdout
    assert "a dump holds no P_Keys" in captured and "\npartitions:" not in captured
    fabctl.write("fabric.yaml", captured + "partitions: [{name: red, pkey: 1, full: [hosts]}]\n")
    report = fabctl.json("audit", "--sim", "dump.ibnd")
    assert [(finding["kind"], finding["severity"]) for finding in report["findings"]] == [("state", "warning")]
    assert report["changes"] == [] and "No drift in the cabling" in fabctl.run("audit", "--sim", "dump.ibnd").stdout
    assert "no partition errors" not in fabctl.run("audit", "--sim", "dump.ibnd", "--format", "junit").stdout
    fabric.cable("leaf01", "spine01")
    fabctl.write("dump.ibnd", fabric.text())
    assert [kind for kind, _ in errors(fabctl.json("audit", "--sim", "dump.ibnd", status=2))] == ["link-unexpected"]


def test_subjects_that_do_not_fold_are_cut_short(fabctl):
    fabric = fat_tree(1, 0, 1)
    for letter in "abcdefghijklmnopqrstuvwxyz":
        fabric.cable("leaf01", fabric.host(f"{letter * 30} mlx5_0"))
    fabctl.write("cold.net", fabric.text())
    fabctl.write("fabric.yaml", "version: 1\npartitions: [{name: red, pkey: 1, full: [hosts]}]\n")
    fabctl.run("snapshot", "--sim", "cold.net", "-o", "cold.snap")
    subjects = [subject for _, subject in errors(fabctl.json("audit", "--sim", "cold.snap", status=2))]
    assert subjects and all(len(subject) < 110 and subject.endswith(" more") for subject in subjects)


def test_hosts_that_are_missing_alike_share_a_line(site):
    site.edit(tenants().replace('"mgmt", ', '"mgmt", "spare[1-9]", '))
    assert "node-missing  spare[1-9]: is missing" in site.run("audit", status=2).stdout


def test_a_large_snapshot_samples_the_maps_unless_the_file_manages_them(fabctl):
    topology = ("version: 1\ntopology:\n  switches: ['leaf[1-2]', 'spine[1-2]']\n  hosts: [mgmt]\n  links:\n"
                "    - {from: 'leaf1:201', to: mgmt}\n"
                "    - {from: 'leaf[1-2]:[1-200]', to: 'spine[1-2]:[1-200]', pattern: mesh}\n")
    fabctl.write("fabric.yaml", topology + "qos: {classes: [{name: a, sl: 3, vl: 1}]}\n")
    fabctl.run("apply", "--auto-approve", "--sim", "declared", "--sim-save", "live.snap")
    fabctl.run("snapshot", "--sim", "live.snap", "-o", "sampled.snap")
    assert [finding["subject"] for finding in fabctl.json("audit", "--sim", "sampled.snap")["findings"]] == \
        ["sampled.snap"]
    fabctl.run("snapshot", "-f", "fabric.yaml", "--sim", "live.snap", "-o", "whole.snap")
    assert fabctl.json("audit", "--sim", "whole.snap")["findings"] == []
