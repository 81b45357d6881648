"""What a reviewer reads of a plan: its first sentence, its risks, and how little else there is."""
import re

import pytest

from support.review import Site
from support.runner import FABCTL, ROOT

TOPOLOGY = """\
topology:
  switches: ["leaf[1-2]", "spine[1-2]"]
  hosts: ["mgmt", "store", "gpu[01-40] mlx5_[0-1]"]
  links:
    - {from: "leaf1:41", to: mgmt}
    - {from: "leaf2:41", to: store}
    - {from: "leaf1:[1-40]", to: "gpu[01-40] mlx5_0"}
    - {from: "leaf2:[1-40]", to: "gpu[01-40] mlx5_1"}
    - {from: "leaf[1-2]:[49-52]", to: "spine[1-2]:[1-4]", pattern: mesh}
"""


def servers(numbers):
    return f'"gpu[{numbers}] mlx5_[0-1]"'


def tenant(name, pkey, numbers, more="index0: true"):
    return f"{{name: {name}, pkey: {pkey}, full: [{servers(numbers)}], {more}}}"


def spec(*partitions, more=""):
    listed = "".join(f"  - {partition}\n" for partition in partitions)
    return f"version: 1\n{TOPOLOGY}partitions:\n  - {{name: default, full: [self], limited: [all]}}\n{listed}{more}"


ACME, GLOBEX = tenant("acme", 16, "01-20"), tenant("globex", 32, "21-36")
STORAGE = f"{{name: storage, pkey: 64, full: [store], limited: [{servers('01-36')}]}}"
GUARDRAILS = "guardrails: {protected: [acme, globex], max_disrupted_ports: 4}\n"


@pytest.fixture
def site(fabctl):
    return Site(fabctl, spec(ACME, GLOBEX, STORAGE)).apply(None, "--state-dir", "state")


def plan(site, text, *options, status=0):
    site.edit(text)
    return site.run("plan", "--state-dir", "state", *options, status=status).stdout


def section(text, title):
    """The lines under a title, in the text format."""
    found = re.search(rf"^{title}\n(.*?)\n\n", text, re.M | re.S)
    return [line.strip() for line in found[1].splitlines()] if found else []


def unfolded(markdown):
    return re.sub(r"<details>.*?</details>", "", markdown, flags=re.S)


def moved(count):
    return spec(tenant("acme", 16, f"01-{20 - count:02}"), tenant("globex", 32, f"{21 - count:02}-36"), STORAGE)


@pytest.mark.parametrize("text, headline", [
    (moved(16), "Moves 16 servers from acme to globex. 32 ports are disrupted."),
    (spec(ACME, tenant("globex", 32, "21-37"), STORAGE), "Adds 1 server to globex. 2 ports are disrupted."),
    (spec(ACME, GLOBEX, STORAGE.replace('36] mlx5_[0-1]', '36] mlx5_0')), "Removes 36 host ports from storage."),
    (spec(ACME, GLOBEX, STORAGE.replace("full: [store], limited: [", "full: [store, ")),
     "Gives 36 servers full membership of storage."),
    (spec(ACME, GLOBEX, STORAGE, more=GUARDRAILS), "Changes guardrails."),
    (spec(tenant("acme", 16, "01-20", "index0: true, ipoib: true"), GLOBEX, STORAGE,
          more="routing: {rebalance: manual}\n"),
     "Changes the routing policy and the settings of partition acme."),
    (spec(ACME, GLOBEX, STORAGE, tenant("initech", 48, "37-40", "ipoib: true")),
     "Creates partition initech. Adds 4 servers to initech."),
    (spec(ACME, GLOBEX, STORAGE, more="routing: {rebalance: manual}\n"), "Changes routing.rebalance."),
], ids=["move", "add", "half of each server", "raise", "guardrails", "settings", "create", "one setting"])
def test_a_plan_opens_with_what_an_operator_would_say(site, text, headline):
    assert plan(site, text).splitlines()[0] == headline
    assert plan(site, text, "--format", "markdown").splitlines()[1].replace("`", "") == f"**{headline}**"


def test_a_cold_fabric_and_drift_are_told_as_such(fabctl):
    site = Site(fabctl, spec(ACME))
    assert site.run("plan").stdout.startswith("Brings up 42 servers and 4 switches. Adds 20 servers to acme.\n")
    site.apply(None, "--state-dir", "state").apply(spec(tenant("acme", 16, "01-22")))
    assert plan(site, spec(ACME)).startswith("Undoes drift on 2 servers. 4 ports are disrupted.\n")


