"""An entry of `include` with `only`: nothing in its files gets past the limit."""
import pytest

LIMITED = "{path: tenants/*.yaml, only: [groups, partitions, guardrails]}"
TENANT = ("version: 1\ngroups: [{name: a, members: 0x11}]\npartitions: [{name: a, pkey: 1, full: group:a}]\n"
          "guardrails: {protected: [a], never: [{from: group:a, to: 0x12}]}\n")


def errors(fabctl, tenant, include=LIMITED, status=1):
    fabctl.write("tenants/a.yaml", tenant)
    fabctl.write("fabric.yaml", f"version: 1\ninclude: [{include}]\npartitions: [{{name: own, pkey: 9}}]\n")
    return [line for line in fabctl.run("validate", status=status).stderr.splitlines() if ": error: " in line
            and not line.startswith("fabctl")]


def test_a_limit_does_not_change_the_digest(fabctl):
    digests = set()
    for include in LIMITED, "tenants/*.yaml", f"{LIMITED}, {LIMITED}":
        errors(fabctl, TENANT, include, status=0)
        digests.add(fabctl.json("validate")["digest"])
    assert len(digests) == 1


@pytest.mark.parametrize("tenant, place, what", [
    ("subnet: {enforce_partitions: false}", "1:1", "`subnet`"),
    ("SUBNET: {enforce_partitions: false}", "1:1", "`subnet`"),
    ("topology: {unexpected: ignore}", "1:1", "`topology`"),
    ("<<: {subnet: {enforce_partitions: false}}", "1:6", "`subnet`"),
    ("include: ../elsewhere.yaml", "1:1", "`include`"),
    ("guardrails: {max_disrupted_ports: 9999}", "1:35", "`max_disrupted_ports`"),
    ("guardrails: {<<: [{max_disrupted_ports: 9999}]}", "1:41", "`max_disrupted_ports`"),
    ("partitions: [{name: default, full: all}]", "1:14", "the default partition (0x7fff)"),
    ("partitions: [{name: Default, full: all}]", "1:14", "the default partition (0x7fff)"),
    ("partitions: [{name: a, pkey: 0xffff, full: all}]", "1:14", "the default partition (0x7fff)"),
    ("partitions: [{name: a, <<: {pkey: 32767}}]", "1:14", "the default partition (0x7fff)"),
    ("partitions: [{name: a, pkey: 1, multicast: [{mgid: 'ff12:401b:8009::ffff:ffff'}, {mgid: 'ff12:601b:8001::1'}]}]",
     "1:52", "an IPoIB group with another partition's P_Key"),
    ("groups: [{name: &n default}]\npartitions: [{name: *n}]", "2:14", "the default partition (0x7fff)"),
])
def test_what_is_beyond_the_limit_is_refused(fabctl, tenant, place, what):
    assert errors(fabctl, tenant) == [
        f"tenants/a.yaml:{place}: error: {what} is not allowed in this file, which fabric.yaml:2:11 includes with "
        "`only: [groups, partitions, guardrails]`; remove it, or move it to fabric.yaml"]


def test_only_may_list_any_section(fabctl):
    errors(fabctl, "topology: {hosts: a}", "{path: tenants/a.yaml, only: topology}", status=0)
    assert "`groups` is not allowed" in errors(fabctl, TENANT, "{path: tenants/a.yaml, only: topology}")[0]


@pytest.mark.parametrize("include", [f"{LIMITED}, tenants/a.yaml", f"./tenants/../tenants/a.yaml, {LIMITED}",
                                     f"{LIMITED}, {LIMITED[:-1]}, exclusive: true}}"])
def test_a_file_has_one_limit(fabctl, include):
    [error] = errors(fabctl, TENANT, include)
    assert "is also included at fabric.yaml:2:11, and the two differ" in error


@pytest.mark.parametrize("setting, refused", [("", True), ("exclusive: false", True), ("exclusive: true", False)])
def test_partitions_may_have_to_be_exclusive(fabctl, setting, refused):
    found = errors(fabctl, f"partitions: [{{name: a, pkey: 1, {setting}}}]", f"{LIMITED[:-1]}, exclusive: true}}",
                   status=int(refused))
    assert ["a.yaml:1:14: error: this partition is not exclusive" in error for error in found] == [True] * refused


def test_the_last_tenant_cannot_open_the_default_partition_by_leaving(fabctl):
    fabctl.write("tenants/a.yaml", "partitions: []\n")
    fabctl.write("fabric.yaml", f"version: 1\ninclude: {LIMITED}\n")
    assert "would let every port talk to every other" in fabctl.run("validate", status=1).stderr
