"""The README and the manual hold: their files load, their commands run, and every link leads somewhere."""
import functools
import re
import shlex
import shutil

import pytest

from support.api import tls_options
from support.daemons import start_daemons
from support.runner import ROOT, Runner

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("tests/*/*.md"),
                *ROOT.glob("contrib/*/*.md")])
# A block with more after its language, such as ```yaml title="prometheus.yml", is another program's.
FENCED = re.compile(r"^ *```(.*?)\n(.*?)^ *```$", re.M | re.S)
# The fabric that a page speaks of.
EXAMPLE = (ROOT / "examples/gpu-cluster/fabric.yaml").read_text()
SHEET = "StartDevice,StartPort,EndDevice,EndPort\n"
INPUTS = {
    "fabric.yaml": EXAMPLE,
    "etc/fabctl/fabric.yaml": EXAMPLE,
    "hosts.csv": SHEET + "leaf01,1,gpu01,mlx5_0\n",
    "switches.csv": SHEET + "leaf01,33,spine01,1\n",
    "etc/opensm/partitions.conf": "Default=0x7fff, ipoib : ALL=limited, SELF=full;\nresearch=0x10 : ALL_CAS=full;\n",
}

daemons = pytest.fixture(start_daemons)


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page, *languages):
    return [text for language, text in FENCED.findall(page.read_text()) if language in languages]


def fabric_files(page):
    """An example that starts with a key of fabric.yaml but has no version is a part of one."""
    start = r"(#.*\n)*(version|subnet|topology|groups|partitions|delegations|qos|routing|guardrails|health):"
    return [text if re.search("^version:", text, re.M) else "version: 1\n" + text
            for text in blocks(page, "yaml") if re.match(start, text)]


def fabctl_calls(page):
    """The arguments of each call of fabctl in a shell block, and the file that its output goes to, if any."""
    lines = "".join(blocks(page, "sh", "console")).replace("\\\n", " ")
    calls = re.findall(r"^ *(?:\w*\$ )?(?:sudo )?(?:[\w./]*/)?fabctl (.*?)(?: > (\S+).*| [|&].*)?$", lines, re.M)
    return [(shlex.split(arguments, comments=True), output) for arguments, output in calls]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def options_of(tmp_path_factory):
    runner = Runner(tmp_path_factory.mktemp("help"))
    return functools.cache(lambda command: re.split(r"[\s,=]+", runner.run(command, "--help").stdout))


@pytest.fixture(scope="module")
def example_site(tmp_path_factory):
    """A directory with the files that the pages name, and the example's fabric, brought up, as live.snap."""
    site = Runner(tmp_path_factory.mktemp("site"))
    shutil.copytree(ROOT / "examples", site.dir / "examples")
    shutil.copytree(ROOT / "examples", site.dir / "usr/share/fabctl/examples")
    for name, text in INPUTS.items():
        site.write(name, text)
    site.write("etc/fabctl/clients.yaml", *blocks(ROOT / "docs/api.md", 'yaml title="/etc/fabctl/clients.yaml"'))
    tls_options(site.dir / "etc/fabctl")
    site.run("apply", "--sim", "declared", "--sim-save", "live.snap", "--auto-approve")
    dump = site.run("export", "ibsim").stdout
    site.write("ibnetdiscover.out", dump)
    site.write("fabric.ibnd", dump)
    return site.dir


def confined(words, options):
    """The same call, kept from this machine's adapters, system directories and network."""
    words = [re.sub(r"^/", "", word) for word in words]
    for option in {"--listen", "--api"} & set(words):
        words[words.index(option) + 1] = "0"
    if words[:2] == ["import", "opensm"] and "--dir" not in words:
        words += ["--dir", "etc/opensm"]
    if "--sim" in options and "--sim" not in words and words[:2] != ["import", "cabling"]:
        words += ["--sim", "live.snap"]
    return words


# These pages have tests of their own, which run all of their commands.
FOLLOWED = "gitops.md", "runbooks.md", "tutorial.md"


@pytest.mark.parametrize("page", [page for page in PAGES if fabctl_calls(page) and page.name not in FOLLOWED],
                         ids=name_of)
def test_a_pages_commands_run_in_order(fabctl, daemons, example_site, options_of, page):
    shutil.copytree(example_site, fabctl.dir, dirs_exist_ok=True)
    daemon = None

    def start(*arguments):
        if daemon:
            daemon.stop()
        started = daemons(fabctl, "shown", *arguments)
        started.wait(sync="in-sync")
        return started

    for words, output in fabctl_calls(page):
        options = options_of(words[0])
        words = confined(words, options)
        if words[0] == "run":
            daemon = start(*words[1:])
        elif "--state-dir" in options and "--sim" not in options:
            daemon = daemon or start("-f", "fabric.yaml", "--sim", "live.snap")
            daemon.run(*words)
        else:
            done = fabctl.run(*words, stdin="yes\n")
            if output:
                fabctl.write(output.lstrip("/"), done.stdout)


# test_validate.py holds the examples of the file's own reference to the JSON Schema as well.
@pytest.mark.parametrize("page", [page for page in PAGES if fabric_files(page) and page.name != "fabric-yaml.md"],
                         ids=name_of)
def test_each_example_file_is_valid(fabctl, page):
    for text in fabric_files(page):
        fabctl.run("validate", fabctl.write("fabric.yaml", text))


def test_each_command_named_in_prose_has_the_options_that_it_is_given(options_of):
    calls = [(page, *call) for page in PAGES for call in re.findall(r"`fabctl ([a-z]+)\b([^`]*)`", page.read_text())]
    # These are the first words of stored files.
    calls = [call for call in calls if call[1] not in ("memory", "sa")]
    unknown = [(name_of(page), command, option) for page, command, rest in calls
               for option in ["--help", *re.findall(r" (--?[a-zA-Z][a-z0-9-]*)", rest)]
               if option not in options_of(command)]
    assert len(calls) > 20 and unknown == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_resolve(page):
    prose = re.sub(r"`[^`]*`", "code", FENCED.sub("", page.read_text()))
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or anchor and anchor not in anchors(target):
            broken.append(link)
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"](docs/{page.name})" not in readme] == []
