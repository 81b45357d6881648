"""fabctl health, on the simulator. Counters with errors are tested on ibsim, and in the unit tests."""
import pytest

from support.fabrics import fat_tree


def test_a_cold_fabric_is_not_called_healthy(fabctl):
    assert "not Active" in fabctl.run("health", "--sim", fabctl.write("cold.net", fat_tree().text()), status=1).stderr


def test_it_reads_both_ends_of_every_link(fabctl):
    fabctl.write("fabric.yaml", "version: 1\nhealth:\n  thresholds: [{counter: link_downs, per_hour: 3}]\n")
    fabctl.run("apply", "--sim", fabctl.write("cold.net", fat_tree().text()), "--sim-save", "live", "--auto-approve")
    summary = fabctl.json("health", "--sim", "live", "--interval", "2min")["summary"]
    assert (summary["basis"], summary["ports_read"], summary["ports_silent"]) == ("sample", 48, 0)
    warning = fabctl.run("health", "-f", "fabric.yaml", "--sim", "live").stderr
    assert "fabric.yaml:3: the limit on link_downs is judged only with" in warning
    # The switch is gone and the routes still lead through it.
    assert "Incomplete" in fabctl.run("health", "--sim", "live", "--without", "spine01", status=1).stdout


@pytest.mark.parametrize("interval", ["0", "-5s", "soon", "5 days", "25h", "nan", ""])
def test_a_bad_interval_is_explained(fabctl, interval):
    assert "give a duration" in fabctl.run("health", "--sim", "none", f"--interval={interval}", status=1).stderr
