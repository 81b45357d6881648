"""The daemon's live map in a real browser, with ibsim's cables and counters."""
import time

import pytest

from support.fabrics import fat_tree
from support.ibsim import Ibsim
from support.listening import listening
from support.runner import wait_until

TREE = fat_tree(leaves=4, spines=2, hosts=30)
FILE = "version: 1\nhealth: {interval: 200ms}\n"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The tests share a daemon, so each has cables of its own, and puts them back."""
    lab = Ibsim(tmp_path_factory.mktemp("live"), TREE.text())
    try:
        with listening(lab, "-f", lab.write("fabric.yaml", FILE)) as lab.daemon:
            yield lab
    finally:
        lab.close()


@pytest.fixture
def page(browser, lab):
    browser.open(lab.daemon.url)
    browser.await_text("#census", "120 hosts · 6 switches · 128 links · master, in-sync")
    yield browser
    # Chromium logs these answers too, though the page expects them.
    assert not [error for error in browser.errors() if "/healthz" not in error and "status of 429" not in error]


def cable(lab, verb, node, port=None):
    lab.console(f'{verb} "{TREE.id(node)}"' + (f"[{port}]" if port else ""))


def set_counter(lab, node, port, value, name="SymbolErrorCounter"):
    lab.console(f'PerformanceSet "{TREE.id(node)}"[{port}] PortCounters.{name}={value}')


def test_a_pulled_cable_stays_on_the_timeline_and_leads_to_the_picture(lab, page):
    def rows(kind):
        return [text for text in page.texts("#list .row") if f"\n{kind}\n" in text and "leaf02:31" in text]

    page.click("#tabs button", "Timeline")
    began = time.time()
    cable(lab, "Unlink", "leaf02", 31)
    wait_until(lambda: rows("link-down"), "the page to follow by itself")
    page.await_text("#census", "127 links")
    assert page.pixels("error") > 100
    cable(lab, "ReLink", "leaf02", 31)
    page.await_text("#census", "128 links")
    page.await_text("#list .row", "came up")
    assert page.pixels("fine") > 100
    times = page.run("return picture.scene.timeline.events.map(event => [event.event, event.time / 1000])")
    down, up = (next(at for kind, at in times if kind == wanted) for wanted in ("link-down", "link-up"))
    assert began - 1 <= down <= up <= time.time()
    assert rows("link-down")[0].startswith(time.strftime("%H:%M:%S", time.localtime(down)))

    page.click("#list .row", "is lost")
    assert page.chosen_link() == ["leaf02:31", "spine01:2"]
    assert "is lost" in page.text("#details") and "came up" in page.text("#details")
    page.press("Escape")
    page.click("#tabs button", "Findings")
    page.click("#strip .error")
    assert page.chosen_link() == ["leaf02:31", "spine01:2"] and "is lost" in page.text("#list .row.chosen")


def test_the_readers_place_outlasts_news_and_the_loss_of_what_is_chosen(lab, page):
    def place():
        return page.place_of(host), page.run("""return [view, document.activeElement.innerText.split("\\n")[0],
            byId("list").scrollTop, byId("list").children.length, picture.scale]""")

    host = "node104 mlx5_0"
    page.search("node")
    page.click("#list .row", "more…")
    page.click("#zoom-in")
    page.click("#list .row", host)
    before = place()
    assert before[1][1] == host and before[1][2] > 1000 and before[1][3] > 120
    assert page.run("return document.documentElement.scrollWidth <= innerWidth"), "all six tabs fit"
    for verb, node, census in (("Unlink", host, "119 hosts"), ("ReLink", host, "120 hosts"),
                               ("Unlink", "leaf04", "90 hosts · 5 switches"), ("ReLink", "leaf04", "128 links")):
        cable(lab, verb, node)
        page.await_text("#census", census)
        assert place() == before, (verb, node)
        assert ("Out of reach since" in page.text("#details")) == (verb == "Unlink")


def test_errors_show_in_the_first_view_and_from_either_end(lab, page):
    before = page.pixels("error")
    set_counter(lab, "leaf03", 32, 4321)
    lab.daemon.await_polls()
    page.show(lab.daemon.url)
    page.await_text("#list", "leaf03:32")
    assert page.pixels("error") > before + 200
    page.search("spine02:3")
    page.press("Enter")
    link = page.text("#details .row.chosen")
    assert "At spine02:3: clean" in link and "At leaf03:32: symbol_errors 4,321" in link


def test_a_drained_link_has_its_reason(lab, page):
    lab.run("drain", "leaf01:31", "--reason", "ticket <i>4711</i>")
    page.await_text("#list", "ticket <i>4711</i>")
    page.click_on("spine01")
    assert "Drained by an operator, since" in page.text("#details") and "ticket <i>4711</i>" in page.text("#details")
    lab.run("undrain", "leaf01:31")


def test_a_page_that_has_lost_its_daemon_does_not_say_in_sync(fabctl, browser):
    with listening(fabctl, "--sim", fabctl.write("tree.net", fat_tree().text()), "--state-dir", "state") as daemon:
        browser.open(daemon.url)
        browser.await_text("#census", "master, in-sync")
        assert not browser.text("#banner") and not browser.errors()
    wait_until(lambda: "does not answer" in browser.text("#verdict"), "the page to notice")
    assert "in-sync" not in browser.text("body") and browser.text("#banner").startswith("Out of date")
    assert browser.run("return document.title") == "Out of date: Fabric map"


def test_explain_draws_a_jobs_routes_and_ranks_its_causes(lab, page):
    set_counter(lab, "leaf01", 32, 5000)
    set_counter(lab, "leaf04", 32, 6000)
    lab.daemon.await_polls()
    page.click("#tabs button", "Explain")
    page.type("#hosts", "node[03-10,71-78]")
    page.press("Enter")
    page.await_text("#list", "16 adapters")
    told = lab.json("explain", "node[03-10,71-78]", status=2)
    drawn = page.run("return [...picture.scene.crossed].map(link => link.ends.map(end => [end.node.guid, end.number]))")
    assert sorted(map(sorted, drawn)) == \
        sorted(sorted([end["node_guid"], end["port"]] for end in link["ends"]) for link in told["links"])
    assert page.text("#list .row").startswith("1. leaf01:32 <-> spine02:1")
    assert not any("leaf04:32 <->" in row for row in page.texts("#list .row"))
    assert page.pixels("error") > 200 and page.pixels("accent") > 500
    page.click("#list .row", "1. ")
    assert page.chosen_link() == ["leaf01:32", "spine02:1"]

    lab.run("report", "--explain", "node[03-10,71-78]", "--since", "1h", "-o", "map.html")
    page.show((lab.dir / "map.html").as_uri())
    assert page.text("#list .row").startswith("1. leaf01:32 <-> spine02:1") and page.pixels("error") > 200
    assert page.run("return [picture.scene.crossed.size, performance.getEntriesByType('resource').length]") == \
        [len(drawn), 0]


def test_a_links_counters_are_plotted_live_and_in_a_report(lab, page):
    page.search("node50")
    page.press("Enter")
    page.await_text("#details", "Counters over 1d")
    set_counter(lab, "leaf02", 20, 70)
    set_counter(lab, "node50 mlx5_0", 1, 9000, "PortXmitWait")
    page.await_text("#details figure", "symbol_errors at leaf02:20")
    page.await_text("#details figure", "transmit_wait at node50 mlx5_0:1")
    page.click("#spans button", "1h")
    page.await_text("#details figure", "+70, peak")
    bar, plot = (page.run(f"return document.querySelector('{each}').getBoundingClientRect().toJSON()")
                 for each in ("figure.error .bar", "figure.error .plot"))
    assert bar["height"] > 30 and bar["width"] > 2 and -1 < plot["right"] - bar["right"] < 0.1 * plot["width"]

    lab.run("report", "--explain", "node[49-50]", "-o", "map.html")
    page.show((lab.dir / "map.html").as_uri() + "#node=leaf02&port=20&list=timeline")
    assert "+70, peak" in page.text("#details figure") and "master" in page.text("#list")


def test_a_page_whose_daemon_has_lost_the_fabric_says_so_until_it_is_back(lab, page):
    lab.console(f'Error "{TREE.id(TREE.hosts[0])}" 100')
    try:
        page.await_text("#banner", "Out of date: the fabric may have changed since")
        assert "not ok" in page.text("#verdict") and "in-sync" not in page.text("#census")
    finally:
        lab.console(f'Error "{TREE.id(TREE.hosts[0])}" 0')
    page.await_text("#census", "master")
    assert not page.text("#banner")
