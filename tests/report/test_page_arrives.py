"""A served page is drawn before its charts and patches have been worked out."""

import asyncio
import threading
from contextlib import contextmanager

import pytest
from aiohttp import web
from playwright.sync_api import expect

from fitgauge.report.formats import page as page_format
from fitgauge.web.report import report_route
from tests.builders import GI, assess, container, node, pod, with_history
from tests.report.browsing import at


@contextmanager
def serving(assessment):
    """In a thread, since Playwright's event loop runs in this one."""
    app, loop = web.Application(), asyncio.new_event_loop()
    app.add_routes([report_route(lambda: assessment)])
    runner, thread = web.AppRunner(app), threading.Thread(target=loop.run_forever)
    thread.start()

    def run(step):
        return asyncio.run_coroutine_threadsafe(step, loop).result()

    try:
        run(runner.setup())
        run(web.TCPSite(runner, "127.0.0.1", 0).start())
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/report"
    finally:
        run(runner.cleanup())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@pytest.fixture
def may_finish(monkeypatch):
    event, write_extras = threading.Event(), page_format.write_extras
    monkeypatch.setattr(page_format, "write_extras", lambda *args: event.wait(30) and write_extras(*args))
    return event


def test_the_overview_comes_first_and_a_container_waits_for_its_chart(page, may_finish):
    with serving(assess(node(), pod(containers=[container(cpu=2)]), state=with_history(0.1, GI))) as address:
        page.goto(at(address), wait_until="commit")
        page.locator(".changes a.name", has_text="web").click(no_wait_after=True)
        expect(page.locator("main")).to_contain_text("The charts and patches are on their way.")
        may_finish.set()
        expect(page.locator("svg.chart")).to_have_count(2)
        page.reload()  # which is served whole, from the last report
        expect(page.locator("svg.chart")).to_have_count(2)
