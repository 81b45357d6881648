"""The page that fabctl report writes, and what the live one asks. tests/monitoring opens them in a browser."""
import json
import re
from urllib.parse import urlencode

from support.fabrics import fat_tree
from support.listening import listening
from support.runner import ROOT, wait_until


def data_of(page):
    return json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>', page, re.S)[1])


def test_the_page_stands_alone_and_descriptions_stay_text(fabctl):
    tree, hostile = fat_tree(), "</script><!--<script>alert(1)</script> @@style@@"
    tree.cable("leaf01", tree.host(hostile))
    fabctl.run("report", "--sim", fabctl.write("cold.net", tree.text()), "-o", "map.html")
    page = (fabctl.dir / "map.html").read_text()
    assert page.count("<script") == page.count("</script") == 2 and "<!--" not in page
    assert not re.search(r"https?:|src=|url\(|@import", page)
    assert hostile in [text for node in data_of(page)["nodes"] for text in node[0]]


def test_the_load_counts_the_host_pairs(fabctl):
    fabctl.run("apply", "-f", fabctl.write("plain.yaml", "version: 1\n"),
               "--sim", fabctl.write("cold.net", fat_tree().text()), "--sim-save", "live", "--auto-approve")
    nodes = data_of(fabctl.run("report", "--sim", "live").stdout)["nodes"]
    # Each of 4 hosts sends to 12 on other leaves.
    assert [sum(port[6] for port in ports) for about, ports in nodes if about[0].startswith("leaf")] == [48] * 4


def test_a_file_that_the_fabric_cannot_hold_still_gives_a_map(fabctl):
    crowded = "".join(f"  - {{name: p{key}, pkey: {key}, index0: true, full: [all]}}\n" for key in (1, 2))
    page = fabctl.run("report", "-f", fabctl.write("f.yaml", "version: 1\npartitions:\n" + crowded),
                      "--sim", fabctl.write("cold.net", fat_tree().text())).stdout
    assert "only the cabling could be checked" in data_of(page)["about"]["findings"][0]["message"]


def test_a_dump_shows_its_cabling_and_no_made_up_settings(fabctl):
    data = data_of(fabctl.run("report", "-f", fabctl.write("f.yaml", "version: 1\n"),
                              "--sim", fabctl.write("cold.net", fat_tree().text())).stdout)["about"]
    assert data["cabling_only"] and not data["findings"]
    assert sorted(data["words"]) == ["", "Cabled, 4x EDR", "Down"]


def test_it_spares_its_inputs(fabctl):
    fabctl.run("report", "--sim", fabctl.write("cold.net", fat_tree().text()), "-o", "cold.net", status=1)
    assert (fabctl.dir / "cold.net").read_text() == fat_tree().text()


def test_a_planned_map_leaves_the_simulator_and_the_state_as_they_were(fabctl):
    lab = ROOT / "examples/lab/fabric.yaml"
    page = fabctl.run("report", "-f", lab, "--sim", "declared", "--sim-save", "after", "--state-dir", "state").stdout
    about = data_of(page)["about"]
    assert about["planned"] and not about["cabling_only"] and any(word.startswith("Active") for word in about["words"])
    after = data_of(fabctl.run("report", "--sim", "after").stdout)["about"]
    assert not any(word.startswith("Active") for word in after["words"])
    assert not (fabctl.dir / "state").exists()


def test_a_what_if_reroutes_only_its_simulation(ibsim):
    lab = ibsim(fat_tree().text())
    lab.run("apply", "-f", lab.write("plain.yaml", "version: 1\n"), "--auto-approve")
    data = data_of(lab.run("report", "--without", "spine01", **lab.counting()).stdout)
    assert data["about"]["planned"] and data["about"]["without"] == ["spine01"]
    assert [max(port[6] for port in ports) for about, ports in data["nodes"] if about[0].startswith("leaf")] == [48] * 4
    assert lab.counts().gets and not lab.take_sets()
    lab.run("audit", "-f", "plain.yaml")


def test_explain_needs_hosts_and_routes(fabctl):
    lab = ("report", "-f", ROOT / "examples/lab/fabric.yaml", "--sim", "declared", "-o", "map.html")
    assert "nowhere" in fabctl.run(*lab, "--explain", "nowhere", status=1).stderr
    assert "give both" in fabctl.run(*lab, "--since", "1h", status=1).stderr
    assert "--since: " in fabctl.run(*lab, "--explain", "all", "--since", "soon", status=1).stderr
    assert "only the cabling" in fabctl.run("report", "--sim", fabctl.write("cold.net", fat_tree().text()),
                                            "--explain", "all", status=1).stderr
    assert not (fabctl.dir / "map.html").exists()


def test_questions_are_checked_bounded_and_send_nothing(fabctl):
    def ask(path, **query):
        return wait_until(lambda: (reply := daemon.ask(f"{path}?{urlencode(query)}")).status != 429 and reply, path)

    def mads():
        return [value for name, value in daemon.metrics().items() if "smps_total" in name or "polls_total" in name]

    file = fabctl.write("f.yaml", "version: 1\nsubnet: {manager: {sweep_interval: 1h, rescan_interval: 720h}}\n"
                                  "health: {interval: 1h}\n")
    with listening(fabctl, "-f", file, "--sim", fabctl.write("tree.net", fat_tree().text()), "--state-dir", "state") \
            as daemon:
        for path, query, error in [
            ("/timeline", {"since": "soon"}, "since: "), ("/timeline", {"node": "leaf01"}, "GUID"),
            ("/counters", {}, "name a port"), ("/counters", {"node": "0x1", "port": "256"}, "port: "),
            ("/explain", {}, "name some hosts"), ("/explain", {"hosts": b"\xff"}, "name some hosts"),
            ("/explain", {"hosts": "nowhere"}, "nowhere"), ("/explain", {"hosts": "node01,/(a+)+b/"}, "regular"),
            ("/explain", {"hosts": "n[1-999][1-999]"}, "4,096"), ("/explain", {"hosts": "a[1-4000],b[1-4000]"}, "4096"),
            ("/explain", {"hosts": ",".join(["*"] * 300)}, "256 parts"),
        ]:
            reply = ask(path, **query)
            assert reply.status == 400 and error in reply.text, (path, query, reply.text)
        fabctl.run("job", "start", "4711", "node[01-02] mlx5_0", "--state-dir", "state")
        wait_until(lambda: ask("/explain", hosts="job:4711").status == 200, "the job")
        assert len(json.loads(ask("/explain", hosts="job:4711").text)["crossed"]) == 2
        assert json.loads(ask("/counters", node="0x1", port=1).text)["points"] == []
        assert "role" in [event["event"] for event in json.loads(ask("/timeline").text)["events"]]
        wait_until(lambda: mads() == (ask("/explain", hosts="all").status == 200 and mads()), "answers with no packet")
        assert any(daemon.ask("/explain?hosts=node[01-4000]").status == 429 for _ in range(10000))
        assert daemon.ask("/healthz").status == 200
