"""Fixtures for the tests that run the fabctl binary, which the environment variable FABCTL names."""
import pytest

from support.ibsim import Ibsim
from support.runner import Runner


@pytest.fixture
def fabctl(tmp_path):
    return Runner(tmp_path)


@pytest.fixture
def ibsim(tmp_path):
    """Starts a private ibsim on a topology in ibnetdiscover's format."""
    started = []

    def start(topology):
        started.append(Ibsim(tmp_path / f"ibsim{len(started)}", topology))
        return started[-1]

    yield start
    for fabric in started:
        fabric.close()
