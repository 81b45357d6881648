"""Ports that an exception switches off. ibsim goes on giving such a port a logical state."""
from support.fabrics import fat_tree

FILE = 'version: 1\ntopology: {{exceptions: [{{node: "{}", state: disabled, reason: bad cable}}]}}\n'


def complaints(report):
    return [(finding["kind"], finding["subject"]) for finding in report["findings"]
            if finding["kind"] == "exception" or finding["severity"] == "error"]


def test_a_disabled_host_is_neither_unresponsive_nor_taken_for_a_misspelling(ibsim):
    fabric = ibsim(fat_tree(2, 2, 2).text())
    fabric.write("fabric.yaml", FILE.format("node4 mlx5_0"))
    assert complaints(fabric.json("apply", "--auto-approve")) == [("exception", "node4 mlx5_0")]

    fabric.write("fabric.yaml", FILE.format("node02 mlx5_0"))
    fabric.run("apply", "--auto-approve")
    assert "Disabled" in fabric.tool("smpquery", "-D", "portinfo", "0,1", 2).stdout
    assert complaints(fabric.json("audit")) == []
    assert fabric.json("plan")["summary"]["sets"] == 0
