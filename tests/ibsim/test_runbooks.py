"""Each runbook of docs/runbooks.md, followed on a site of its own, and judged by the stock tools."""
import os
import re
import shutil
import textwrap

import pytest

from support.api import Client, entry
from support.daemons import messages
from support.rented_site import MANAGERS, NET, Site, cables, is_pods_uplink
from support.runner import ROOT, wait_until
from support.transcripts import change_file, edit

SECTIONS = dict(re.findall(r"^##? (.*)\n((?:(?!## ).*\n)*)", (ROOT / "docs/runbooks.md").read_text(), re.M))
CODE = re.compile(r"^ *```(.*?)\n(.*?)^ *```$|`([^`]+)`", re.M | re.S)
LIMITED, ACME, GLOBEX, INITECH, HOOLI = "0x7fff", "0x8101", "0x8102", "0x8103", "0x8104"
SCENES = {}


def is_command(text):
    program, _, arguments = text.partition(" ")
    return arguments and (program in ("fabctl", "systemctl", "apt", "ci/fabctl-ci") or
                          shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin"))


class Runbook:
    """Its blocks, and the commands in its sentences. A block with a title is a file to write, or a diff to apply."""

    def __init__(self, site, text):
        self.site, self.done = site, []
        self.left = [("sh", inline) if inline else (language, textwrap.dedent(block))
                     for language, block, inline in CODE.findall(text) if not inline or is_command(inline)]

    def carry_out(self, language, text, host=None):
        if language == "sh":
            text = text.replace("--interval 30s", "--interval 100ms")
            return self.site.follow(f"# On {host}\n{text}" if host else text)
        change_file(self.site.clone, language, text)
        return ""

    def through(self, words, host=None):
        """Goes on up to and including the next code with these words. Returns what that printed."""
        while True:
            self.done.append(self.left.pop(0))
            printed = self.carry_out(*self.done[-1], host)
            print(self.done[-1][1], printed, sep="\n")
            if words in self.done[-1][1]:
                return printed

    def repeat(self, words, host=None):
        return self.carry_out(*next(code for code in self.done if words in code[1]), host)


def scene(heading):
    return lambda function: SCENES.setdefault(heading, function)


def adapter(number):
    return f"node{number:02d} mlx5_0"


def spine_ports(site):
    """The ports by which leaves send up. Those to spine1 are 33 to 36, and those to spine2 37 to 40."""
    return {port for name, table in site.tables().items() if "leaf" in name for port in table.values() if port > 32}


def push_tenant(site, name, old, new):
    edit(site.clone / f"tenants/{name}.yaml", old, new)
    site.follow("git commit -am 'Change a tenant' -m 'Allow-Disruption: yes' && git push")


def await_finding(site, words):
    site.manager().wait(lambda status: words in messages(status))


@scene("Runbooks")
def apply_and_status(site, book):
    edit(site.clone / "tenants/initech.yaml", "21-24", "21-25")
    book.through("fabctl apply")
    assert site.pkeys(adapter(25)) == {LIMITED, INITECH}
    site.settle()
    assert re.search("in-sync.*standby, priority 1, log same", book.through("fabctl status"), re.S)


@scene("Onboard a tenant")
def onboard(site, book):
    before = site.lids(), site.tables()
    site.follow("ci/fabctl-ci publish")
    assert "hooli" in book.through("git push")
    book.through("fabctl trace")
    assert [site.pkeys(adapter(n)) for n in (24, 25, 28, 29)] == \
        [{LIMITED, INITECH}, {LIMITED, HOOLI}, {LIMITED, HOOLI}, {LIMITED}]
    assert (site.lids(), site.tables()) == before


@scene("Offboard a tenant")
def offboard(site, book):
    book.through("fabctl trace")
    assert [site.pkeys(adapter(n)) for n in (20, 21, 24)] == [{LIMITED, GLOBEX}, {LIMITED}, {LIMITED}]
    assert INITECH not in site.query("smpquery", "pkeys", site.lids()["leaf3"], 5)

    site.follow("git rm tenants/globex.yaml && git commit -m Forget && git push\nfabctl reload  # exits 1")
    assert GLOBEX in site.pkeys(adapter(20))
    site.follow("git commit --allow-empty -m Allow -m 'Allow-Disruption: yes' && git push && fabctl reload")
    assert site.pkeys(adapter(20)) == {LIMITED}


@scene("Replace an adapter")
def replace_adapter(site, book):
    for name in "node07", "stor1":
        site.switch_off(f"{name} mlx5_0")
        await_finding(site, f"{name} mlx5_0 is missing")
        site.switch_on(f"new {name}", in_place_of=f"{name} mlx5_0")
    wait_until(lambda: site.pkeys("new node07") == {LIMITED, ACME}, "the new adapter's keys")
    await_finding(site, "is now")
    assert re.search(f"node-replaced.* is now {NET.guids['new stor1']:#018x}", book.through("fabctl status"))
    assert not site.reaches("new stor1", "new node07")
    book.through("fabctl trace")
    assert site.pkeys("new stor1") == {"0xffff"} and site.reaches("new stor1", "new node07")
    site.settle()


@scene("Replace a switch")
def replace_switch(site, book):
    lids = {name: lid for name, lid in site.lids().items() if name in NET.hosts}
    book.through("fabctl drain")
    site.switch_off("spine2")
    await_finding(site, "spine2 is drained, and away")
    assert f"`fabctl undrain {NET.guids['spine2']:#018x}`" in site.follow("fabctl undrain spine2  # exits 1")
    site.switch_on("new spine2", in_place_of="spine2")
    site.manager().wait(lambda status: status["fabric"]["links"] == 68, sync="in-sync")
    assert "spine2: drained" in book.through("fabctl health")
    assert spine_ports(site) == set(range(33, 37))
    site.settle()
    assert site.manager("mgmt2").history("source") == ["commit", "drain", "drain"]
    book.through("fabctl undrain")
    assert spine_ports(site) == set(range(33, 41)) and site.manager().status()["holds"] == []

    site.switch_off("leaf3")
    await_finding(site, "leaf3 is missing")
    for port, (node, there) in NET.links["leaf3"].items():
        site.plug(("new leaf3", port), ("new spine2" if node == "spine2" else node, there))
    site.settle()
    book.repeat("fabctl health")
    assert site.reaches(adapter(17), adapter(13)) and lids.items() <= site.lids().items()
    assert GLOBEX in site.query("smpquery", "pkeys", site.lids()["new leaf3"], 1)


@scene("Add a pod")
def add_pod(site, book):
    lids = site.lids()
    (a, a_peer), *others, (b, b_peer) = filter(is_pods_uplink, cables())
    for cable in (a, b_peer), (b, a_peer), *others:
        site.plug(*cable)
    site.manager().wait(lambda status: status["fabric"]["links"] == 100, sync="drifted")
    assert not site.reaches(adapter(48), "stor1 mlx5_0")
    assert "two cables are swapped" in book.through("fabctl plan")
    for node, port in a, b:
        site.fabric.console(f'Unlink "{NET.id(node)}"[{port}]')
    site.plug(a, a_peer)
    site.plug(b, b_peer)
    wait_until(lambda: "link-" not in book.repeat("fabctl plan"), "the cables to be right")
    book.through("fabctl health")
    site.settle()
    assert site.reaches(adapter(48), "stor1 mlx5_0") and site.reaches("stor1 mlx5_0", adapter(33))
    assert site.pkeys(adapter(48)) == {LIMITED} and lids.items() <= site.lids().items()


@scene("Upgrade firmware")
def upgrade_firmware(site, book):
    """ibsim's devices tell no version, so the check of versions can only warn."""
    before = site.tables()
    book.through("fabctl drain")
    assert spine_ports(site) == set(range(37, 41))
    assert "with spine1 already out of service" in site.follow("fabctl drain spine2 --reason early  # exits 1")
    site.switch_off("spine1")
    await_finding(site, "spine1 is drained, and away")
    site.switch_on("spine1")
    site.manager().wait(lambda status: status["fabric"]["links"] == 68, sync="in-sync")
    assert "spine1 is drained" not in book.through("fabctl status") and spine_ports(site) == set(range(37, 41))
    book.through("fabctl undrain")
    assert site.tables() == before
    assert "the firmware of 2 devices is unknown" in book.through("fabctl inventory")


@scene("Roll back")
def roll_back(site, book):
    push_tenant(site, "acme", "01-12", "01-02")
    site.follow("fabctl reload")
    assert site.pkeys(adapter(12)) == {LIMITED}
    assert "01-02" in book.through("fabctl diff")
    book.through("fabctl rollback")
    site.manager("mgmt2").wait(lambda status: status["spec"]["override"] == "a rollback")
    assert site.pkeys(adapter(12)) == {LIMITED, ACME}
    assert re.search('Revert "Change a tenant".*in-sync', book.through("fabctl status"), re.S)
    site.settle()
    assert site.pkeys(adapter(12)) == {LIMITED, ACME}
    for host in MANAGERS:
        site.manager(host).wait(lambda status: status["spec"]["origin"] == "git")


@scene("Lose a manager")
def lose_manager(site, book):
    before = site.lids(), site.tables()
    site.manager().kill()
    for lost in "etc/fabctl", "var/lib/fabctl":
        shutil.rmtree(site.home.dir / "mgmt1" / lost)
    (site.home.dir / "mgmt1/etc/default/fabctl").unlink()
    site.manager("mgmt2").wait(role="master", sync="in-sync")
    assert re.search("Role +master", book.through("fabctl status"))
    assert f"sm lid {before[0]['mgmt2 mlx5_0']} " in site.query("sminfo", node=adapter(1))
    push_tenant(site, "initech", "21-24", "21-25")
    site.shell("fabctl reload", "mgmt2")
    book.through("systemctl enable")
    site.settle()
    assert "log same" in book.through("fabctl status")
    assert f"sm lid {before[0]['mgmt1 mlx5_0']} " in site.query("sminfo", node=adapter(1))
    assert (site.lids(), site.tables()) == before and site.pkeys(adapter(25)) == {LIMITED, INITECH}

    # mgmt2 misses a change, and then has to run the fabric alone.
    site.manager("mgmt2").stop()
    push_tenant(site, "initech", "21-25", "21-26")
    site.follow("fabctl reload")
    site.manager().kill()
    site.start_unit("fabctl", "mgmt2")
    site.manager("mgmt2").wait(role="master", partitions_held=True)
    # A reload that came before the daemon's own fetch would bring a changed file, which ends the hold.
    site.manager("mgmt2").wait(lambda _: "in no revision yet" in site.shell("fabctl status", "mgmt2"))
    assert re.search("in no revision yet: .*\nThe partitions are held", book.through("fabctl plan"))
    assert "in no revision yet, from Git" in site.shell("fabctl status", "mgmt2")
    book.through("fabctl resume", "mgmt2")
    site.manager("mgmt2").wait(partitions_held=False, sync="in-sync")
    assert "is in force as revision 3: " in site.shell("fabctl reload", "mgmt2")
    assert site.pkeys(adapter(26)) == {LIMITED, INITECH}


@scene("Rotate keys")
def rotate_keys(site, book):
    """ibsim's ports keep no M_Key, so the master's own record must do."""
    def keys(name):
        return dict(re.findall(r"^(\w+) = (0x\w+)", (site.home.dir / name).read_text(), re.M))

    def is_trusted(key, wait_ms=20000):
        """The SA does not answer a wrong key."""
        return "dump" in site.query("saquery", "-t", wait_ms, "--smkey", key, "PKTR", node=adapter(20), status=None)

    lids, old = site.lids(), keys("mgmt1/etc/fabctl/keys")
    assert is_trusted(old["sa_key"])
    book.through("fabctl reload")
    new = keys("mgmt2/etc/fabctl/keys")
    assert new.pop("previous_m_key") == old["m_key"] and not new.items() & old.items()
    assert is_trusted(new["sa_key"]) and not is_trusted(old["sa_key"], 300)
    assert keys("mgmt1/var/lib/fabctl/keys")["m_key"] == new["m_key"]
    book.through("systemctl start")
    site.settle()
    assert "is the default" not in book.through("fabctl doctor")

    edit(site.home.dir / "mgmt1/etc/fabctl/keys", "sa_key", "sa-key")
    assert "keys:3: not a setting" in site.follow("fabctl reload  # exits 1") and is_trusted(new["sa_key"])
    site.manager().kill()
    site.manager("mgmt2").wait(role="master", sync="in-sync", partitions_held=False)
    assert is_trusted(new["sa_key"]) and site.lids() == lids


@scene("Rotate an API token")
def rotate_token(site, book):
    def save(*entries):
        site.home.write("bin/editor", f"#!/bin/sh\nprintf 'clients:\\n{''.join(entries)}' > $1\n").chmod(0o755)

    def answers(token):
        clients = [Client(site.manager(host), Authorization=f"Bearer {token}") for host in MANAGERS]
        return {client.ask("GET", "/resources/pkeys").status for client in clients}

    for host in MANAGERS:
        site.home.write(f"{host}/etc/fabctl/clients.yaml", "clients:\n" + entry("cloud", "old"))
    token, new_entry = re.findall(r"^  \S.*\n", book.through("fabctl token"), re.M)
    assert (answers("old"), answers(token.strip())) == ({200}, {401})
    save(entry("cloud", "old"), new_entry)
    book.through("$EDITOR")
    assert answers("old") == answers(token.strip()) == {200}
    save(new_entry)
    book.repeat("$EDITOR")
    assert (answers("old"), answers(token.strip())) == ({401}, {200})


@scene("Find why a job is slow")
def find_slow_job(site, book):
    before = site.tables()
    site.fabric.console(f'PerformanceSet "{NET.id("leaf1")}"[33] PortCounters.SymbolErrorCounter=5000')
    assert re.search(r"1\. link-health +leaf1:33 .*`fabctl drain leaf1:33`", book.through("fabctl explain"), re.S)
    book.through("fabctl drain")
    assert 33 not in site.tables()["leaf1"].values()
    site.fabric.console(f'Unlink "{NET.id("leaf1")}"[33]')
    await_finding(site, "is drained, and down")
    site.plug(("leaf1", 33), ("spine1", 1))
    site.manager().wait(lambda status: status["fabric"]["links"] == 68, sync="in-sync")
    book.through("--interval")
    assert site.tables() == before


@scene("Upgrade fabctl")
def upgrade_fabctl(site, book):
    """Both packages hold the program under test."""
    for package in "old", "new":
        site.home.write(f"fabric/{package}/fabctl_1_amd64.deb", f"{package}\n")
    site.home.write("bin/apt", '#!/bin/bash\n[ "$1" = install ] && cat "${@: -1}" >> ~/installed\n').chmod(0o755)
    before = site.lids(), site.tables()
    assert re.search(r"Release +\d+\.\d+\.\d+\n", book.through("apt install", "mgmt2"))
    site.settle()
    book.repeat("apt install", "mgmt1")
    site.settle()
    book.through("--allow-downgrades")
    site.settle()
    assert (site.home.dir / "installed").read_text().split() == ["new", "new", "old"]
    assert (site.lids(), site.tables()) == before and site.pkeys(adapter(1)) == {LIMITED, ACME}


@pytest.fixture
def site(fabctl, ibsim):
    site = Site(fabctl, ibsim)
    yield site
    site.close()


@pytest.mark.parametrize("heading", SECTIONS)
def test_a_runbook_does_what_it_says(site, heading):
    book = Runbook(site, SECTIONS[heading])
    SCENES[heading](site, book)
    assert book.left == []
