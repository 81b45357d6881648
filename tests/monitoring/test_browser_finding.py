"""Finding things on the map, and coming back to them: the search, the address and the keyboard."""
import pytest

from support.runner import Runner, wait_until

FILE = """\
version: 1
topology:
  switches:
    - {name: "leaf[01-04]", role: leaf}
    - {name: "spine[01-02]", role: spine}
  hosts:
    - {name: "node[001-119] mlx5_0"}
    - {name: "acme-login mlx5_0", guid: 0x0002c90300a1b2c0}
  links:
    - {from: "leaf[01-03]:[1-30]", to: "node[001-090] mlx5_0"}
    - {from: "leaf04:[1-29]", to: "node[091-119] mlx5_0"}
    - {from: "leaf04:30", to: "acme-login mlx5_0"}
    - {from: "leaf[01-04]:[31-32]", to: "spine[01-02]:[1-4]", pattern: mesh}
  exceptions:
    - {port: "leaf01:32", state: drained, reason: "<b>new optics</b> on Friday"}
partitions:
  - {name: acme, pkey: 0x10, full: ["node[001-006] mlx5_0"], limited: ["node[007-008] mlx5_0"]}
  - {name: acme-dev, pkey: 0x100, full: ["node[009-012] mlx5_0"]}
  - {name: storage, pkey: 0x20, full: ["node[111-118] mlx5_0"], limited: ["node[001-100] mlx5_0"]}
"""
LOGIN = "acme-login mlx5_0"


def nodes(first, last):
    return [f"node{number:03d} mlx5_0" for number in range(first, last + 1)]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    fabctl = Runner(tmp_path_factory.mktemp("declared"))
    fabctl.run("report", "-f", fabctl.write("fabric.yaml", FILE), "--sim", "declared", "--without", "node119 mlx5_0",
               "-o", "map.html")
    return (fabctl.dir / "map.html").as_uri()


@pytest.fixture
def page(browser, url):
    browser.open(url)
    yield browser
    assert not browser.errors()


def test_a_declared_fabric_has_its_planned_partitions_and_routes(page):
    assert "as the file would make them" in page.text("#banner")
    page.click("#tabs button", "Partitions")
    assert [text.split() for text in page.texts("#list .row")][:2] == [
        "acme 0x0010 8 hosts: 6 full, 2 limited".split(), "acme-dev 0x0100 4 hosts: 4 full".split()]
    page.click("#list .row", "acme-dev")
    assert page.texts("#list .row b") == nodes(9, 12) and page.pixels("accent") > 100
    page.click("#modes button", "Route load")
    # One of leaf01's two uplinks is drained, so its 30 hosts reach the 89 others by one.
    assert page.texts("#list .row")[0].split()[:4] == ["1.", "leaf01:31", "→", "spine01:1"]
    assert "2,670 host pairs" in page.text("#list .row")


def test_a_partition_is_found_by_its_name_or_its_key_and_nothing_else_is(page):
    for query in ("0x10", "0x8010", "pkey 0x0010", "ACME", "acme"):
        assert page.search(query) == nodes(1, 8), query
    assert [tag for tag in page.texts("#list .tag") if tag] == ["full"] * 6 + ["limited"] * 2 + ["0x0100"]
    page.click("#list button", "in a name")
    assert page.texts("#list .row b") == [LOGIN]
    assert page.search("storage full") == nodes(111, 118)
    assert page.search("limited acme") == nodes(7, 8)


def test_a_node_is_found_however_a_tool_prints_it(page):
    guid, port_guid, lid = page.run(f"""const {{ guid, ports: [port] }} = fabric.model.byName.get("{LOGIN}");
                                        return [guid, port.guid, port.lid];""")
    guid, port_guid = int(guid, 16), int(port_guid, 16)
    groups = [f"{port_guid:016x}"[i:i + 4] for i in range(0, 16, 4)]
    for query in (f"caguid={guid:#x}", f"{guid:#x}", f"H-{guid:016x}", f'"H-{guid:016x}"[1]({port_guid:x})',
                  f"({port_guid:x})", ":".join(groups), "fe80:0000:0000:0000:" + ":".join(groups),
                  "fe80::" + ":".join(group.lstrip("0") for group in groups),
                  bytes.fromhex(f"80000208fe80000000000000{port_guid:016x}").hex(":"), f"lid:{lid:#x}", f"LID {lid}"):
        assert page.search(query) == [LOGIN], query
    assert page.search("node[009-011,100],acme-login") == [LOGIN] + nodes(9, 11) + nodes(100, 100)
    assert page.search("fe80::2:c903:dead:beef") == page.search("lid:0xcdd") == page.search("leaf01:99") == []
    assert page.search("leaf01:3") == ["leaf01:3"]
    page.press("Enter")
    assert page.chosen_link() == ["leaf01:3", "node003 mlx5_0:1"]
    assert page.search("node119") == nodes(119, 119) and page.texts("#list .tag") == ["absent"]
    page.press("Enter")
    assert "Should lead to leaf04:29" in page.text("#details")


