"""/report: the page and its downloads, built off the event loop and one at a time."""

import asyncio
import contextlib
import gzip
import io
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO, NamedTuple, cast

from aiohttp import web
from msgspec.structs import replace

from fitgauge.analysis.sizing.cautions import CONFIDENCE
from fitgauge.analysis.steps import Brakes, parse_share
from fitgauge.engine import Assessment
from fitgauge.errors import ConfigError
from fitgauge.model.selector import parse_selector
from fitgauge.report.model import ALL_TABLES, Filters
from fitgauge.report.writing import FORMATS, SERVED_FORMATS, write_report
from fitgauge.web.routes import not_ready
from fitgauge.web.sending import send_bytes, send_gzip, send_gzip_as_it_grows

_MOST_WAITING = 8
# In a larger cluster, reports and ticks take turns: at once they would hold three assessments.
MOST_PODS_BESIDE_A_TICK = 50_000
_FILTERS = ("node_pool", "namespace", "kind", "workload")
_PACKED_FORMATS = ("ods", "xlsx")
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class _Wanted(NamedTuple):
    format: str
    table: str | None
    filters: Filters
    brakes: Brakes
    saved: bool  # a page for a file, which can't point back here


class _Built(NamedTuple):
    wanted: _Wanted
    assessment: weakref.ref[Assessment]  # not its time, which stands still under --from while history arrives
    body: bytes


def report_route(latest: Callable[[], Assessment | None], tick_lock: asyncio.Lock | None = None) -> web.RouteDef:
    """The daemon holds `tick_lock` through each tick."""
    builder = ThreadPoolExecutor(1, thread_name_prefix="report")
    waiting: set[asyncio.Task[bytes]] = set()
    last: _Built | None = None

    def build(wanted: _Wanted, on_start: Callable[[bytes], object]) -> bytes:
        nonlocal last
        assessment = cast(Assessment, latest())
        if last is None or last.wanted != wanted or last.assessment() is not assessment:
            last = None
            last = _Built(wanted, weakref.ref(assessment), _render(assessment, wanted, on_start))
        return last.body

    async def in_turn(wanted: _Wanted, pods: int, start: asyncio.Future[bytes]) -> bytes:
        loop = asyncio.get_running_loop()

        def on_start(piece: bytes) -> None:
            loop.call_soon_threadsafe(start.set_result, piece)

        try:
            async with tick_lock if tick_lock and pods > MOST_PODS_BESIDE_A_TICK else contextlib.nullcontext():
                return await loop.run_in_executor(builder, build, wanted, on_start)
        except ConfigError as error:
            raise web.HTTPBadRequest(text=f"{error}\n") from None

    async def report(request: web.Request) -> web.StreamResponse:
        wanted = _read_query(request)
        if (pods := _count_pods(latest())) is None:
            return not_ready()
        if len(waiting) >= _MOST_WAITING:
            return web.Response(status=429, text="too many reports are being built\n", headers={"Retry-After": "10"})
        headers = _HEADERS | {"Content-Type": SERVED_FORMATS[wanted.format][1]}
        if wanted.format not in ("html", "table"):
            headers["Content-Disposition"] = f'attachment; filename="{_file_name(wanted)}"'
        start: asyncio.Future[bytes] = asyncio.Future()
        body = asyncio.create_task(in_turn(wanted, pods, start))
        waiting.add(body)
        body.add_done_callback(waiting.discard)
        try:
            await asyncio.wait([start, body], return_when=asyncio.FIRST_COMPLETED)
            if not body.done():
                return await send_gzip_as_it_grows(request, start.result(), body, headers)
            return await (send_bytes if wanted.format in _PACKED_FORMATS else send_gzip)(request, await body, headers)
        finally:
            body.cancel()

    return web.get("/report", report)


def _file_name(wanted: _Wanted) -> str:
    if wanted.format != "patch":
        return f"fitgauge-{wanted.table or 'report'}.{wanted.format}"
    from fitgauge.report.formats.patch import file_name

    return file_name(value for values in wanted.filters.by_name().values() for value in values)


def _count_pods(assessment: Assessment | None) -> int | None:
    return len(assessment.snapshot.pods) if assessment else None


def _read_query(request: web.Request) -> _Wanted:
    query = request.query
    pools, namespaces, kinds, workloads = (tuple(query.getall(key, ())) for key in _FILTERS)
    filters = Filters(
        pools, namespaces, kinds, workloads, query.get("selector", ""), teams=tuple(query.getall("team", ()))
    )
    try:
        parse_selector(filters.selector)
        max_cut = parse_share(query["max_cut"]) if "max_cut" in query else None
    except ValueError as error:
        raise web.HTTPBadRequest(text=f"{error}\n") from None
    brakes = Brakes(query.get("min_confidence", Brakes().min_confidence).lower(), max_cut)
    if brakes.min_confidence not in CONFIDENCE:
        raise web.HTTPBadRequest(text=f"min_confidence is one of {', '.join(CONFIDENCE)}\n")
    wanted = _Wanted(query.get("format", "html"), query.get("table"), filters, brakes, "saved" in query)
    if wanted.format not in SERVED_FORMATS:
        raise web.HTTPBadRequest(text=f"format is one of {', '.join(FORMATS)}, patch\n")
    if wanted.table not in (None, *ALL_TABLES):
        raise web.HTTPBadRequest(text=f"table is one of {', '.join(ALL_TABLES)}\n")
    return wanted


def _render(assessment: Assessment, wanted: _Wanted, on_start: Callable[[bytes], object]) -> bytes:
    from fitgauge.report.build import build_report
    from fitgauge.report.formats import page

    report = replace(build_report(assessment, wanted.filters), brakes=wanted.brakes)
    if wanted.table:
        report = report.only(wanted.table, wanted.format)
    body = io.BytesIO()
    if wanted.format in _PACKED_FORMATS:
        write_report(report, wanted.format, body)
        return body.getvalue()
    with gzip.GzipFile(fileobj=body, mode="wb", compresslevel=1) as packed:

        def hand_over_start() -> None:
            packed.flush()
            on_start(body.getvalue())

        if wanted.format == "html":
            page.write(report, cast(BinaryIO, packed), downloads=not wanted.saved, on_start=hand_over_start)
        else:
            write_report(report, wanted.format, cast(BinaryIO, packed))
    return body.getvalue()