def test_a_snapshot_that_is_older_than_the_earlier_file_is_named_as_a_cause_of_drift(site):
    site.runner.write("base.yaml", moved(4))
    site.edit(moved(5))
    text = site.run("plan", "--base", "base.yaml").stdout
    assert "Undoes drift on 4 servers" in text and "the earlier file: is not the spec in force" in text
    site.apply(moved(4)).edit(moved(5))
    assert "Findings" not in site.run("plan", "--base", "base.yaml").stdout


def test_many_different_moves_are_summed_up(fabctl):
    site = Site(fabctl, spec(*(tenant(f"t{n}", n, f"0{n}") for n in range(1, 6))))
    assert site.run("plan").stdout.startswith(
        "Brings up 42 servers and 4 switches. Changes the members of t1, t2, t3 and 2 more: 5 servers in all.\n")


def test_a_deleted_partition_keeps_its_name(site):
    text = plan(site, spec(ACME, STORAGE))
    assert "Removes 16 servers from globex." in text and "- gpu[21-36] mlx5_[0-1] leave globex " in text
    renumbered = plan(site, spec(ACME, tenant("globex", 33, "21-36"), STORAGE))
    assert "Moves 16 servers from globex (0x0020) to globex." in renumbered
    reused = plan(site, spec(ACME, tenant("hooli", 32, "37-40"), STORAGE))
    assert reused.startswith("Removes 16 servers from globex. Adds 4 servers to hooli.")


@pytest.mark.parametrize("partitions, risks", [
    ([ACME, tenant("globex", 32, "20-36", "ipoib: false"), STORAGE],
     ["gpu20 mlx5_[0-1] will be in 2 tenants: acme and globex"]),
    ([ACME, tenant("globex", 32, "21-36", f"limited: [{servers('01-02')}]"), STORAGE],
     ["gpu[01-02] mlx5_[0-1] will be in 2 tenants: acme and globex"]),
    ([ACME, GLOBEX, STORAGE.replace("full: [store], limited: [", "full: [store, ")],
     ["tenants acme and globex gain each other through partition storage: gpu[01-36] mlx5_[0-1]"]),
    ([ACME, GLOBEX, STORAGE, tenant("x", 1, "37-38", "ipoib: false"), tenant("y", 2, "38-40", "ipoib: false")],
     ["gpu38 mlx5_[0-1] will be in 2 tenants: x and y"]),
    ([tenant("acme", 16, "01-04"), tenant("globex", 32, "05-36"), STORAGE], []),
    ([ACME, GLOBEX, STORAGE.replace("01-36", "01-40"), tenant("initech", 48, "37-40")], []),
], ids=["left in both", "limited in another", "storage made full", "new ones overlap", "a move", "a new tenant"])
def test_tenants_that_come_together_are_a_risk(site, fabctl, partitions, risks):
    text = plan(site, spec(*partitions), "--out", "saved.plan")
    assert section(text, "Risks") == [f"! {risk}" for risk in risks]
    assert site.json("plan")["risks"] == risks
    assert fabctl.run("show", "saved.plan").stdout == text
    assert all(risk in unfolded(fabctl.run("show", "saved.plan", "--format", "markdown").stdout) for risk in risks)


def test_limited_membership_of_shared_storage_is_no_tenancy(fabctl):
    site = Site(fabctl, spec(ACME, GLOBEX)).apply(None, "--state-dir", "state")
    for_all = STORAGE.replace("01-36", "01-40")
    assert section(plan(site, spec(ACME, GLOBEX, for_all)), "Risks") == []
    site.apply(None, "--state-dir", "state")
    text = plan(site, spec(ACME, tenant("globex", 32, "21-38"), for_all, tenant("initech", 48, "39-40")))
    assert "Adds 2 servers to globex" in text and section(text, "Risks") == []
    text = plan(site, spec(ACME, tenant("globex", 32, "21-36", f"limited: [{servers('01-20')}]"), for_all))
    assert section(text, "Risks") == ["! gpu[01-20] mlx5_[0-1] will be in 2 tenants: acme and globex"]


