"""The map, in a real browser."""
import pytest

from support.browser import browsing
from support.fabrics import fat_tree, three_level_tree, torus
from support.listening import listening
from support.runner import ROOT, wait_until

HOSTILE = "<script>document.title='x'</script><img src=x>"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with browsing(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    chromium.open("about:blank")
    chromium.errors()
    return chromium


def show(fabctl, browser, *options):
    fabctl.run("report", *options, "-o", "map.html")
    browser.open((fabctl.dir / "map.html").as_uri())


def click_on_switch(browser, name):
    browser.click_at(*browser.run(f"""
        const node = picture.model.nodes.find(each => each.name === "{name}");
        const at = picture.canvas.getBoundingClientRect();
        return [at.x + picture.left + (node.x + 44) * picture.scale,
                at.y + picture.top + (node.y + 14) * picture.scale];"""))


def red_pixels(browser):
    return browser.run("""
        const { data } = picture.pen.getImageData(0, 0, picture.canvas.width, picture.canvas.height);
        return data.filter((value, i) =>
            i % 4 === 0 && value > 240 && data[i + 1] < 110 && data[i + 3] > 200).length;""")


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
    assert "error" in browser.text("#verdict") and red_pixels(browser) > 200

    marked = browser.run("return picture.model.links.filter(link => link.drift).map(link => link.ends.map(portName))")
    assert sorted(map(sorted, marked)) == [["leaf02:5", "spine02:3"], ["leaf03:6", "spine01:2"]]

    browser.type("#search", "leaf02")
    assert "1 match" in browser.text("#results").lower()
    browser.click("#results .row", "leaf02")
    browser.click("#details .row", "link-miswired")
    assert "spine02:3" in browser.text("#details .row.chosen")
    assert "Should lead to spine01:2" in browser.text("#details .row.chosen")
    assert sorted(browser.run("return picture.chosen.port.link.ends.map(portName)")) == ["leaf02:5", "spine02:3"]

    browser.type("#search", f"{tree.port_guid('node07 mlx5_0'):x}")
    browser.click("#results .row", "node07 mlx5_0")
    assert "default 0x7fff, full" in browser.text("#details")
    click_on_switch(browser, "spine01")
    assert browser.text("#details h2").startswith("spine01")

    browser.type("#search", "<script>")
    browser.click("#results .row")
    assert HOSTILE in browser.text("#details")
    page = browser.run("return [document.title, document.scripts.length, document.images.length]")
    assert page == ["Fabric map", 2, 0]

    browser.click("#modes button", "Route load")
    assert "Host pairs" in browser.text("#legend") and red_pixels(browser) == 0
    assert browser.run("return performance.getEntriesByType('resource').length") == 0 and not browser.errors()


def test_a_missing_host_is_shown_where_it_should_be(fabctl, browser):
    show(fabctl, browser, "-f", ROOT / "examples/multi-tenant/fabric.yaml", "--sim", "declared",
         "--without", "node12 mlx5_0")
    browser.click("#findings .row", "node-missing")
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


def test_the_live_map_follows_the_daemon(fabctl, browser):
    with listening(fabctl, "--sim", fabctl.write("tree.net", fat_tree().text()), "--state-dir", "state") as daemon:
        browser.open(daemon.url)
        assert "master" in browser.text("#census")
        click_on_switch(browser, "leaf01")
        fabctl.run("drain", "leaf01:5", "--reason", "trial", "--state-dir", "state")
        wait_until(lambda: "drained" in browser.text("#details"), "the page to follow")
        assert not browser.errors()
    wait_until(lambda: "does not answer" in browser.text("#verdict"), "the page to notice")
