"""The shell blocks of docs/gitops.md, run in order on two fabrics. Each starts by saying where it runs."""
import re
import shlex

import pytest

from support.daemons import Daemon
from support.fabrics import fat_tree
from support.repositories import Repository, has_taken
from support.runner import FABCTL, ROOT

NET = fat_tree(3, 2, 2)
NODES = {"mgmt1": "node01 mlx5_0", "mgmt2": "node03 mlx5_0"}
ACME, NEWCOMER = "node05 mlx5_0", "node06 mlx5_0"
EDITOR = f"""#!/usr/bin/python3
import sys, yaml
spec = yaml.safe_load(open(sys.argv[1]))
spec["partitions"][-1]["full"].append("{NEWCOMER}")
yaml.safe_dump(spec, open(sys.argv[1], "w"))
"""


class Reader:
    """A host's /etc and /var are in a directory of its name, and the adapter mlx5_1 is on the second fabric."""

    def __init__(self, home, fabrics):
        self.home, self.fabrics, self.daemons = home, fabrics, {}
        self.repository = Repository(home.dir / "server")
        for host in NODES:
            (home.dir / host / "etc/default").mkdir(parents=True)
        key = (self.repository.home / "ada.pub").read_text()
        home.write(".ssh/id_ed25519.pub", key)
        home.write(".ssh/id_ed25519", (self.repository.home / "ada").read_text()).chmod(0o600)
        home.write(".ssh/known_hosts", f"git.example.org {key}")
        home.write(".gitconfig", "[user]\nname = Ada\nemail = ada@example.org\n")
        home.write("bin/editor", EDITOR).chmod(0o755)
        (home.dir / "bin/fabctl").symlink_to(FABCTL)
        conf = f"Default=0x7fff: ALL=limited, SELF=full;\nacme=0x10: {NET.port_guid(ACME):#x}=full;\n"
        self.opensm = fabrics[0].start_opensm("-P", fabrics[0].write("partitions.conf", conf))
        fabrics[1].run("apply", "--auto-approve", "-f", fabrics[1].write("up.yaml", "version: 1\n"))

    def place(self, text, host):
        """The fabric that the text speaks of, and the text with this test's paths and devices."""
        fabric = self.fabrics["mlx5_1" in text]
        text = re.sub(r"(?:(mgmt\d):|(?<![\w.]))/(etc|var)/",
                      lambda at: f"{self.home.dir}/{at[1] or host}/{at[2]}/", text)
        for shown, real in [("/usr/share/fabctl", ROOT), ("ssh mgmt1 ", ""), ("mlx5_1", "ibsim0"),
                            ("git@git.example.org:fabric.git && cd", f"{self.repository.url} fabric && cd"),
                            ("git@git.example.org:fabric.git", self.repository.url),
                            ("ssh-keygen -F", "ssh-keygen -f ~/.ssh/known_hosts -F")]:
            text = text.replace(shown, str(real))
        return fabric, text

    def shell(self, script, host):
        fabric, script = self.place(script, host)
        return fabric.tool("bash", "-eo", "pipefail", "-c", f"cd; [ ! -d fabric ] || cd fabric\n{script}",
                           stdin="yes\n", HOME=str(self.home.dir), EDITOR="editor", SIM_HOST=NET.id(NODES[host]),
                           PATH=f"{self.home.dir}/bin:{fabric.env['PATH']}", SSH_AUTH_SOCK="", GIT_CONFIG_NOSYSTEM="1",
                           FABCTL_STATE_DIR=f"{self.home.dir}/{host}/var/lib/fabctl").stdout

    def start_unit(self, name, host):
        """As systemd would, but for the sandbox."""
        unit = (ROOT / "contrib/systemd" / (re.sub("@.*", "@", name) + ".service")).read_text()
        _, unit = self.place(unit.replace("%i", name.partition("@")[2]), host)
        settings = open(re.search(r"^EnvironmentFile=-?(.*)", unit, re.M)[1]).read().replace("\\\n", "")
        options = dict(line.split("=", 1) for line in settings.splitlines())["FABCTL_OPTIONS"]
        words = shlex.split(re.search(r"^ExecStart=fabctl run (.*)", unit, re.M)[1].replace("$FABCTL_OPTIONS", options))
        fabric = self.fabrics["ibsim0" in options]
        daemon = self.daemons[host, name] = Daemon(fabric, f"{host}-{name}", *words, SIM_HOST=NET.id(NODES[host]))
        daemon.state = words[words.index("--state-dir") + 1]
        daemon.wait(lambda status: status["role"] != "discovering" and status["sync"] != "converging")

    def follow(self, block):
        """Returns what it printed. A line with systemctl is carried out after the rest of its block."""
        printed = ""
        for host in re.findall(r"mgmt\d", block.splitlines()[0]) or ["mgmt1"]:
            printed += self.shell(re.sub(r"^systemctl .*", "", block, flags=re.M), host)
            for action, name in re.findall(r"^systemctl (\w+) --now (\S+)$", block, re.M):
                if action == "enable":
                    self.start_unit(name, host)
                else:
                    assert (action, name) == ("disable", "opensm")
                    self.opensm.terminate()
                    self.opensm.wait(60)
        return printed

    def is_in_acme(self):
        return "0x8010" in self.fabrics[0].tool("smpquery", "-D", "pkeys", "0", SIM_HOST=NET.id(NEWCOMER)).stdout


@pytest.fixture
def reader(fabctl, ibsim):
    reader = Reader(fabctl, [ibsim(NET.text()), ibsim(fat_tree(2, 2, 2).text())])
    yield reader
    for daemon in reader.daemons.values():
        daemon.kill()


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
