"""The page that fabctl report writes, in a real browser."""
import itertools
import re

import pytest

from support.fabrics import Topology, fat_tree, three_level_tree, torus
from support.runner import ROOT

HOSTILE = "<script>document.title='x'</script><img src=x>"


def show(fabctl, browser, *options):
    fabctl.run("report", *options, "-o", "map.html")
    browser.show((fabctl.dir / "map.html").as_uri())


def test_search_and_click_through_to_a_miswire(fabctl, browser):
    tree = fat_tree()
    tree.cable("leaf04", tree.host(HOSTILE))
    fabctl.write("fabric.yaml", fabctl.run("capture", "--sim", fabctl.write("right.net", tree.text())).stdout)
    # Two uplinks have changed places.
    for leaf, spine in (("leaf02", ("spine02", 3)), ("leaf03", ("spine01", 2))):
        port = 5 if leaf == "leaf02" else 6
        tree.links[leaf][port], tree.links[spine[0]][spine[1]] = spine, (leaf, port)
    fabctl.run("apply", "--sim", fabctl.write("wrong.net", tree.text()), "--auto-approve", "--sim-save", "live")
    show(fabctl, browser, "-f", "fabric.yaml", "--sim", "live")
    assert "error" in browser.text("#verdict") and browser.pixels("error") > 200

    marked = browser.run("return fabric.model.links.filter(link => link.drift).map(link => link.ends.map(portName))")
    assert sorted(map(sorted, marked)) == [["leaf02:5", "spine02:3"], ["leaf03:6", "spine01:2"]]

    browser.type("#search", "leaf02")
    assert "1 match" in browser.text("#list").lower()
    browser.click("#list .row", "leaf02")
    browser.click("#details .row", "link-miswired")
    assert "spine02:3" in browser.text("#details .row.chosen")
    assert "Should lead to spine01:2" in browser.text("#details .row.chosen")
    assert browser.chosen_link() == ["leaf02:5", "spine02:3"]

    browser.type("#search", f"{tree.port_guid('node07 mlx5_0'):x}")
    browser.click("#list .row", "node07 mlx5_0")
    assert "default 0x7fff, full" in browser.text("#details")
    browser.click_on("spine01")
    assert browser.text("#details h2").startswith("spine01")

    browser.type("#search", "<script>")
    browser.click("#list .row")
    assert HOSTILE in browser.text("#details")
    page = browser.run("return [document.title, document.scripts.length, document.images.length]")
    assert page == ["Fabric map", 2, 0]

    browser.click("#modes button", "Route load")
    assert "Host pairs" in browser.text("#legend") and browser.pixels("error") == 0
    assert browser.run("return performance.getEntriesByType('resource').length") == 0 and not browser.errors()


def test_a_missing_host_is_shown_where_it_should_be(fabctl, browser):
    show(fabctl, browser, "-f", ROOT / "examples/multi-tenant/fabric.yaml", "--sim", "declared",
         "--without", "node12 mlx5_0")
    browser.click("#list .row", "node-missing")
    assert browser.text("#details h2").startswith("node12 mlx5_0") and "not found" in browser.text("#details")
    assert "Should lead to leaf2:4" in browser.text("#details .row.chosen")
    browser.click("#details .row.chosen")
    assert browser.text("#details h2").startswith("leaf2")
    assert "Should lead to node12 mlx5_0:1" in browser.text("#details .row.chosen") and not browser.errors()


@pytest.mark.parametrize("shape, cards", [("tree", 2), ("torus", 16), ("pair", 2)])
def test_no_two_switches_overlap(fabctl, browser, shape, cards):
    if shape == "pair":
        show(fabctl, browser, "-f", ROOT / "examples/lab/fabric.yaml", "--sim", "declared")
    else:
        fabric = fat_tree(24, 4, 9) if shape == "tree" else torus()
        show(fabctl, browser, "--sim", fabctl.write("f.net", fabric.text()))
    tiles = browser.run("return picture.layout.tiles.map(node => [node.x, node.y, node.width, heightOf(node)])")
    for i, (x, y, width, height) in enumerate(tiles):
        assert not [other for other in tiles[:i] if abs(other[0] - x) < width and -other[3] < other[1] - y < height]
    assert browser.run("return picture.layout.groups.length") == cards and not browser.errors()


