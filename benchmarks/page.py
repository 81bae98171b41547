"""How soon the report page is usable in Chromium: `python -m benchmarks.page [PODS]`.

A daemon with full history reads a replay server that also has the Deployments, so that the page holds their patches.
"""

import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from playwright.sync_api import Page, sync_playwright

from benchmarks.measure import cpu_seconds, peak_mib, timed_get
from benchmarks.scale import INTERVAL, SMALL, Pair
from tests.lab.cluster import machine_lock
from tests.lab.programs import program
from tests.report.browsing import QUIET

_ROUNDS, _GOAL_SECONDS = 7, 2
_PAINTED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
_PATCHED = "[...modules.data.patches.values()].map((each) => each.text.includes('kind: Deployment'))"
_STEPS = {
    "open the workloads": "document.getElementById('tab-workloads').click()",
    "sort them": "document.getElementById('sort-replicas').click()",
    "pick a pool": "modules.address.go({ node_pool: ['pool-1'] })",
    "open the patch": "document.getElementById('tab-change').click()",
    "open a container": "modules.address.go({ open: [...modules.data.details.values()][0].key })",
}


def one_visit(page: Page, address: str) -> dict[str, float]:
    page.goto("about:blank")
    started = time.perf_counter()
    page.goto(address, timeout=0, wait_until="commit")
    page.wait_for_selector(".changes li", timeout=0)
    page.evaluate(_PAINTED)
    seconds = {"request to the painted overview": time.perf_counter() - started}
    page.wait_for_load_state(timeout=0)
    seconds["request to the last chart and patch"] = time.perf_counter() - started
    assert page.locator(".changes li").count() > 5
    assert set(page.evaluate(_PATCHED)) == {True}
    seconds["request to the first byte"] = (
        page.evaluate("performance.getEntriesByType('navigation')[0].responseStart") / 1000
    )
    for name, step in _STEPS.items():
        started = time.perf_counter()
        page.evaluate(step)
        page.evaluate(_PAINTED)
        seconds[name] = time.perf_counter() - started
    return seconds


def main(pods: int) -> None:
    with machine_lock(), tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        daemon = Pair(stack, Path(name), pods, "--deployments").daemon
        time.sleep(0 if pods <= SMALL else 2 * INTERVAL)  # so that the peak takes in whole ticks
        before = peak_mib(daemon.pid)
        playwright = stack.enter_context(sync_playwright())
        page = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET).new_page()
        visits = []
        for _ in range(_ROUNDS if pods <= SMALL else 2):
            timed_get(daemon.address, "/report?format=csv&namespace=none")  # the daemon keeps only its last report
            busy = cpu_seconds(daemon.pid)
            visits.append(
                one_visit(page, f"{daemon.url}/report") | {"the daemon's CPU": cpu_seconds(daemon.pid) - busy}
            )
        sent = len(timed_get(daemon.address, "/report")[2])
        print(f"{pods:,} pods: {sent / 2**20:.1f} MiB sent; the daemon's peak {before:.0f} MiB before, ", end="")
        print(f"{peak_mib(daemon.pid):.0f} MiB after")
    for step in visits[0]:
        seconds = [visit[step] for visit in visits]
        ratio = median(seconds) / _GOAL_SECONDS
        print(f"{step}: median {median(seconds):.2f} s, {ratio:.2f} of the goal; the slowest {max(seconds):.2f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else SMALL)
