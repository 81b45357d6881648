"""Each format is well formed, and what a host calls itself stays text in all of them."""
import json
import re
from xml.etree import ElementTree

import pytest

from support.fabrics import Topology, fat_tree
from support.review import Site, tenants

HOSTILE = ["```</details><img src=x>", "@all [a](http://b) {0} | x", "]]></failure>&amp;'", "a\033[2Jb\u202ec"]
ONLY_FIRST_HOST = """\
version: 1
topology:
  switches: [leaf01]
  hosts: [node01 mlx5_0]
  links: [{from: "leaf01:1", to: node01 mlx5_0}]
"""


@pytest.fixture
def hostile(fabctl):
    fabric = Topology()
    leaf = fabric.switch("leaf01", hosts=1)
    for name in HOSTILE:
        fabric.cable(leaf, fabric.host(name))
    fabctl.write("fabric.net", fabric.text())
    fabctl.write("fabric.yaml", ONLY_FIRST_HOST)
    return lambda command, form: fabctl.run(command, "--sim", "fabric.net", "--format", form, status=None).stdout


def outside_fences(markdown):
    """What is neither in a code fence nor in a code span."""
    parts = re.split(r"^```(?:diff)?\n", markdown, flags=re.MULTILINE)
    assert len(parts) % 2 == 1 and not any("`" in part for part in parts[1::2])
    outside = re.sub(r"`[^`\s]+`", "", "".join(parts[::2]))
    assert "`" not in outside
    return outside


@pytest.mark.parametrize("command", ["plan", "audit"])
def test_descriptions_are_inert(hostile, command):
    shown = {form: hostile(command, form) for form in ("text", "json", "markdown", "junit", "sarif")}
    for text in shown.values():
        assert "img src" in text and "\033" not in text and "\u202e" not in text and "\\u001" not in text
    assert not re.search("img|@all|http|failure", outside_fences(shown["markdown"]))
    assert set(HOSTILE[:3]) <= {finding["subject"] for finding in json.loads(shown["json"])["findings"]}
    failures = [failure.text for failure in ElementTree.fromstring(shown["junit"]).iter("failure")]
    assert all(any(name in failure for failure in failures) for name in HOSTILE[:3])
    for result in json.loads(shown["sarif"])["runs"][0]["results"]:
        assert "](" not in result["message"]["text"] and "{" not in result["message"]["text"].replace("{{", "")


def test_metrics_hold_no_text_from_the_fabric(hostile):
    samples = dict(line.split(" ") for line in hostile("audit", "prometheus").splitlines() if line[0] != "#")
    assert all(re.fullmatch(r'fabctl_audit_\w+(\{kind="[a-z-]+",severity="[a-z]+"\})?', name) for name in samples)
    assert samples["fabctl_audit_drift"] == "1"
    assert samples['fabctl_audit_findings{kind="node-unexpected",severity="error"}'] == str(len(HOSTILE))


def test_markdown_fits_a_comment_and_says_what_it_left_out(fabctl):
    fabctl.write("fabric.net", fat_tree(leaves=20, spines=2, hosts=30).text())
    fabctl.write("fabric.yaml", "version: 1\npartitions: [{name: a-tenant-with-a-long-name, pkey: 1, full: hosts}]\n")
    comment = fabctl.run("plan", "--sim", "fabric.net", "--format", "markdown", "-v").stdout
    assert 40000 < len(comment) < 65536 and "more lines do not fit" in comment
    assert "**Brings up 600 servers" in outside_fences(comment) and "<summary>Routes</summary>" in comment
    assert "a-tenant" not in outside_fences(comment)


def test_sarif_points_at_the_line_in_an_included_file(fabctl):
    site = Site(fabctl).apply()
    fabctl.write("my tenants/new.yaml", 'partitions:\n  - {name: new, pkey: 0x30, full: ["gpu09 mlx5_0"]}\n')
    site.edit(tenants(more="include: [my tenants/*.yaml]\n"))
    log = json.loads(site.run("audit", "-f", fabctl.dir / "fabric.yaml", "--format", "sarif", status=2).stdout)
    (result,) = log["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (log["version"], result["ruleId"], result["level"]) == ("2.1.0", "partition", "error")
    assert place["artifactLocation"]["uri"] == "my%20tenants/new.yaml" and place["region"]["startLine"] == 2


def test_junit_counts_agree_and_go_to_a_file(fabctl):
    site = Site(fabctl).apply()
    site.edit(tenants(research="01-06"))
    assert not site.run("audit", "--format", "junit", "-o", "audit.xml", status=2).stdout
    suite = ElementTree.parse(fabctl.dir / "audit.xml").find("testsuite")
    assert int(suite.get("tests")) == len(suite.findall("testcase")) > 2
    assert int(suite.get("failures")) == len(suite.findall("testcase/failure")) == 2


def test_junit_and_sarif_show_each_reason_why_a_plan_is_refused(fabctl):
    site = Site(fabctl).apply()
    site.edit(tenants(research="01-03",
                      more="subnet: {mtu: 1024}\nguardrails: {protected: [research], max_disrupted_ports: 0}\n"))
    line = (fabctl.dir / "fabric.yaml").read_text().count("\n")
    junit = site.run("plan", "--format", "junit", status=1).stdout
    protected, capped = ElementTree.fromstring(junit).iter("failure")
    assert "research is protected" in protected.text and "max_disrupted_ports is 0" in capped.text
    assert "no guardrail errors" not in junit
    (run,) = json.loads(site.run("plan", "--format", "sarif", status=1).stdout)["runs"]
    places = [result["locations"][0]["physicalLocation"]["region"]["startLine"] for result in run["results"]
              if (result["ruleId"], result["level"]) == ("guardrail", "error")]
    assert places == [line, line] and {"id": "guardrail"} in run["tool"]["driver"]["rules"]
    assert "no guardrail errors" in site.run("plan", "--format", "junit", "--allow-disruption").stdout
