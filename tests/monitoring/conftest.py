"""One Chromium for all the tests of the map."""
import pytest

from support.browser import browsing


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    with browsing(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    chromium.open("about:blank")
    chromium.resize(1400, 900)
    chromium.errors()
    return chromium
