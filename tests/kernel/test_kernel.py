"""Boots one guest, runs guest/scenario.sh in it, and makes a test of each step."""

import os
import re
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
SCENARIO = HERE / "guest" / "scenario.sh"
STEPS = re.findall(r"^step (\w+)", SCENARIO.read_text(), re.MULTILINE)
RESULT = re.compile(r"^@@ (\w+) (passed|failed) at \d+ s$", re.MULTILINE)

MANAGER = os.environ.get("KERNEL_TEST_MANAGER", "fabctl")

# OpenSM rewrites the ports at every start. That it fails here shows that the adapters count Sets.
EXPECTED_FAILURES = {("opensm", "second_apply_sends_nothing")}


class Transcript:
    """What the guest printed, cut up by step."""

    def __init__(self, boot):
        self.status = boot.returncode
        self.results = {}
        self.outputs = {}
        start = 0
        for match in RESULT.finditer(boot.stdout):
            self.results[match[1]] = match[2]
            self.outputs[match[1]] = boot.stdout[start:match.start()]
            start = match.end()
        self.ending = boot.stdout[start:] + boot.stderr


@pytest.fixture(scope="module")
def transcript(boot):
    return Transcript(boot(MANAGER, SCENARIO.name))


def test_scenario_runs_to_its_end(transcript):
    if transcript.status != 0:
        pytest.fail(transcript.ending, pytrace=False)
    assert list(transcript.results) == STEPS


@pytest.mark.parametrize("step", STEPS)
def test_step(boot, transcript, step):
    result = transcript.results.get(step)
    expected = "failed" if (MANAGER, step) in EXPECTED_FAILURES else "passed"
    if result is None:
        pytest.fail("the scenario ended before this step", pytrace=False)
    if result != expected:
        pytest.fail(f"{transcript.outputs[step]}\nThe step {result}. Logs are in {boot.logs}.", pytrace=False)
