"""import cabling, on sheets as spreadsheets save them."""
import csv

import pytest

from support.runner import ROOT

NDT = (ROOT / "tests/fuzz/corpus/cabling/ndt.csv").read_text()
P2P = (ROOT / "tests/fuzz/corpus/cabling/p2p.csv").read_text()
HEADING = P2P.splitlines(keepends=True)[0]
SAVINGS = {
    "semicolons": lambda text: text.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode text": lambda text: text.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "quoted": lambda text: '"' + text.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "title and gaps": lambda text: "Hall 2, as built\n,,,\n\n" + text.replace("\n", ",,\n,,,,\n") + "Checked,,,\n",
    "repeated heading": lambda text: text.replace("\nN1", f"\n{HEADING.upper()}N1"),
    "letter case": lambda text: text.replace("N1,41,leaf02,17", "N1,41,LEAF02,17").replace("ndr", "NDR"),
    "both directions": lambda text: text + "N2,30,spine01,Port 1,N1,40,leaf01,Port 33,ndr\n",
}


def sheet(fabctl, text, **options):
    return fabctl.run("import", "cabling", fabctl.write("sheet.csv", text).name, **options)


def cables(fabctl, text):
    fabctl.write("fabric.yaml", sheet(fabctl, text).stdout)
    return {frozenset([f"{row['StartDevice']}:{row['StartPort'][5:]}", f"{row['EndDevice']}:{row['EndPort'][5:]}"])
            for row in csv.DictReader(fabctl.run("export", "cabling").stdout.splitlines())}


def test_adapters_and_cages(fabctl):
    assert cables(fabctl, P2P) == set(map(frozenset, [
        ("gpu01 mlx5_0:1", "leaf01:1"), ("gpu01 mlx5_1:1", "leaf02:1"), ("gpu02 mlx5_0:1", "leaf01:2"),
        ("gpu02 mlx5_1:1", "leaf02:2"), ("leaf01:33", "spine01:1"), ("leaf02:33", "spine01:2")]))


def test_interface_names_and_director_blades(fabctl):
    assert cables(fabctl, NDT) == set(map(frozenset, [
        ("gpu01 ibp11s0f0:1", "leaf01:1"), ("gpu02 ibp11s0f0:1", "leaf01:2"),
        ("leaf01:21", "core-a/L03/U2:20"), ("leaf01:22", "core-a/L04/U1:7")]))


@pytest.mark.parametrize("saving", SAVINGS)
def test_any_saving_reads_like_the_clean_sheet(fabctl, saving):
    assert sheet(fabctl, SAVINGS[saving](P2P)).stdout == sheet(fabctl, P2P).stdout


@pytest.mark.parametrize("old, new, error", [
    ("leaf01,1/2", "leaf01,2-Jan", "row 4: `2-Jan` of leaf01 looks like a port such as 1/2"),
    ("leaf01,1/2", "leaf01,01.02.2026", "turned into a date"),
    ("leaf01,1/2", "leaf01,46024", "turned into a date"),
    ("leaf01,1/2", "leaf01,Port 1", "row 4: `Port 1` of leaf01 is cabled twice, here and in row 2"),
    ("leaf01,1/2", "leaf01,left", "row 4: `left` of leaf01 is no port"),
    ("leaf01,1/2", "leaf01,", "row 4 lacks a device or a port"),
    ("gpu02,1", '"gpu02,1', "never closed"),
    (HEADING, "", "no row heads"),
])
def test_a_bad_row_is_named_and_nothing_is_printed(fabctl, old, new, error):
    done = sheet(fabctl, P2P.replace(old, new).replace("\n", "\r\n"), status=1)
    assert error in done.stderr and not done.stdout


def test_a_speed_that_is_not_understood_is_warned_of_once(fabctl):
    assert sheet(fabctl, P2P.replace("ndr", "fast")).stderr.count("the speed `fast` will not be checked") == 1
