"""The commands that each CI template runs, and the pre-commit hook, on a real Git repository."""
import re
import shutil

import pytest
import yaml

from support.review import tenants
from support.runner import FABCTL, ROOT, Runner

# On the fabric's host, the adapter is a simulation that lasts. Elsewhere there is none.
ON_THE_FABRIC = """#!/bin/sh
exec {fabctl} "$@" --sim {site}/live.snap --sim-save {site}/live.snap --state-dir {site}/state
"""
ELSEWHERE = '#!/bin/sh\nexec {fabctl} "$@"\n'


class Clone(Runner):
    def __init__(self, site, name, fabctl):
        super().__init__(site / name)
        wrapper = Runner(site / f"{name}-bin").write("fabctl", fabctl.format(fabctl=FABCTL, site=site))
        wrapper.chmod(0o755)
        self.env = {key: value for key, value in self.env.items() if not key.startswith(("GIT_", "FABRIC_"))}
        self.env.update(PATH=f"{wrapper.parent}:{self.env['PATH']}", GIT_CONFIG_GLOBAL="/dev/null")
        self.sh(f"git clone -q {site}/origin . && git config user.name Ada && git config user.email ada@example.org")

    def sh(self, script, **options):
        return self.tool("bash", "-ec", script, **options)


def job(template, name):
    """The job's fabctl-ci commands, as one script."""
    text = (ROOT / "contrib/ci" / template).read_text()
    body = re.search(rf"^( *){name}:\n((?:\1 .*\n)+)", text, flags=re.MULTILINE)[2]
    commands = re.findall(r"(?:- run: |- )(ci/fabctl-ci .*)", body)
    assert commands
    return "\n".join(commands)


@pytest.mark.parametrize("template", ["github-actions.yml", "gitlab-ci.yml"])
def test_branch_edit_plan_merge_apply_audit(fabctl, template):
    fabctl.tool("git", "init", "-q", "--bare", "-b", "main", "origin")
    author, runner = Clone(fabctl.dir, "author", ELSEWHERE), Clone(fabctl.dir, "runner", ON_THE_FABRIC)
    shutil.copytree(ROOT / "examples/multi-tenant", author.dir, dirs_exist_ok=True)
    author.sh(f"""mkdir ci; cp {ROOT}/contrib/ci/fabctl-ci ci/; cp {ROOT}/contrib/git/pre-commit .git/hooks/
                  git checkout -qB main; git add .; git commit -qm 'Describe the fabric'; git push -qu origin main
                  fabctl snapshot -f fabric.yaml --sim declared -o ../live.snap""")

    def on_merge(**options):
        return runner.sh(job(template, "apply"), CI_DEFAULT_BRANCH="main", **options)

    def on_pull_request(**options):
        author.sh(job(template, "plan"), BASE="origin/main", CI_MERGE_REQUEST_DIFF_BASE_SHA="origin/main", **options)
        return (author.dir / "plan.md").read_text()

    assert "No snapshot has been published" in on_pull_request()
    runner.sh("git pull -q origin main")
    on_merge()

    # The hook stops a typo.
    author.sh("git switch -qc grow && sed -i s/pkey/pkye/ tenants/acme.yaml")
    assert "tenants/acme.yaml:" in author.sh("git commit -qam Typo", status=1).stderr

    # Somebody adds a member by hand. The audit sees it, and the next plan shows it apart from the branch's change.
    runner.sh("sed -i s/21-24/21-24,30/ tenants/initech.yaml && fabctl apply --auto-approve && git checkout -q .")
    assert "node30" in runner.sh(job(template, "audit"), status=2).stdout
    assert "<failure" in (runner.dir / "audit.xml").read_text()
    author.sh("git checkout -q . && sed -i s/01-12/01-12,25/ tenants/acme.yaml && git commit -qam 'Grow acme'")
    assert "Apply would be refused" in on_pull_request(status=1)
    author.sh("git commit -q --amend --cleanup=verbatim -m 'Grow acme' -m 'Allow-Disruption: yes\r'")
    change, drift = on_pull_request().split("Changes in the file")[1].split("Drift that apply would undo")
    assert "+ node25 mlx5_0 joins acme (full)" in change and "node30" not in change
    assert "- node30 mlx5_0 leaves initech" in drift

    author.sh("git switch -q main && git merge -q --no-ff -m Merge grow && git push -q")
    assert "has moved on" in on_merge(status=1).stderr
    runner.sh("git pull -q origin main")
    assert "Apply complete" in on_merge().stdout
    assert "No drift" in runner.sh(job(template, "audit")).stdout
    assert "No changes" in on_pull_request()


@pytest.mark.parametrize("template", ["github-actions.yml", "gitlab-ci.yml"])
def test_each_fabric_has_its_own_file_snapshot_and_state(fabctl, template):
    fabctl.tool("git", "init", "-q", "--bare", "-b", "main", "origin")
    clone = Clone(fabctl.dir, "author", ELSEWHERE)
    clone.write("east/fabric.yaml", tenants("01-04"))
    clone.write("west/fabric.yaml", tenants("05-08").replace("pkey", "pkye"))
    clone.sh(f"mkdir ci; cp {ROOT}/contrib/ci/fabctl-ci ci/; cp {ROOT}/contrib/git/pre-commit .git/hooks/; git add .")
    assert "west/fabric.yaml:" in clone.sh("git commit -qm Typo", status=1).stderr
    clone.write("west/fabric.yaml", tenants("05-08"))
    clone.sh("git checkout -qB main; git commit -qam 'Describe both'; git push -qu origin main")

    def run(name, fabric, **options):
        return clone.sh(job(template, name), FABRIC=fabric, FABCTL_STATE_DIR=str(fabctl.dir / "state"),
                        FABRIC_OPTIONS=f"--sim ../{fabric}.snap", CI_DEFAULT_BRANCH="main", BASE="origin/main",
                        CI_MERGE_REQUEST_DIFF_BASE_SHA="origin/main", **options)

    for fabric in "east", "west":
        clone.sh(f"fabctl apply -f {fabric}/fabric.yaml --sim declared --sim-save ../{fabric}.snap --auto-approve")
        run("apply", fabric)
        [revision] = fabctl.json("history", "--state-dir", f"state-{fabric}")["revisions"]
        assert revision["author"].startswith("Ada <ada@example.org>, commit ")
    assert "No drift" in run("audit", "east").stdout
    clone.write("west/fabric.yaml", tenants("05-09"))
    for fabric, expected in ("east", "No changes"), ("west", "Adds 1 server to research."):
        run("plan", fabric)
        plan = (clone.dir / "plan.md").read_text()
        assert plan.startswith(f"# {fabric}\n\nPlanned from the snapshot") and expected in plan
    assert "FABRIC=../east" in run("plan", "../east", status=1).stderr


def test_every_job_of_the_templates_is_told_its_fabric():
    github, gitlab = (yaml.safe_load((ROOT / "contrib/ci" / name).read_text())
                      for name in ("github-actions.yml", "gitlab-ci.yml"))
    assert [job["env"]["FABRIC"] for job in github["jobs"].values()] == ["${{ matrix.name }}"] * 3
    assert {gitlab[name]["extends"] for name in ("plan", ".on-the-fabric")} == {".each-fabric"}
