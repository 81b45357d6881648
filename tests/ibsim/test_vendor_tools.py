"""The stock tools read from the simulator what fabctl reads, and ibsim's lack of NVIDIA's attributes does no harm."""
import re
from pathlib import Path

from support.fabrics import fat_tree
from support.nvidia import EXTENDED_PORT, FIRMWARE_BY_LID, Site
from support.runner import FABCTL

BUILT = Path(FABCTL).parent / "tests"


def ask(fabctl, tool, *arguments):
    """What the tool prints, by the name of each field."""
    done = fabctl.tool(f"/usr/sbin/{tool}", *arguments, LD_PRELOAD=str(BUILT / "libumad_to_snapshot.so"),
                       SNAPSHOT_SERVER=str(BUILT / "snapshot_server"), SNAPSHOT="fabric.snap")
    return dict(re.findall(r"^(\w+):[. ]*(.*)", done.stdout, re.M))


def lid_of_leaf(fabctl):
    return ask(fabctl, "smpquery", "-D", "portinfo", "0,1", 0)["Lid"]


def row(rows, name):
    return next(row for row in rows if row["name"] == name)


def test_vendstat_reads_the_same_firmware(fabctl):
    site = Site(fabctl)
    site.firmware("leaf01", "15.2008.3328", b"MT_2630110032", FIRMWARE_BY_LID)
    site.save()
    theirs = ask(fabctl, "vendstat", "-N", lid_of_leaf(fabctl))
    ours = row(fabctl.json("inventory", "--sim", "fabric.snap")["devices"], "leaf01")
    assert (theirs["fw_version"], theirs["fw_psid"]) == (ours["firmware"], repr(ours["psid"]))
    assert ours["firmware"] == "15.2008.3328"


def test_vendstat_reads_the_same_short_version_of_an_old_switch(fabctl):
    topology = fat_tree(2, 2, 2)
    topology.switch_id = 0xb924
    site = Site(fabctl, topology=topology)
    site.give("leaf01", 0, FIRMWARE_BY_LID, (1, "3B", 7, 4, 200))
    site.save()
    theirs = ask(fabctl, "vendstat", "-N", lid_of_leaf(fabctl))["fw_version"]
    ours = row(fabctl.json("inventory", "--sim", "fabric.snap")["devices"], "leaf01")["firmware"]
    assert list(map(int, theirs.split("."))) == list(map(int, ours.split("."))) == [7, 4, 200]


def test_perfquery_reads_the_same_fec_counters_and_in_the_same_modes(fabctl):
    site = Site(fabctl)
    for port, mode in enumerate((2, 4, 3), 1):
        site.fec("leaf01", port, 1000 + port, 20 + port, 300000 + port, mode)
    site.save()
    ours = {end["name"]: (end["fec_uncorrectable_blocks"], end["fec_corrected_symbols"])
            for link in fabctl.json("health", "--sim", "fabric.snap")["links"] for end in link["ends"]}
    lid = lid_of_leaf(fabctl)
    for port in 1, 2:
        theirs = ask(fabctl, "perfquery", "-T", lid, port)
        assert ours[f"leaf01:{port}"] == (20 + port, 300000 + port) == \
            (int(theirs["PortFECUncorrectableBlockCtr"]), int(theirs["PortFECCorrectedSymbolCtr"]))
    assert "PortFECUncorrectableBlockCtr" not in ask(fabctl, "perfquery", "-T", lid, 3)
    assert ours.get("leaf01:3", (None, None)) == (None, None)
    assert ask(fabctl, "smpquery", "portinfoextended", lid, 2)["FECModeActive"] == "4"


def test_smpquery_reads_the_same_speed(fabctl):
    site = Site(fabctl, rate="4xQDR")
    site.give("leaf01", 3, EXTENDED_PORT, (15, "B", 1))
    site.give("leaf01", 4, EXTENDED_PORT, (7, "B", 1), (11, "B", 1))
    site.save()
    cables = fabctl.json("inventory", "--sim", "fabric.snap")["cables"]
    for port, active, rate in (3, 1, "4x FDR10"), (4, 0, "4x QDR"):
        assert int(ask(fabctl, "smpquery", "-D", "mlnxextportinfo", "0,1", port)["LinkSpeedActive"], 0) == active
        assert row(cables, f"leaf01:{port}")["rate"] == rate
    assert row(cables, "leaf02:3")["rate"] == "4x QDR or FDR10"


def test_devices_that_drop_the_questions_are_unknown_and_not_silent(ibsim):
    topology = fat_tree(3, 2, 2)
    fabric = ibsim(topology.text().replace("4xEDR", "4xFDR10"))
    opensm = fabric.start_opensm(SIM_HOST=topology.id("node04 mlx5_0"))
    inventory = fabric.json("inventory", **fabric.counting())
    assert fabric.take_sets() == [] and opensm.poll() is None
    assert len(inventory["devices"]) == 11 and inventory["findings"] == []
    assert {(device["firmware"], device["temperature_c"]) for device in inventory["devices"]} == {(None, None)}
    assert {(cable["serial"], cable["rate"]) for cable in inventory["cables"]} == {(None, "4x FDR10")}
    assert "Temperatures: unknown" in fabric.run("health").stdout
    assert "speed: fdr10" in fabric.run("capture").stdout
