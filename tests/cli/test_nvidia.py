"""Adaptive routing, virtual ports and multi-plane adapters: what an audit says of them, and what a takeover does."""
import gzip
import struct

import pytest

from support.daemons import messages, start_daemons
from support.fabrics import fat_tree
from support.nvidia import Site, messages_of

SNAP = ("--sim", "fabric.snap")
FORCE = "subnet: {manager: {force_takeover: true}}\n"
TENANTS = """partitions:
  - {name: red, pkey: 0x10, full: [/node02/], limited: [/node03/]}
  - {name: blue, pkey: 0x20, full: [/node04/]}
"""

daemons = pytest.fixture(start_daemons)


def test_adaptive_routing_leaves_the_routes_unproved_and_refuses_a_takeover(fabctl):
    site = Site(fabctl)
    site.adaptive_routing("spine02", True)
    site.save(foreign=True)
    audit = fabctl.json("audit", *SNAP)
    assert "before" not in audit.get("routes", {})
    assert "not proved: adaptive routing is on at spine02" in messages_of(audit, "routing")[0]
    assert "sound" not in fabctl.run("audit", *SNAP).stdout
    assert "credit-loop" not in fabctl.run("audit", *SNAP, "--format", "junit").stdout
    refusal = fabctl.run("apply", *SNAP, "--auto-approve", "--allow-disruption", status=1).stderr
    assert "on at spine02" in refusal and "ar_sl_mask 0" in refusal
    fabctl.write("fabric.yaml", "version: 1\n" + FORCE)
    assert [change["subject"] for change in fabctl.json("apply", *SNAP, "--auto-approve")["changes"]] == ["spine02"]


def test_a_trace_says_where_packets_may_leave_the_static_way(fabctl):
    site = Site(fabctl)
    site.adaptive_routing("leaf02", True)
    site.save()
    for far, switch in ("node02 mlx5_0", None), ("node04 mlx5_0", "leaf02"):
        trace = "trace", "node01 mlx5_0", far, *SNAP
        assert [way["adaptive_from"] for way in fabctl.json(*trace)["ways"]] == [switch] * 2
        assert ("Adaptive routing is on at leaf02" in fabctl.run(*trace).stdout) == bool(switch)


def test_where_adaptive_routing_is_off_nothing_is_said_or_sent(fabctl):
    Site(fabctl).save(foreign=True)
    plan = fabctl.json("plan", *SNAP)
    assert plan["findings"] == [] and plan["summary"]["sets"] == 0 and plan["routes"]["before"]["sound"]


def test_only_a_first_takeover_rewrites_every_block_of_the_switches_that_will_not_say(fabctl, daemons):
    site = Site(fabctl, "subnet: {lmc: 5}\n")
    site.adaptive_routing("leaf01", False)
    site.save(foreign=True, forget=True)
    fabctl.run("plan", *SNAP, "--out", "takeover.plan")
    applied = fabctl.json("apply", "takeover.plan", *SNAP, "--sim-save", "ours.snap")
    assert [change["subject"] for change in applied["changes"]] == ["leaf02", "spine01", "spine02"]
    assert applied["summary"]["sets"] == 3 * 3 and "3 table blocks" in applied["changes"][0]["message"]
    assert "do not say whether it is on" in messages_of(applied, "manager")[0]
    assert fabctl.json("plan", "--sim", "ours.snap")["summary"]["sets"] == 0
    daemon = daemons(fabctl, "daemon", "-f", "fabric.yaml", *SNAP)
    daemon.wait(role="master", sync="in-sync")
    assert sum("has its routes written again" in event["message"] for event in daemon.events()) == 3
    assert daemon.json("plan")["summary"]["sets"] == 0


def test_an_audit_shows_virtual_ports_and_flags_the_keys_that_their_hosts_may_not_use(fabctl):
    site = Site(fabctl, TENANTS)
    site.virtual_ports("node02 mlx5_0", {1: [0x8010, 0x7fff], 130: [0x0010, 0x8020]})
    site.virtual_ports("node03 mlx5_0", {2: [0x8010]})
    site.virtual_ports("node04 mlx5_0", {})
    site.save()
    found = [(finding["severity"], finding["message"]) for finding in fabctl.json("audit", *SNAP, status=2)["findings"]]
    assert [severity for severity, _ in found] == ["error"] * 2 + ["info"] * 3
    assert "port 130 of node02" in found[0][1] and "full member of blue (0x0020), but its host may not" in found[0][1]
    assert "port 2 of node03" in found[1][1] and "may only be a limited one" in found[1][1]
    assert found[2][1] == "virtual port 1 of node02 mlx5_0 is Active: GUID 0x0003c90300000021, P_Keys 0x8010 0x7fff"
    listed = fabctl.json("inventory", *SNAP)["virtual_ports"]
    assert [(vport["index"], vport["pkeys"], vport["description"]) for vport in listed[1:]] == \
        [(130, ["0x0010", "0x8020"], "=guest?[2J"), (2, ["0x8010"], "=guest?[2J")]