def test_a_host_that_is_unplugged_is_a_risk_for_what_it_gets_on_its_return(site):
    site.run("snapshot", "-f", "fabric.yaml", "--without=gpu20 mlx5_0", "--without=gpu20 mlx5_1", "-o", "less.snap")
    site.runner.write("base.yaml", spec(ACME, GLOBEX, STORAGE))

    def risks(*partitions):
        site.edit(spec(*partitions))
        return site.runner.json("plan", "--sim", "less.snap", "--base", "base.yaml")["risks"]

    assert risks(ACME, tenant("globex", 32, "20-36"), STORAGE) == [
        "gpu20 mlx5_[0-1] will be in 2 tenants: acme and globex"]
    (bridge,) = risks(ACME, GLOBEX, STORAGE.replace("[store]", f"[store, {servers('20')}]"))
    assert bridge.startswith("tenants acme and globex gain each other through partition storage: gpu[20-36]")
    assert risks(tenant("acme", 16, "01-19"), tenant("globex", 32, "20-36"), STORAGE) == []


def test_a_host_that_is_coming_up_is_judged_by_the_earlier_file(fabctl):
    fabctl.write("base.yaml", spec(ACME, tenant("globex", 32, "20-36", "ipoib: false"), STORAGE))
    fabctl.write("fabric.yaml", spec(ACME, tenant("globex", 32, "20-37", "ipoib: false"), STORAGE))
    assert fabctl.json("plan", "--sim", "declared", "--base", "base.yaml")["risks"] == []
    fabctl.write("base.yaml", spec(ACME, GLOBEX, STORAGE))
    fabctl.write("fabric.yaml", spec(ACME, GLOBEX, STORAGE.replace("full: [store], limited: [", "full: [store, ")))
    (risk,) = fabctl.json("plan", "--sim", "declared", "--base", "base.yaml")["risks"]
    assert risk.startswith("tenants acme and globex gain each other through partition storage")


def test_a_risk_is_said_once(site):
    guarded = spec(ACME, GLOBEX, STORAGE, more="guardrails: {protected: [globex]}\n")
    site.apply(guarded, "--state-dir", "state")
    for text, said in ((guarded + "subnet: {enforce_partitions: false}\n", "no longer enforce"),
                       (guarded.replace("full: [self], limited: [all]", "full: [all]"), "gain each other"),
                       (spec(ACME, STORAGE), "globex is protected"),
                       (spec(ACME, tenant("hooli", 32, "21-36"), STORAGE), "protection is lifted")):
        (risk,) = section(plan(site, text, "--allow-disruption"), "Risks")
        assert said in risk


def test_a_guardrail_that_is_split_is_not_narrowed(fabctl):
    def forbidding(*pairs):
        rules = ", ".join(f"{{from: [{servers(a)}], to: [{servers(b)}]}}" for a, b in pairs)
        return spec(ACME, GLOBEX, more=f"guardrails: {{never: [{rules}]}}\n")

    site = Site(fabctl, forbidding(("01-20", "21-36"))).apply(None, "--state-dir", "state")
    assert section(plan(site, forbidding(("01-10", "21-36"), ("21-36", "11-20"))), "Risks") == []
    for halves in (("01-10", "21-36"), ("12-20", "21-36")), (("01-10", "21-30"), ("11-20", "31-36")):
        (risk,) = section(plan(site, forbidding(*halves)), "Risks")
        assert "narrowed" in risk


def test_a_large_comment_cuts_its_changes_before_its_risks(fabctl):
    rules = ", ".join(f"{{from: [gone{n}], to: [lost{n}]}}" for n in range(500))
    site = Site(fabctl, spec(ACME, more=f"guardrails: {{never: [{rules}]}}\n")).apply(None, "--state-dir", "state")
    groups = ", ".join(f"{{name: g{n}, members: [host{n}]}}" for n in range(1000))
    comment = plan(site, spec(ACME, more=f"groups: [{groups}]\n"), "--format", "markdown")
    assert unfolded(comment).count("is removed or narrowed") == 500
    assert "more lines do not fit" in comment and len(comment) < 65536


def test_an_unplugged_host_that_could_not_hold_its_keys_switches_no_guardrail_off(site):
    guarded = "guardrails: {protected: [acme]}\n"
    away = [word for host in ("gpu19", "gpu20") for n in (0, 1) for word in ("--without", f"{host} mlx5_{n}")]
    site.apply(spec(ACME, GLOBEX, more=guarded), "--state-dir", "state").apply(None, "--state-dir", "state", *away)
    # gpu19 leaves acme, and gpu20 is to have two partitions at index 0.
    text = plan(site, spec(tenant("acme", 16, "01-18,20"), tenant("globex", 32, "20-36"), more=guarded), status=1)
    assert "acme is protected, and this would take it from gpu19" in section(text, "Apply would be refused")[0]


