"""OpenSM's own test client against fabctl. Its stress flows take minutes, so only the script `osmtest` runs those."""

import re

FLOWS = ["inventory", "validate", "services", "events", "multicast", "qos"]


def test_flows_pass_until_one_joins_for_another_port(boot):
    output = boot("fabctl", "osmtest.sh", *FLOWS, options=["-p", "osmtest"]).stdout
    results = dict(re.findall(r"^([\w-]+): (passed|failed)$", output, re.MULTILINE))

    assert results == {**dict.fromkeys(FLOWS, "passed"), "multicast": "failed"}, output
    assert "Could not join on behalf of remote port" in output