def test_the_files_reason_for_a_drain_shows_at_both_ends(page):
    assert "<b>new optics</b> on Friday" in page.text("#list")
    for end in ("leaf01:32", "spine02:1"):
        page.search(end)
        page.press("Enter")
        assert "Drained by fabric.yaml:15: <b>new optics</b> on Friday" in \
            page.text("#details .row.chosen").replace(page.run("return fabric.model.about.file"), "fabric.yaml")


def middle_and_scale(page):
    return page.run("const { x, y } = pointAt(view.camera, picture.canvas, picture.width / 2, picture.height / 2);"
                    "return [x, y, picture.scale]")


def test_the_address_gives_the_same_view_in_another_window(page, url):
    page.search("acme")
    page.click_on("node042 mlx5_0")
    page.click("#modes button", "Drift")
    page.click("#zoom-in")
    wait_until(lambda: "at=" in page.run("return location.hash"), "the address")
    address, seen, camera = page.run("return location.href"), page.texts("#details, #list"), middle_and_scale(page)
    page.resize(1100, 700)
    page.show(address)
    assert page.text("#details h2").startswith("node042 mlx5_0") and page.texts("#details, #list") == seen
    assert page.texts("#modes [aria-pressed=true]") == ["Drift"]
    assert middle_and_scale(page) == pytest.approx(camera, rel=1e-3)
    page.click("#details .row.chosen")
    assert page.text("#details h2").startswith("leaf02")
    page.call("POST", "/back")
    assert page.texts("#details, #list") == seen


def test_an_address_that_makes_no_sense_is_only_text(page, url):
    page.show(url + "#node=<img src=x>&port=x&list=constructor&mode=1&span=__proto__&at=1_2_0&search=((")
    assert page.text("#details").startswith("<img src=x>") and "No node of this name" in page.text("#details")
    assert page.run("return [document.images.length, view.camera, view.list]") == [0, None, "findings"]


def test_a_resize_and_a_reload_keep_the_readers_place(page):
    def place():
        return page.run("""return [view, document.activeElement.innerText, byId("list").scrollTop,
                                   byId("list").children.length, picture.scale]""")

    page.search("node")
    page.click("#list .row", "more…")
    page.click("#zoom-in")
    page.click("#list .row", "node104")
    before = place()
    assert before[1].startswith("node104") and before[2] > 1000 and before[3] > 119
    page.resize(1200, 900)
    assert place() == before
    page.call("POST", "/refresh")
    assert place() == before


def test_the_keyboard_reaches_the_picture_and_never_loses_its_place(page):
    def focus():
        return page.run("const at = document.activeElement; return at.id || at.innerText.split('\\n')[0]")

    page.press(*["Tab"] * 5)
    assert focus() == "picture"
    page.click_on("spine01")
    page.press("Right")
    assert page.texts("#spoken") == ["spine02"]
    page.press("Down", "Left", "Left", "Left", "Left", "Right", "Down")
    assert page.run("return picture.scene.chosen.port.peer.node.name") == "leaf02"
    page.press("+", "Shift+Right")
    assert page.run("return view.camera.x > picture.layout.width / 2")
    page.press("0", "Enter", "Down", "Down", "Enter")
    assert page.run("return view.camera") is None and page.text("#details h2").startswith("leaf02")
    assert page.run("return byId('details').contains(document.activeElement)")
    page.press("Escape")
    assert focus() == "picture" and not page.text("#details")
    page.press("/", *"acme", "Down", "Down", "Down", "Enter")
    assert focus() == "node002 mlx5_0" and page.text("#details h2").startswith("node002")
