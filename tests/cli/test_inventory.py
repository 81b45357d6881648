"""Firmware, cables, bit error rates and temperatures: in `inventory`, `audit`, `health` and the daemon."""
import csv
import shutil

import pytest

from support.daemons import messages, start_daemons
from support.nvidia import FIRMWARE_BY_LID, OPTICAL, OSFP, PASSIVE, Site, messages_of
from support.runner import ROOT, wait_until

SNAP = ("--sim", "fabric.snap")
EXPECTED = """topology:
  firmware:
    - {psid: MT_0000000838, version: [28.39.1002, 28.40.0900]}
    - {nodes: [switches], version: 31.2012.1068}
"""

daemons = pytest.fixture(start_daemons)


@pytest.fixture
def site(fabctl):
    site = Site(fabctl)
    site.firmware("leaf01", "31.2012.1068", b"MT_0000000579")
    site.firmware("leaf02", "31.2010.4102", b"MT_0000000579", FIRMWARE_BY_LID)
    site.firmware("node01 mlx5_0", "28.40.900", b"MT_0000000838")
    site.firmware("node02 mlx5_0", "28.36.1010", b"MT_0000000838")
    site.firmware("node03 mlx5_0", "20.31.1014", b"MT_0000000223")
    site.temperature("leaf01", 61.125)
    site.cable("leaf01", 1, b"COPPER1", kind=PASSIVE, identifier=OSFP, length=15)
    site.cable("leaf01", 3, b"FIBRE3", kind=OPTICAL, identifier=OSFP, length=0x80 | 5, celsius=-5.5)
    site.cable("leaf01", 4, b"FIBRE4", length=100)
    site.save()
    return site


def by_name(rows):
    return {row["name"]: row for row in rows}


def test_each_format_has_the_facts_and_says_what_is_unknown(fabctl, site):
    inventory = fabctl.json("inventory", *SNAP)
    devices, cables = by_name(inventory["devices"]), by_name(inventory["cables"])
    assert devices["leaf01"] == {"name": "leaf01", "type": "switch", "node_guid": "0x0002c90200000010",
                                 "device_id": "0xcf08", "firmware": "31.2012.1068", "psid": "MT_0000000579",
                                 "temperature_c": 61.125, "adaptive_routing": "off"}
    assert [devices[name]["firmware"] for name in ("leaf02", "spine01")] == ["31.2010.4102", None]
    assert cables["leaf01:3"] == {"name": "leaf01:3", "node_guid": "0x0002c90200000010", "port": 3, "peer": "spine01:1",
                                  "rate": "4x NDR", "type": "optical", "vendor": "NVIDIA", "part": "MFA7U10-H003",
                                  "serial": "FIBRE3", "length_m": 50, "temperature_c": -5.5,
                                  "rx_power_mw": [1.1, 0.95, 1.02, 0], "tx_power_mw": [1.2] * 4}
    assert [cables[name]["length_m"] for name in ("node01 mlx5_0", "leaf01:4", "leaf01:2")] == [1.5, 100, None]
    assert "temperature_c" not in cables["leaf01:1"] and len(cables) == 16
    rows = list(csv.DictReader(fabctl.run("inventory", *SNAP, "--format", "csv").stdout.splitlines()))
    cables = by_name(row for row in rows if row["kind"] == "cable")
    assert [cables[f"leaf01:{port}"]["temperature_c"] for port in (1, 2, 3)] == ["", "unknown", "-5.5"]
    lines = [line.split() for line in fabctl.run("inventory", *SNAP).stdout.splitlines()]
    assert ["spine01", "switch", "0x0002c90200000030", "0xcf08", "unknown", "unknown", "unknown", "off"] in lines
    fabctl.run("snapshot", *SNAP, "-o", "again.snap", "--sim-loss", 5)
    assert fabctl.json("inventory", "--sim", "again.snap") == inventory


