"""Ways to put a report in a browser, and to read it there."""

import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from fitgauge.report.writing import write_report
from tests import builders

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def cli(*arguments):
    """In another thread: Playwright's event loop runs in this one."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(builders.cli, *arguments).result()


def written(report, format_name):
    file = io.BytesIO()
    write_report(report, format_name, file)
    return file.getvalue().decode()


def as_page(report, folder):
    (path := folder / "report.html").write_text(written(report, "html"))
    return path.as_uri()


def at(address, **view):
    return f"{address}#{urlencode(view, doseq=True)}"


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button, exact=True).click()
    return download.value.path().read_bytes()


def tables_on(page):
    """As the JSON download has them. Chromium refuses many downloads in a row."""
    return json.loads(page.evaluate("modules.downloads.json(modules.main.onScreen().tables, [])"))


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def column(page, title, part="tbody"):
    return page.locator(f'{part} td[data-title="{title}"]').all_text_contents()


def names(page):
    return page.locator("tr.row .name b").all_text_contents()
