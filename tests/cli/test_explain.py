"""What `fabctl explain` selects, on the simulator. Its causes are tested on ibsim, and in the unit tests."""
import shutil

import pytest

from support.runner import ROOT, Runner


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