def test_a_stored_snapshot_keeps_its_inventory(fabctl):
    shutil.copy(ROOT / "tests/fixtures/snapshot-2/nvidia.snap", fabctl.dir)
    inventory = fabctl.json("inventory", "--sim", "nvidia.snap")
    leaf = by_name(inventory["devices"])["leaf01"]
    assert (leaf["firmware"], leaf["temperature_c"], leaf["adaptive_routing"]) == ("31.2012.1068", 61, "on")
    assert by_name(inventory["cables"])["leaf01:3"]["serial"] == "FIBRE3"
    assert [vport["pkeys"] for vport in inventory["virtual_ports"]] == [["0xffff", "0x8010"]]


def test_text_from_devices_is_inert(fabctl, site):
    site.firmware("spine01", "1.2.3", b"@SUM(A1)\x1b[31m\xff")
    site.cable("leaf02", 3, b'-2+3,"\n\x07<b>', vendor=b" =cmd|'/C x'!A0", part=b"x;+1\xe2\x80\xae")
    site.error_rates("leaf02", 3, (5, 3))
    site.save()
    table = fabctl.run("inventory", *SNAP, "--format", "csv").stdout
    rows = list(csv.DictReader(table.splitlines()))
    cable = by_name(rows)["leaf02:3"]
    assert (cable["serial"], cable["vendor"], cable["part"]) == ("'-2+3,\"??<b>", "'=cmd|'/C x'!A0", "x;'+1???")
    assert next(row for row in rows if row["name"] == "spine01")["psid"] == "'@SUM(A1)?[31m?"
    for text in table, fabctl.run("inventory", *SNAP).stdout, fabctl.run("health", *SNAP, status=2).stdout:
        assert "<b>" in text and text.replace("\n", "").isprintable()


def test_another_firmware_than_the_file_expects_is_drift(fabctl, site, daemons):
    fabctl.write("fabric.yaml", "version: 1\n" + EXPECTED)
    wrong = ["leaf02 runs firmware 31.2010.4102, not 31.2012.1068; update it, or the file",
             "node02 mlx5_0 runs firmware 28.36.1010, not 28.39.1002 or 28.40.0900; update it, or the file",
             "the firmware of 3 devices is unknown, so it was not checked"]
    for command in "audit", "inventory":
        assert messages_of(fabctl.json(command, "-f", "fabric.yaml", *SNAP, status=2), "firmware") == wrong
    assert messages_of(daemons(fabctl, "daemon", "-f", "fabric.yaml", *SNAP).wait(sync="drifted"), "firmware") == wrong


def test_a_psid_that_no_device_gives_is_reported(fabctl, site):
    fabctl.write("fabric.yaml", "version: 1\ntopology: {firmware: [{psid: mt_0000000838, version: 1.2.3}]}\n")
    assert any("no device gives the PSID mt_0000000838" in message
               for message in messages_of(fabctl.json("audit", *SNAP), "firmware"))


def test_a_finding_about_a_cable_gives_its_serial(fabctl, site):
    fabctl.write("fabric.yaml", """version: 1
topology:
  unexpected: ignore
  switches: [leaf01, spine01, spine02]
  links: [{from: "leaf01:3", to: "spine02:1"}, {from: "leaf01:4", to: "spine01:1"}]
""")
    for command, status in ("audit", 2), ("plan", 0):
        found, = messages_of(fabctl.json(command, *SNAP, status=status), "link-miswired")
        assert "leaf01:3 (cable FIBRE3)" in found and "leaf01:4 (cable FIBRE4)" in found


def test_swapped_and_replaced_cables_are_noticed(fabctl, site):
    fabctl.write("earlier.json", fabctl.run("inventory", *SNAP, "--format", "json").stdout)
    uncompared = "5 cables could not be compared, since the serial is unknown now or in earlier.json"
    assert messages_of(fabctl.json("inventory", *SNAP, "--since", "earlier.json"), "cable-changed") == [uncompared]
    for port, serial in (1, b"COPPER9"), (2, b"FIRST"), (3, b"FIBRE4"), (4, b"FIBRE3"):
        site.cable("leaf01", port, serial)
    site.save()
    assert messages_of(fabctl.json("inventory", *SNAP, "--since", "earlier.json", status=2), "cable-changed") == \
        ["leaf01:1 had cable COPPER1, and now has COPPER9, which is new",
         "leaf01:3 had cable FIBRE3, and now has FIBRE4, which was in leaf01:4",
         "leaf01:4 had cable FIBRE4, and now has FIBRE3, which was in leaf01:3", uncompared]