def test_a_move_between_the_groups_of_a_guardrail_is_no_risk(fabctl):
    def with_groups(acme, globex, watched):
        groups = (f"{{name: {name}, members: [{servers(numbers)}]}}"
                  for name, numbers in dict(acme=acme, globex=globex, watched=watched).items())
        return spec("{name: acme, pkey: 16, full: [group:acme]}", "{name: globex, pkey: 32, full: [group:globex]}",
                    more=f"groups: [{', '.join(groups)}]\nguardrails:\n  never:\n"
                    "    - {from: [group:acme], to: [group:globex]}\n    - {from: [group:watched], to: [store]}\n")

    site = Site(fabctl, with_groups("01-20", "21-36", "01-04")).apply(None, "--state-dir", "state")
    text = plan(site, with_groups("01-16", "17-36", "01-04"))
    assert text.startswith("Moves 4 servers from acme to globex.\n") and section(text, "Risks") == []
    (risk,) = section(plan(site, with_groups("01-20", "21-36", "01-02")), "Risks")
    assert "group:watched" in risk and "narrowed" in risk


def test_every_reason_for_a_refusal_comes_before_the_changes(site):
    site.apply(spec(ACME, GLOBEX, STORAGE, more=GUARDRAILS), "--state-dir", "state")
    shrunk = spec(tenant("acme", 16, "01-18"), tenant("globex", 32, "21-34"), STORAGE, more=GUARDRAILS)
    reasons = ["acme is protected", "globex is protected", "would disrupt 8 ports"]
    text = plan(site, shrunk, status=1)
    *rows, remedy = section(text, "Apply would be refused")
    assert len(rows) == len(reasons) and all(reason in row for reason, row in zip(reasons, rows))
    assert text.count("--allow-disruption") == 1 and "--allow-disruption" in remedy
    assert text.index("refused") < text.index("Changes in the file")
    assert all(reason in unfolded(plan(site, shrunk, "--format", "markdown", status=1)) for reason in reasons)
    report = site.json("plan", "--state-dir", "state", status=1)
    assert len(report["refusals"]) == 3 and report["refusal"].endswith(report["refusals"][0]["message"])

    allowed = section(plan(site, shrunk, "--allow-disruption"), "Risks")
    assert len(allowed) == len(reasons) and all(reason in row for reason, row in zip(reasons, allowed))


@pytest.mark.parametrize("routing", ["{}", "{traffic: partitions}", "{rebalance: manual}"])
def test_a_comment_on_no_change_is_a_few_lines(fabctl, routing):
    absent = "groups: [{name: soon, members: ['/^gpu9/']}]\n"
    users = [tenant(f"t{n}", n, f"0{n}", "limited: [group:soon]") for n in range(1, 5)]
    site = Site(fabctl, spec(*users, more=f"routing: {routing}\n{absent}")).apply()
    comment = site.run("plan", "--format", "markdown").stdout
    assert "No changes" in comment and len(comment.splitlines()) <= 8 and "Routes" not in comment
    assert comment.count("gpu9") == 1


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_few_hosts_take_no_more_lines_than_many(site, form):
    lines = {count: len(plan(site, moved(count), "--format", form).splitlines()) for count in (1, 4, 16)}
    assert lines[1] <= lines[16] and lines[4] <= lines[16] <= 20


def test_the_readme_shows_a_real_plan(fabctl):
    edit, shown = re.findall(r"^```(?:diff|text).*?\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    before, after = (spec(*re.findall(rf"^\{mark}  - (.*)", edit, re.M)) for mark in "-+")
    assert plan(Site(fabctl, before).apply(None, "--state-dir", "state"), after) == shown


def test_the_demo_tells_its_story_in_two_screens(fabctl):
    story = fabctl.tool(ROOT / "contrib/demo", FABCTL=FABCTL).stdout
    steps = ["Brings up 33 servers", "Adds 8 servers to globex", "acme is protected", "two cables are swapped"]
    assert re.search(".*".join(steps), story, re.S)
    assert sum(len(line) // 120 + 1 for line in story.splitlines()) <= 48
