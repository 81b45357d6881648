"""The shell blocks of docs/gitops.md, run in order on two fabrics. Each starts by saying where it runs."""
import re

import pytest

from support.fabrics import fat_tree
from support.hosts import Hosts
from support.repositories import has_taken
from support.runner import ROOT

NET = fat_tree(3, 2, 2)
NODES = {"mgmt1": "node01 mlx5_0", "mgmt2": "node03 mlx5_0"}
ACME, NEWCOMER = "node05 mlx5_0", "node06 mlx5_0"
EDITOR = f"""#!/usr/bin/python3
import sys, yaml
spec = yaml.safe_load(open(sys.argv[1]))
spec["partitions"][-1]["full"].append("{NEWCOMER}")
yaml.safe_dump(spec, open(sys.argv[1], "w"))
"""


class Reader(Hosts):
    def __init__(self, home, fabrics):
        super().__init__(home, fabrics, {host: NET.id(node) for host, node in NODES.items()})
        home.write("bin/editor", EDITOR).chmod(0o755)
        conf = f"Default=0x7fff: ALL=limited, SELF=full;\nacme=0x10: {NET.port_guid(ACME):#x}=full;\n"
        self.opensm = fabrics[0].start_opensm("-P", fabrics[0].write("partitions.conf", conf))
        fabrics[1].run("apply", "--auto-approve", "-f", fabrics[1].write("up.yaml", "version: 1\n"))

    def systemctl(self, action, name, host):
        if (action, name) == ("disable --now", "opensm"):
            self.opensm.terminate()
            self.opensm.wait(60)
        else:
            super().systemctl(action, name, host)

    def is_in_acme(self):
        return "0x8010" in self.fabrics[0].tool("smpquery", "-D", "pkeys", "0", SIM_HOST=NET.id(NEWCOMER)).stdout


@pytest.fixture
def reader(fabctl, ibsim):
    reader = Reader(fabctl, [ibsim(NET.text()), ibsim(fat_tree(2, 2, 2).text())])
    yield reader
    reader.close()


def test_the_page_leads_from_an_empty_repository_to_two_managers_and_two_fabrics(reader):
    page = (ROOT / "docs/gitops.md").read_text()
    sections = dict(re.findall(r"^## (?:\d\. )?(.*)\n((?:(?!## ).*\n)*)", page, re.M))

    def follow(heading):
        return "".join(map(reader.follow, re.findall(r"^```sh\n(.*?)^```", sections.pop(heading), re.M | re.S)))

    follow("Capture the fabric")
    follow("Start a master and a standby")
    master, standby = (reader.daemons[host, "fabctl"] for host in NODES)
    master.wait(lambda status: [peer["log"] for peer in status["managers"]] == ["same"], role="master", sync="in-sync")
    assert re.search("standby.* log same", master.run("status").stdout) and not reader.is_in_acme()

    assert re.search(r"2 .* commit .* Ada .* Give acme one more server", follow("Make a change"))
    standby.wait(lambda status: status["git"]["commit"] == reader.shell("git rev-parse HEAD", "mgmt1").strip())
    assert reader.is_in_acme()
    follow("Roll back")
    assert not reader.is_in_acme()
    follow("Confirm or revert")
    assert reader.is_in_acme() and standby.history("source") == ["commit", "commit", "rollback", "apply", "confirm"]

    assert "Describe west" in follow("Several fabrics")
    tip = reader.shell("git rev-parse HEAD", "mgmt1").strip()
    assert reader.daemons["mgmt1", "fabctl@west"].wait(has_taken(tip), sync="in-sync")["fabric"]["switches"] == 4
    assert "No drift" in follow("Audits and plans in CI")
    assert "No changes" in follow("Apply from CI")
    reader.shell("git checkout HEAD~2 fabric.yaml", "mgmt1")
    assert "Apply complete" in follow("Saved plans") and not reader.is_in_acme()
    assert [heading for heading, text in sections.items() if "```sh" in text] == []
