import pytest
from playwright.sync_api import sync_playwright

from tests.builders import DEMO
from tests.lab.programs import program
from tests.report.browsing import QUIET, cli


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        started = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield started
        started.close()


@pytest.fixture
def scheme():
    return "light"


@pytest.fixture
def page(browser, scheme):
    """A script's error, or anything that the page's policy refuses, fails the test."""
    context = browser.new_context(color_scheme=scheme, viewport={"width": 1440, "height": 900})
    opened, problems = context.new_page(), []
    opened.on("pageerror", lambda error: problems.append(error))
    opened.on("console", lambda message: message.type == "error" and problems.append(message.text))
    yield opened
    context.close()
    assert not problems


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "report.html"
    assert cli("report", *DEMO, "--output", path).exit_code == 0
    return path.as_uri()
