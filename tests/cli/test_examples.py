"""Each example runs as it stands, on the topology that it declares."""
import pytest

from support.runner import ROOT

EXAMPLES = sorted((ROOT / "examples").glob("*/fabric.yaml"))


def surprises(report):
    """An engine that separates paths by SL always says so."""
    return [finding for finding in report["findings"]
            if finding["severity"] == "warning" and "ask the SA for their SL" not in finding["message"]]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.parent.name)
def test_example_comes_up_and_then_matches(fabctl, example):
    assert fabctl.json("validate", "-f", example)["findings"] == []
    applied = fabctl.json("apply", "-f", example, "--sim", "declared", "--sim-save", "up.snap", "--auto-approve")
    assert applied["summary"]["sets"] > 0 and applied["routes"]["after"]["sound"]
    assert applied["summary"]["errors"] == 0 and not surprises(applied)
    audit = fabctl.json("audit", "-f", example, "--sim", "up.snap")
    assert audit["summary"]["sets"] == 0 and not surprises(audit)
