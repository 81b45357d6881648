"""What `fabctl explain` selects, on the simulator. Its causes are tested on ibsim, and in the unit tests."""
import shutil

import pytest

from support.daemons import start_daemons
from support.fabrics import fat_tree
from support.runner import ROOT, Runner, wait_until

daemons = pytest.fixture(start_daemons)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Runner(tmp_path_factory.mktemp("site"))
    shutil.copy(ROOT / "examples/gpu-cluster/fabric.yaml", site.dir)
    site.run("apply", "--sim", "declared", "--sim-save", "live", "--auto-approve")
    return site


def explain(site, *words, **options):
    return site.json("explain", "-f", "fabric.yaml", "--sim", "live", *words, **options)


@pytest.mark.parametrize("words, adapters", [
    (["gpu001 mlx5_0"], 1), (["gpu001"], 8), (["gpu[001-003,007],gpu009"], 40), (["gpu001", "gpu[001-002]"], 16),
    (["/^gpu00[1,2]{1,2} mlx5_0/"], 2)])
def test_host_lists(site, words, adapters):
    found = explain(site, *words)
    assert (found["summary"]["adapters"], found["findings"]) == (adapters, [])


def test_a_partition_goes_by_name_or_key(site):
    links = [explain(site, word)["links"] for word in ("production", "partition:production", "partition:0x10")]
    assert links[0] and links[0] == links[1] == links[2]


@pytest.mark.parametrize("words, missing", [
    (["gpu[001,999]"], "gpu999"), (["gpu001", "gpu999"], "gpu999"),
    (["gpu002 mlx5_3", "--without", "gpu002 mlx5_3"], "gpu002 mlx5_3"),
    (["gpu[001-002]", "--without", "gpu002 mlx5_3"], "gpu002 mlx5_3")])
def test_what_is_not_in_the_fabric_comes_first(site, words, missing):
    first = explain(site, *words, status=2)["findings"][0]
    assert (first["kind"], first["subject"]) == ("node-missing", missing)


@pytest.mark.parametrize("words, message", [
    (["gpx001"], "no node is called `gpx001`"), (["spine1"], "selects no host"), (["gpu[001"], "cannot expand"),
    ([""], "write a selector"), (["gpu001,"], "write a selector"), (["/^none/", "gpu001"], "selects no host"),
    (["partition:none"], "no partition is called"), (["partition:0x77"], "no host holds"),
    (["job:none"], "no job is called"), (["gpu001", "--since", "soon"], "--since"),
    (["gpu001", "--since", "1h", "--interval", "1s"], "give one of them"), (["gpu001", "--top", "0"], "--top")])
def test_bad_input_is_explained(site, words, message):
    assert message in site.run("explain", "-f", "fabric.yaml", "--sim", "live", *words, status=1).stderr


@pytest.mark.parametrize("change, deed", [
    ("subnet: {mtu: 1024}", "lowered the MTU of"),
    ("qos: {classes: [{name: bulk, sl: 1, vl: 1, weight: 10}]}", "changed the lanes")])
def test_a_file_that_changes_the_links_is_a_cause(fabctl, daemons, change, deed):
    fabctl.write("net", fat_tree(leaves=2, hosts=2).text())
    daemon = daemons(fabctl, "one", "-f", fabctl.write("fabric.yaml", "version: 1\n"), "--sim", "net")
    daemon.wait(sync="in-sync")
    assert daemon.json("explain", "node[02-03]")["findings"] == []
    fabctl.write("new.yaml", f"version: 1\n{change}")
    daemon.run("apply", "-f", "new.yaml", "--auto-approve", "--allow-disruption")
    daemon.wait(sync="in-sync")
    first = wait_until(lambda: daemon.json("explain", "node[02-03]", status=None)["findings"], "the cause")[0]
    assert (first["kind"], first["subject"]) == ("revision", "revision 2") and deed in first["evidence"]


def test_jobs_and_clients_partitions_are_routine_and_no_cause(fabctl, daemons):
    fabctl.write("fabric.yaml", "version: 1\nrouting: {traffic: partitions}\n"
                 "delegations: [{name: slurm, pkeys: 0x100-0x1ff, ports: ['node[02-08] mlx5_0']}]\n")
    daemon = daemons(fabctl, "one", "-f", "fabric.yaml", "--sim", fabctl.write("net", fat_tree(4, 2, 2).text()))
    daemon.wait(sync="in-sync")
    daemon.run("job", "start", "first", "node[03,01]")
    daemon.run("job", "start", "second", "node[02,05]")
    daemon.run("partition", "add", "auto", "node[04,06]", "--as", "slurm", "--name", "ten")
    for hosts in "job:first", "job:second", "partition:slurm/ten":
        answer = daemon.json("explain", hosts)
        assert answer["summary"]["adapters"] == 2 and "reroute" not in [note["kind"] for note in answer["context"]]
    events = daemon.json("events", "--kind", "applied,reroute")["events"]
    assert "reroute" in [event["event"] for event in events]
    assert [event["revision"] for event in events if not event.get("routine")] == [1]
