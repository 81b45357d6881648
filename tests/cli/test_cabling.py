"""Cabling drift, identity and guardrails, as an operator meets them."""
from datetime import datetime, timedelta, timezone

import pytest

from support.fabrics import fat_tree

FILE = """version: 1
topology:
  switches: ["leaf[01-04]", "spine[01-02]"]
  hosts: ["node[01-16] mlx5_0"]
  links:
    - {from: "leaf[01-04]:[1-4]", to: "node[01-16] mlx5_0"}
    - {from: "leaf[01-04]:[5-6]", to: "spine[01-02]:[1-4]", pattern: mesh}
"""
TENANTS = """partitions:
  - {name: red, pkey: 0x10, full: ["node[05-08] mlx5_0"]}
  - {name: blue, pkey: 0x11, full: ["node[09-12] mlx5_0"]}
"""


def cabling_findings(report):
    return [(finding["kind"], finding["subject"]) for finding in report["findings"]
            if finding["kind"].startswith(("link-", "node-"))]


def swap(fabric, a, b):
    """Exchanges the plugs in two (node, port) places."""
    far_a, far_b = fabric.links[a[0]][a[1]], fabric.links[b[0]][b[1]]
    for near, far in ((a, far_b), (b, far_a)):
        fabric.links[near[0]][near[1]], fabric.links[far[0]][far[1]] = far, near


def test_a_dead_switch_is_one_finding(fabctl):
    fabctl.write("fabric.net", fat_tree().text())
    fabctl.write("fabric.yaml", FILE)
    report = fabctl.json("plan", "--sim", "fabric.net", "--without", "leaf03")
    assert cabling_findings(report) == [("node-missing", "leaf03")]
    assert "node[09-12] mlx5_0" in report["findings"][0]["message"]


def test_swapped_hosts_are_one_finding_and_join_no_tenant(fabctl):
    fabric = fat_tree()
    swap(fabric, ("leaf02", 1), ("leaf03", 4))
    fabctl.write("fabric.net", fabric.text())
    fabctl.write("fabric.yaml", FILE + TENANTS)
    fabctl.run("apply", "--auto-approve", "--sim", "fabric.net", "--sim-save", "live.snap")
    assert cabling_findings(fabctl.json("audit", "--sim", "live.snap", status=2)) == [("link-miswired", "leaf02:1")]
    held = fabctl.run("capture", "--sim", "live.snap").stdout
    assert 'full: ["node[06-08] mlx5_0"]' in held and 'full: ["node[09-11] mlx5_0"]' in held


def test_a_miswired_host_does_not_escape_full_except(fabctl):
    fabric = fat_tree()
    swap(fabric, ("leaf02", 1), ("leaf03", 4))
    fabctl.write("fabric.net", fabric.text())
    fabctl.write("fabric.yaml", FILE + 'partitions: [{name: default, full: [all], full_except: ["node05 mlx5_0"]}]')
    fabctl.run("apply", "--auto-approve", "--sim", "fabric.net", "--sim-save", "live.snap")
    assert '"node[02-04,06-11,13-16] mlx5_0"' in fabctl.run("capture", "--sim", "live.snap").stdout
    exported = fabctl.run("export", "opensm", "--sim", "fabric.net").stdout
    assert all(f"{fabric.port_guid(f'node{n:02} mlx5_0'):#018x}=limited" in exported for n in (5, 12))


def test_an_isolated_stranger_gets_no_key(fabctl):
    fabric = fat_tree()
    fabric.cable("leaf02", fabric.host("laptop"))
    fabctl.write("fabric.net", fabric.text())
    fabctl.write("fabric.yaml", FILE + "  unexpected: isolate\npartitions: [{name: red, pkey: 0x10, full: hosts}]\n")
    fabctl.run("apply", "--auto-approve", "--sim", "fabric.net", "--sim-save", "live.snap")
    assert cabling_findings(fabctl.json("audit", "--sim", "live.snap", status=2)) == [("node-unexpected", "laptop")]
    assert 'pkey: 0x0010\n    ipoib: true\n    full: ["node[01-16] mlx5_0"]' in \
        fabctl.run("capture", "--sim", "live.snap").stdout


def test_a_breach_that_only_the_fabric_shows_stops_the_apply(fabctl):
    fabric = fat_tree()
    fabctl.write("fabric.net", fabric.text())
    rule = 'guardrails: {never: [{from: "node[05-08] mlx5_0", to: "node[09-12] mlx5_0"}]}\n'
    for member, status in (('"at:leaf02:1"', 1), (hex(fabric.port_guid("node05 mlx5_0")), 0)):
        shared = f'  - {{name: shared, pkey: 0x12, full: [{member}], limited: ["node09 mlx5_0"]}}\n'
        fabctl.write("fabric.yaml", FILE + TENANTS + shared + rule)
        fabctl.run("validate", status=status)
        refused = fabctl.run("apply", "--auto-approve", "--sim", "fabric.net", status=1)
        assert "node05 mlx5_0 must never reach node09 mlx5_0" in refused.stdout + refused.stderr


@pytest.mark.parametrize("hours", [14, -12])  # at any moment, the date in one of these is not UTC's
def test_the_declared_fabric_lacks_a_cable_until_its_exception_expires_locally(fabctl, hours):
    zone = timezone(timedelta(hours=hours))
    today = datetime.now(zone).date()
    for until, links in ((today, 23), (today - timedelta(days=1), 24)):
        fabctl.write("fabric.yaml", FILE + f'  exceptions: [{{port: "leaf01:5", state: absent, until: {until}}}]\n')
        report = fabctl.json("audit", "--sim", "declared", TZ=f"LOC{-hours:+d}")
        assert report["fabric"]["links"] == links or datetime.now(zone).date() != today