def test_an_earlier_inventory_is_read_however_it_was_saved_or_refused_with_the_cause(fabctl, site):
    earlier = fabctl.run("inventory", *SNAP, "--format", "json").stdout
    site.cable("leaf01", 3, b"OTHER")
    site.save()
    for encoding in "utf-16", "utf-8-sig":
        fabctl.write("earlier.json", earlier.encode(encoding))
        assert "had cable FIBRE3" in fabctl.run("inventory", *SNAP, "--since", "earlier.json", status=2).stdout
    for text, cause in (("{\n,", "line 2 is not JSON"), ("{}", "no list of `cables`"),
                        (earlier.replace('"port": 3', '"port": "3"'), "cable 3 lacks a valid")):
        fabctl.write("earlier.json", text)
        assert cause in fabctl.run("inventory", *SNAP, "--since", "earlier.json", status=1).stderr


def test_the_daemon_tells_its_hook_of_a_cable_that_was_changed_while_it_was_stopped(fabctl, site, daemons):
    fabctl.write("fabric.yaml", "version: 1\nhealth: {action: report}\n")
    arguments = "-f", "fabric.yaml", *SNAP, "--hook", "cat >> heard", "--hook-events", "cable-changed,temperature"
    daemon = daemons(fabctl, "daemon", *arguments)
    wait_until((daemon.state / "cables.json").exists, "the serials to be stored")
    daemon.stop()
    site.cable("leaf01", 3, b"OTHER")
    site.temperature("spine01", 110)
    site.save()
    heard = fabctl.dir / "heard"
    heard.touch()
    daemons(fabctl, "daemon", *arguments)
    wait_until(lambda: "110 C" in heard.read_text(), "the hook to hear of the heat")
    assert heard.read_text().count("had cable") == 1
    assert "leaf01:3 had cable FIBRE3, and now has OTHER, which is new" in heard.read_text()


@pytest.mark.parametrize("section, is_asked", [("", False), ("health: {action: report}", True)])
def test_the_daemon_sends_vendor_queries_only_if_it_is_asked_to(fabctl, site, daemons, section, is_asked):
    site.error_rates("leaf01", 3, raw=(2, 7), effective=(3, 10))
    site.save()
    fabctl.write("fabric.yaml", f"version: 1\n{section}\n")
    daemon = daemons(fabctl, "daemon", "-f", "fabric.yaml", *SNAP)
    daemon.wait(role="master", sync="in-sync")
    assert ("effective_ber" in daemon.run("explain", "/node/", status=None).stdout) == is_asked


def test_health_judges_bit_error_rates_and_temperatures(fabctl, site, daemons):
    site.error_rates("leaf01", 3, raw=(2, 7), effective=(3, 10))
    site.error_rates("leaf01", 4, raw=(1, 4))
    site.temperature("spine01", 110)
    site.module("leaf02", 4, b"WARM", celsius=74.5)
    site.save()
    health = fabctl.json("health", *SNAP, status=2)
    assert [link["evidence"] for link in health["links"] if link["over"]] == ["effective_ber 3.0e-10, limit 1.0e-11"]
    assert (health["summary"]["error_rates_read"], health["summary"]["error_rates_unknown"]) == (2, 14)
    assert "leaf01:3 (cable FIBRE3)" in messages_of(health, "link-health")[0]
    assert [message.split(";")[0] for message in messages_of(health, "temperature")] == \
        ["the cable in leaf02:4 (cable WARM) is at 75 C, limit 70", "the chip of spine01 is at 110 C, limit 105"]
    fabctl.write("lax.yaml", "version: 1\nhealth: {limits: {effective_ber: 5e-10, cable_temperature: 75, "
                             "chip_temperature: 0}}\n")
    fabctl.run("health", "-f", "lax.yaml", *SNAP)
    fabctl.write("fabric.yaml", "version: 1\nhealth: {action: drain}\n")
    daemon = daemons(fabctl, "daemon", "-f", "fabric.yaml", *SNAP)
    status = daemon.wait(lambda status: "effective_ber" in messages(status))
    assert "110 C" in messages(status) and status["holds"] == []
