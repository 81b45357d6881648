"""What `meson install` puts in place, and that the man pages and completions say what --help does."""
import json
import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest

from support.pages import broken_links
from support.runner import FABCTL, ROOT, Runner, wait_until

BUILD = Path(FABCTL).parent


class Installation(Runner):
    def __init__(self, directory):
        super().__init__(directory)
        self.tool("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", self.dir / "root")
        options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
        self.prefix = next(option["value"] for option in options if option["name"] == "prefix")
        self.top = self.dir / "root" / self.prefix.lstrip("/")
        # Completion runs the program often, and the check for leaks is most of a run.
        self.env.update(PATH=f"{self.top}/bin:{self.env['PATH']}", ASAN_OPTIONS="detect_leaks=0", LC_ALL="C.UTF-8")
        self.commands = re.findall(r"^  ([a-z-]+) ", self.tool("fabctl", "--help").stdout, re.M)
        self.options = {name: options_in(self.tool("fabctl", name, "--help").stdout, r"^  (-\S+(?: --\S+)?)")
                        for name in self.commands}

    def man(self, page):
        shown = self.tool("man", "--warnings", "-l", self.top / "share/man" / page, MANWIDTH="2000")
        assert shown.stderr == ""
        return shown.stdout


def options_in(text, where):
    return set(re.findall(r"(?<![\w-])--?[a-zA-Z][a-z0-9-]*", " ".join(re.findall(where, text, re.M))))


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("install"))


def test_it_installs_what_the_manual_lists(installed):
    listed = re.findall(r"^\| `((?:bin|share|lib)/\S+)` ", (ROOT / "docs/installing.md").read_text(), re.M)
    assert len(listed) > 8 and [path for path in listed if not (installed.top / path).exists()] == []
    assert os.access(installed.top / "share/fabctl/contrib/ci/fabctl-ci", os.X_OK)
    example = installed.top / "share/fabctl/examples/multi-tenant/fabric.yaml"
    assert "Plan: " in installed.tool("fabctl", "plan", "-f", example, "--sim", "declared").stdout


def test_the_installed_manual_is_whole_and_its_links_lead_to_installed_files(installed):
    manual = installed.top / "share/doc/fabctl"
    pages = list(manual.glob("**/*.md"))
    assert {manual / page.relative_to(ROOT) for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]} <= set(pages)
    assert broken_links(pages) == []


def test_the_units_run_the_installed_program_with_options_that_it_has(installed):
    units = "".join(unit.read_text() for unit in (installed.top / "lib/systemd/system").iterdir())
    lines = re.findall(r"^Exec\w+=(\S+) (\S+)(.*)", units, re.M)
    assert {command for _, command, _ in lines} >= {"run", "reload", "audit"}
    for program, command, rest in lines:
        assert program == f"{installed.prefix}/bin/fabctl"
        assert options_in(rest, ".+") <= installed.options[command]


def test_an_instance_differs_from_the_service_only_in_its_own_files(installed):
    def settings(name):
        return re.findall(r"^(?!#|Description=).+", (installed.top / "lib/systemd/system" / name).read_text(), re.M)

    own = set(settings("fabctl@.service")) - set(settings("fabctl.service"))
    assert {line.split("=")[0] for line in own} == {"EnvironmentFile", "ExecReload", "ExecStart", "StateDirectory"}
    assert all("fabctl-%i" in line for line in own)
    assert len(settings("fabctl@.service")) == len(settings("fabctl.service"))


def test_the_man_page_has_each_command_and_option_and_no_other(installed):
    page = installed.man("man1/fabctl.1")
    term = r"^ {7}(-\S+(?: --\S+)*)"
    common = options_in(re.search(r"^COMMON OPTIONS\n(.*?)^\S", page, re.M | re.S)[1], term)
    sections = dict(re.findall(r"^   fabctl ([a-z-]+).*\n((?:\n| {7}.*\n)*)", page, re.M))
    assert sorted(sections) == sorted(installed.commands), "docs/commands.md must have a section for each command"
    assert common <= set().union(*installed.options.values())
    for name, options in installed.options.items():
        own = options_in(sections[name], term)
        assert options - common <= own <= options, f"docs/commands.md and `fabctl {name} --help` differ"


@pytest.mark.parametrize("source, page", [("commands.md", "man1/fabctl.1"), ("fabric-yaml.md", "man5/fabric.yaml.5")])
def test_code_reaches_the_man_page_unchanged(installed, source, page):
    text = (ROOT / "docs" / source).read_text()
    fenced = re.compile(r"^```\w*\n(.*?)^```", re.M | re.S)
    code = "".join(fenced.findall(text)).splitlines() + re.findall(r"`([^`]+)`", fenced.sub("", text))
    shown = " ".join(installed.man(page).split())
    assert len(code) > 100 and [piece for piece in code if " ".join(piece.split()) not in shown] == []


def bash_offers(installed, line):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _fabctl "$1" "${@: -1}" "${@: -2:1}"; ' \
             'echo "${COMPREPLY[@]}"'
    done = installed.tool("bash", "-c", script, installed.top / "share/bash-completion/completions/fabctl",
                          *line.replace("=", " = ").split(" "))
    assert done.stderr == ""
    return set(done.stdout.split())


@pytest.fixture(scope="module")
def zsh_offers(installed):
    """Presses Tab in a real zsh, whose compadd writes down the matches instead of inserting one."""
    offers = installed.dir / "offers"
    installed.write(".zshrc", f"""
        fpath=({installed.top}/share/zsh/site-functions $fpath)
        autoload -U compinit && compinit -u -D
        compadd() {{
            (( ${{@[(I)-[ADO]]}} )) && {{ builtin compadd "$@"; return }}
            local -a found; builtin compadd -O found "$@"; print -l -- $found >>{offers}
        }}
        offer() {{ zle complete-word; BUFFER=; print END >>{offers} }}
        zle -N offer; bindkey '^I' offer
    """)
    terminal, inside = pty.openpty()
    shell = subprocess.Popen(["zsh", "--no-globalrcs", "-i"], stdin=inside, stdout=inside, stderr=inside,
                             cwd=installed.dir, env={**installed.env, "ZDOTDIR": str(installed.dir), "TERM": "vt100"},
                             start_new_session=True)

    def finished():
        while select.select([terminal], [], [], 0)[0]:
            os.read(terminal, 65536)
        return offers.read_text().endswith("END\n")

    def ask(_, line):
        offers.write_text("")
        os.write(terminal, f"{line}\t".encode())
        wait_until(finished, "zsh to complete")
        return set(offers.read_text().split()) - {"END"}

    yield ask
    shell.kill()
    shell.wait()
    os.close(terminal)
    os.close(inside)


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion_offers_commands_options_and_values(installed, request, shell):
    offers = bash_offers if shell == "bash" else request.getfixturevalue("zsh_offers")
    assert offers(installed, "fabctl ") - {"--help", "--version"} == set(installed.commands)
    for name, options in installed.options.items():
        assert offers(installed, f"fabctl {name} --") == {option for option in options if option.startswith("--")}
    assert offers(installed, "fabctl status --format ") == {"text", "json"}
    assert offers(installed, "fabctl audit --format=p") == {"prometheus"}
    assert offers(installed, "fabctl plan --sim dec") == {"declared"}
    assert offers(installed, "fabctl plan --without a") == {"any"}
    assert offers(installed, "fabctl export sl") == {"slurm"}