def test_a_takeover_that_would_cut_off_virtual_functions_is_refused(fabctl):
    site = Site(fabctl)
    site.virtual_ports("node04 mlx5_0", {})
    site.save(foreign=True)
    assert fabctl.json("apply", *SNAP, "--auto-approve")["findings"] == []
    site.virtual_ports("node02 mlx5_0", {1: [0xffff]})
    site.save(foreign=True)
    assert "virtual functions are up on node02" in fabctl.run("apply", *SNAP, "--auto-approve", status=1).stderr


def test_the_daemon_observes_until_the_file_forces_the_takeover(fabctl, daemons):
    site = Site(fabctl, "subnet: {manager: {sweep_interval: 100ms}}\n")
    site.virtual_ports("node02 mlx5_0", {1: [0xffff]})
    site.save(foreign=True)
    daemon = daemons(fabctl, "daemon", "-f", "fabric.yaml", *SNAP)
    assert "would cut them off" in messages(daemon.wait(role="observer", sync="drifted"))
    for command in (("apply", "--auto-approve"), ("drain", "leaf01:3", "--reason", "test"),
                    ("quarantine", "node02 mlx5_0", "--reason", "test")):
        assert "would cut them off" in daemon.run(*command, status=1).stderr
    fabctl.write("fabric.yaml", "version: 1\nsubnet: {manager: {sweep_interval: 100ms, force_takeover: true}}\n")
    daemon.run("reload")
    daemon.wait(role="master", sync="in-sync")


def with_planes():
    """gpu01 has a plane on each leaf."""
    topology = fat_tree(2, 2, 2)
    gpu = topology.host("gpu01 mlx5_0", 2)
    for leaf in "leaf01", "leaf02":
        topology.cable(gpu, leaf)
    return topology, gpu


def test_planes_are_no_duplicates_and_an_apply_runs_one_of_them(fabctl):
    topology, gpu = with_planes()
    first, second = (f"{topology.port_guid(gpu, port):x}" for port in (1, 2))
    fabctl.write("planes.net", topology.text().replace(second, first))
    captured = fabctl.run("capture", "--sim", "planes.net")
    assert "INCOMPLETE" not in captured.stdout and "duplicate" not in captured.stderr
    fabctl.write("fabric.yaml", captured.stdout)
    applied = fabctl.json("apply", "--sim", "planes.net", "--auto-approve", "--sim-save", "fabric.snap")
    assert applied["fabric"] == {"hosts": 5, "switches": 4, "routers": 0, "links": 10}
    assert any("gpu01 mlx5_0" in message for message in messages_of(applied, "port"))
    audit = fabctl.json("audit", *SNAP)
    assert audit["routes"]["before"]["sound"] and fabctl.json("plan", *SNAP)["summary"]["sets"] == 0


def test_planes_that_another_manager_runs_are_audited_and_not_taken_over(fabctl):
    topology, gpu = with_planes()
    site = Site(fabctl, "subnet: {lids: [{guid: %#x, lid: 41}, {guid: %#x, lid: 42}]}\n"
                % (topology.port_guid(gpu), topology.port_guid(gpu, 2)), topology)
    site.save(foreign=True)
    plain = bytearray(gzip.decompress((fabctl.dir / "fabric.snap").read_bytes()))
    second = plain.index(struct.pack(">QQ", topology.port_guid(gpu, 2), 0))
    struct.pack_into(">Q", plain, second, topology.port_guid(gpu))
    struct.pack_into(">H", plain, second + 16 + 16, 41)
    fabctl.write("fabric.snap", gzip.compress(plain))
    fabctl.write("fabric.yaml", fabctl.run("capture", *SNAP).stdout)
    audit = fabctl.json("audit", *SNAP)
    assert [finding["severity"] for finding in audit["findings"]] == ["warning"] and audit["fabric"]["links"] == 10
    assert "several planes share a LID at gpu01" in messages_of(audit, "routing")[0]
    assert "several planes are in service" in fabctl.run("apply", *SNAP, "--auto-approve", status=1).stderr
    fabctl.write("fabric.yaml", "version: 1\n" + FORCE)
    fabctl.run("apply", *SNAP, "--auto-approve", "--sim-save", "fabric.snap")
    assert fabctl.json("audit", *SNAP)["routes"]["before"]["sound"]
