"""The console blocks of the tutorial show what their commands really print.

To rewrite them from a run: REWRITE_PAGES=1 python3 -m pytest tests/cli/test_tutorial.py
A line "..." cuts output. A single cut keeps its place, and several are lost, so read the diff.
"""
import os

import pytest

from support.runner import ROOT, Runner
from support.transcripts import BLOCK, Terminal, shows

TUTORIAL = ROOT / "docs/tutorial.md"


@pytest.fixture
def terminal(tmp_path):
    return Terminal(Runner(tmp_path / "empty"), tmp_path / "home")


def test_the_tutorial_shows_real_output(terminal):
    assert {block["language"].split(" title=")[0] for block in BLOCK.finditer(TUTORIAL.read_text())} == \
        {"console", "yaml", "diff"}
    real = terminal.replay(TUTORIAL.read_text())
    if os.environ.get("REWRITE_PAGES"):
        TUTORIAL.write_text(real)
    assert TUTORIAL.read_text() == real, __doc__


def test_stale_output_is_replaced_and_a_cut_is_kept(terminal):
    page = "```console\n$ seq 4\n1\n...\n{}\n$ echo new\n{}\n```\n"
    assert terminal.replay(page.format(5, "old")) == page.format(4, "new")
    assert not shows("1\n...\n4\n", "1\n4\n") and not shows("1\n", "1\n2\n")
    with pytest.raises(AssertionError, match="exited 1"):
        terminal.type("true  # exits 2")
