"""Each example runs as it stands, on the topology that it declares."""
import pytest

from support.runner import ROOT

EXAMPLES = sorted((ROOT / "examples").glob("*/fabric.yaml"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.parent.name)
def test_example_comes_up_and_then_matches(fabctl, example):
    assert fabctl.json("validate", "-f", example)["findings"] == []
    applied = fabctl.json("apply", "-f", example, "--sim", "declared", "--sim-save", "up.snap", "--auto-approve")
    assert applied["summary"]["sets"] > 0 and applied["routes"]["after"]["sound"]
    assert applied["summary"]["errors"] == applied["summary"]["warnings"] == 0
    audit = fabctl.json("audit", "-f", example, "--sim", "up.snap")
    assert audit["summary"]["sets"] == audit["summary"]["warnings"] == 0
