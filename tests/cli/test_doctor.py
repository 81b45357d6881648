"""fabctl doctor, on the simulator. The unit tests cover the machine's faults."""
from support.fabrics import fat_tree


def test_it_warns_of_default_keys(fabctl):
    checks = fabctl.json("doctor", "--sim", fabctl.write("cold.net", fat_tree().text()))["checks"]
    warnings = [check for check in checks if check["check"] == "default-keys"]
    assert len(warnings) == 3 and all(check["remedy"] for check in warnings)


def test_a_key_file_that_others_can_read_is_a_problem(fabctl):
    fabctl.write("keys", "m_key = 0x1f2e3d4c5b6a7988\n").chmod(0o644)
    done = fabctl.run("doctor", "--sim", fabctl.write("cold.net", fat_tree().text()), "--key-file", "keys", status=1)
    assert "problem  " in done.stdout and "keys" in done.stdout and "1f2e3d4c" not in done.stdout + done.stderr


def test_a_bundle_is_made_although_the_fabric_cannot_be_read(fabctl):
    fabctl.run("doctor", "--sim", "absent.net", "--bundle", "report.tar.gz", status=1)
    assert "absent.net" in fabctl.tool("tar", "-xzOf", "report.tar.gz", "fabctl-bundle/doctor.txt").stdout
    assert "No such file" in fabctl.run("doctor", "--sim", "absent.net", "--bundle", "absent/x", status=1).stderr
