"""The gate, as the commands with no daemon pass it."""
import gzip

import pytest

from support.fabrics import fat_tree

RED = "  - {name: red, pkey: 0x10, full: ['/node0[23]/']}\n"
BLUE = "  - {name: blue, pkey: 0x20, full: ['/node0[56]/']}\n"
TENANTS = "version: 1\npartitions:\n" + RED + BLUE
ON_THE_FABRIC = ("--sim", "live.snap", "--sim-save", "live.snap", "--state-dir", "state")


def apply(site, *options, status=0):
    return site.run("apply", "--auto-approve", *ON_THE_FABRIC, *options, status=status)


def plan(site, *options):
    return site.json("plan", "--sim", "live.snap", "--state-dir", "state", *options)


def talk(site, a, b):
    done = site.run("trace", a, b, "--sim", "live.snap", "--state-dir", "state", status=None)
    assert done.returncode in (0, 2), done.stderr
    return done.returncode == 0


def describe(site, old, new):
    """As root on that host would."""
    snapshot = site.dir / "live.snap"
    plain = gzip.decompress(snapshot.read_bytes())
    assert old.encode().ljust(64, b"\0") in plain
    snapshot.write_bytes(gzip.compress(plain.replace(*(name.encode().ljust(64, b"\0") for name in (old, new)))))


def port(host):
    return hex(fat_tree(3, 2, 2).port_guid(f"{host} mlx5_0"))


@pytest.fixture
def site(fabctl):
    fabctl.write("fabric.yaml", TENANTS)
    fabctl.write("fabric.net", fat_tree(3, 2, 2).text())
    fabctl.run("apply", "--auto-approve", "--sim", "fabric.net", "--sim-save", "live.snap", "--state-dir", "state")
    return fabctl


@pytest.mark.parametrize("text, cause", [
    ("version: 1\n", "has no partitions"),
    (TENANTS + "  - {name: default, full: [all]}\n", "full member of the default partition"),
    (TENANTS + "subnet: {enforce_partitions: false}\n", "switch enforcement off"),
])
@pytest.mark.parametrize("state", ["state", "lost"])
def test_a_file_that_ends_the_separation_needs_the_flag(site, text, cause, state):
    site.write("fabric.yaml", text)
    for command in ("plan",), ("plan", "--out", "x.plan"), ("apply", "--auto-approve"):
        message = site.run(*command, "--sim", "live.snap", "--state-dir", state, status=1).stderr
        assert cause in message and "--allow-disruption" in message
    assert not (site.dir / "x.plan").exists()
    site.run("plan", "--out", "x.plan", "--allow-disruption", "--sim", "live.snap", "--state-dir", state)
    assert site.json("apply", "x.plan", "--sim", "live.snap", "--state-dir", state)["summary"]["sets"] > 0


def test_a_move_a_new_tenant_and_shared_storage_need_none(site):
    site.write("fabric.yaml", TENANTS.replace("node0[23]", "node0[25]").replace("node0[56]", "node06") +
               "  - {name: green, pkey: 0x30, full: ['/node03/']}\n"
               "  - {name: storage, pkey: 0x40, full: ['/node04/'], limited: ['/node0[2356]/']}\n")
    apply(site)
    assert talk(site, port("node02"), port("node05")) and talk(site, port("node06"), port("node04"))
    assert not talk(site, port("node02"), port("node06"))


def test_a_file_for_another_fabric_is_refused_even_with_the_flag(site):
    site.write("fabric.yaml", TENANTS + "topology: {switches: ['store[1-2]']}\n")
    assert "for another fabric" in apply(site, "--allow-disruption", status=1).stderr


def test_a_new_name_grants_nothing_until_an_apply_has_shown_it(site):
    site.run("plan", "--out", "earlier.plan", "--sim", "live.snap", "--state-dir", "state")
    describe(site, "node04 mlx5_0", "node02b mlx5_0")
    audit = site.json("audit", "--sim", "live.snap", "--state-dir", "state", status=2)
    assert [finding["kind"] for finding in audit["findings"] if finding["severity"] == "error"] == ["identity"]
    site.run("apply", "earlier.plan", *ON_THE_FABRIC, status=None)
    assert not talk(site, port("node04"), port("node02"))

    shown = site.json("plan", "--out", "later.plan", "--sim", "live.snap", "--state-dir", "state")
    assert any("node02b mlx5_0" in change["message"] for change in shown["changes"])
    site.run("apply", "later.plan", *ON_THE_FABRIC)
    assert talk(site, port("node04"), port("node02"))
    assert plan(site)["changes"] == []


def test_a_second_claimant_is_not_accepted_by_a_plain_apply(site):
    describe(site, "node05 mlx5_0", "node02 mlx5_0")
    apply(site, status=None)
    assert talk(site, port("node02"), port("node03")) and not talk(site, port("node05"), port("node03"))
    assert ("identity", "error") in {(finding["kind"], finding["severity"]) for finding in plan(site)["findings"]}