def test_a_branch_with_no_hosts_keeps_its_tiers_and_labels_differ(fabctl, browser):
    tree = three_level_tree(pods=3, radix=2)
    spine, leaf = tree.switch("spine04-01"), tree.switch("leaf04-01")
    tree.cable(spine, "core01-01")
    tree.cable(spine, leaf)
    show(fabctl, browser, "--sim", fabctl.write("f.net", tree.text().replace("Switch\t4 ", "Switch\t8 ")))
    tiles = browser.run("return picture.layout.tiles.map(node => [node.name, node.tier, labelsOf(node)])")
    assert {(name[:4], tier) for name, tier, _ in tiles} == {("leaf", 0), ("spin", 1), ("core", 2)}
    assert [labels[:3] for name, _, labels in tiles if name == leaf] == [[leaf, "…04-01", "04-01"]]
    assert not any("01" in labels for _, _, labels in tiles)


def test_cards_are_told_apart_where_only_the_ends_of_long_names_differ(fabctl, browser):
    """Each pod hangs from five line cards of each of four directors."""
    fabric = Topology()
    tops = [fabric.switch(f"hall1-row2-090{director}-ib1/S01/U1", 64) for director in range(1, 5)]
    for pod, (unit, first) in enumerate(itertools.product((1, 2), (1, 6, 11, 16))):
        leaves = [fabric.switch(f"hall1-row2-10{pod}0-{leaf:02d}ib0", hosts=1) for leaf in range(1, 4)]
        for director, card in itertools.product(range(1, 5), range(first, first + 5)):
            line = fabric.switch(f"hall1-row2-090{director}-ib1/L{card:02d}/U{unit}")
            for other in [*leaves, tops[director - 1]]:
                fabric.cable(line, other)
    show(fabctl, browser, "--sim", fabctl.write("f.net", fabric.text()))
    written = browser.run("""
        const texts = [];
        picture.pen.fillText = text => texts.push(text);
        picture.draw();
        return texts;""")
    assert {f"…L[{first:02d}-{first + 4:02d}]/U{unit}" for unit in (1, 2) for first in (1, 6, 11, 16)} <= set(written)
    assert not [text for text in written if re.fullmatch(r"\d+ switches", text)]


def test_a_what_if_says_so(fabctl, browser):
    cluster = ROOT / "examples/gpu-cluster/fabric.yaml"
    fabctl.run("apply", "-f", cluster, "--sim", "declared", "--auto-approve", "--sim-save", "live")
    show(fabctl, browser, "-f", cluster, "--sim", "live")
    assert browser.text("#verdict") == "No drift" and not browser.text("#banner")
    show(fabctl, browser, "-f", cluster, "--sim", "live", "--without", "spine3")
    assert browser.text("#banner").startswith("What-if: without spine3. This is a simulation, not an outage.")
    assert browser.text("#verdict") == "Would have 1 error"
    assert browser.run("return document.title") == "What-if: Fabric map"
    # With the routes mended, each of a rail's 32 hosts still sends to the 234 others.
    assert browser.run("return fabric.model.byName.get('rail0').ports.reduce((sum, port) => sum + port.load, 0)") \
        == 32 * 234


def test_the_busiest_links_of_4096_hosts_are_ranked_named_and_lead_to_the_picture(fabctl, browser):
    plain = fabctl.write("plain.yaml", "version: 1\n")
    fabctl.run("apply", "-f", plain, "--sim", fabctl.write("f.net", three_level_tree(pods=4).text()),
               "--auto-approve", "--sim-save", "live")
    show(fabctl, browser, "-f", plain, "--sim", "live", "--without", "leaf02-07:40")
    browser.click("#modes button", "Route load")
    rows = [re.match(r"(\d+)\. (\S+) → (\S+)\s+\+[\d.]+%\s+([\d,]+) host pairs", text).groups()
            for text in browser.texts("#list .row")[:10]]
    loads = [int(load.replace(",", "")) for *_, load in rows]
    # The leaf's 32 hosts send to 4,064 others, over 31 cables.
    assert loads == sorted(loads, reverse=True) and loads[0] >= 32 * 4064 / 31
    assert [int(rank) for rank, *_ in rows] == list(range(1, 11)) and all("leaf02-07" in a + b for _, a, b, _ in rows)
    assert 0 < browser.run("return fabric.model.links.filter(link => markOf(link, picture.scene)).length") < 100
    assert browser.pixels("#ff8a3d") > 500
    browser.click("#list .row", "3. ")
    assert browser.chosen_link() == sorted(rows[2][1:3]) and browser.run("return view.camera") and not browser.errors()
