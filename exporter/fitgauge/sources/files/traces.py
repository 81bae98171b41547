"""Usage traces, as the snapshots of a cluster with one pod for each series."""

import csv
import functools
import io
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import structlog

from fitgauge.errors import InputError
from fitgauge.model.pod import Amounts, Charge, Container, ContainerState, Labels, Pod, PodShape
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.usage import ContainerUsage, PodUsage, Usage
from fitgauge.model.workload import Workload
from fitgauge.sources.files.folders import name_of
from fitgauge.sources.files.numbers import decimal_mark, number
from fitgauge.sources.files.text import read_utf8

log = structlog.get_logger()

COLUMNS = ("series", "seconds", "cpu_cores", "memory_bytes")
_NAMESPACE, _CONTAINER = "traces", "app"
_LONGEST_SECONDS = 10 * 365 * 86400
_HEADER_LINES = 20
_HEADER_BYTES = 1 << 16
# What a spreadsheet calls the rows that it adds. Excel's subtotals are named after their group: "web Total".
_SUMMARY = re.compile(
    r"(?:.* )?(?:(?:sub-?)?totaa?l(?:s|e|en)?|suma?|somme|average|(?:zwischen|gesamt)?(?:summe|ergebnis)|gesamt)"
    r"(?: g[eé]n[eé]rale?)? ?:?",
    re.IGNORECASE,
)

Samples = dict[str, ContainerUsage]  # by series


def read_traces(path: Path, max_series: float = math.inf) -> dict[float, Samples]:
    """By time, ascending. An empty cell is an unknown value."""
    try:
        content = read_utf8(path)
        _check_text(content)
        delimiter, header_line = _find_header(content[:_HEADER_BYTES].decode(errors="ignore"))
    except (ValueError, csv.Error) as error:
        raise InputError(f"{name_of(path)}: {error}") from None
    by_time: dict[float, Samples] = defaultdict(dict)
    summaries: list[str] = []
    names: dict[str, str] = {}  # each is held once
    rows = csv.reader(_lines(content), delimiter=delimiter)
    try:
        mark = "."
        if delimiter != "," or b'"' in content:  # else no number can hold a comma
            mark = decimal_mark(cell for row in _cells(rows, header_line, []) for cell in row[1:])
            rows = csv.reader(_lines(content), delimiter=delimiter)
        for name, seconds, cpu, memory in _cells(rows, header_line, summaries):
            time = number(seconds, "seconds", mark)
            if not name or time is None or time > _LONGEST_SECONDS:
                raise ValueError(
                    f"the series is {name[:50]!r} and seconds is {seconds[:50]!r}; each row needs a series, "
                    "and seconds counted from the start of the trace, up to the limit of 10 years"
                )
            sample = ContainerUsage(number(cpu, "cpu_cores", mark), number(memory, "memory_bytes", mark))
            if name not in names:
                names[name] = unicodedata.normalize("NFC", name)
                if len(names) > max_series:
                    raise ValueError(f"more series than the limit of {max_series:,}; raise advice.maxContainers")
            by_time[time][names[name]] = sample
    except (ValueError, csv.Error) as error:
        raise InputError(f"{name_of(path)}: line {rows.line_num}: {error}") from None
    if not by_time:
        raise InputError(f"{name_of(path)}: there are no samples")
    if summaries:
        log.warning("skipped rows that sum up others", rows=len(summaries), first=summaries[0][:50])
    _warn_of_lookalikes(names.values())
    return dict(sorted(by_time.items()))


def trace_pod(series: str, amounts: Amounts | None = None, started_at: float = -1.0) -> Pod:
    amounts = amounts or Amounts()
    container = Container(_CONTAINER, "app", amounts, amounts)
    shape = PodShape(Workload(_NAMESPACE, "StatefulSet", series), None, (container,), Charge(), Charge())
    state = ContainerState(started_at)
    return Pod(_NAMESPACE, series, series, "node", "Running", shape, Labels(), (state,), started_at=started_at)


def trace_snapshot(time: float, pods: Iterable[Pod], samples: Samples) -> Snapshot:
    usage = {(_NAMESPACE, name): PodUsage(time, {_CONTAINER: sample}) for name, sample in samples.items()}
    return Snapshot(time, list(pods), usage=Usage(usage), horizontal_autoscalers=(), limit_ranges=())


def _warn_of_lookalikes(names: Iterable[str]) -> None:
    """They may be one series, typed in two ways, or really two."""
    first: dict[str, str] = {}
    for name in names:
        other = first.setdefault(unicodedata.normalize("NFKC", name).casefold().strip(" .,;:*\0"), name)
        if other != name:
            log.warning("series with nearly the same name are kept apart", one=other[:50], other=name[:50])
            return


def _check_text(content: bytes) -> None:
    if content.startswith(b"PK\x03\x04"):
        raise ValueError("this is a workbook or a zip archive; save the traces as CSV")
    try:
        content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line}: not text in UTF-8 or UTF-16; save it as CSV UTF-8") from None


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")  # a StringIO takes four bytes a character


def _find_header(start: str) -> tuple[str, int]:
    """Its delimiter, and how many rows are above it: a title, or a spreadsheet's `sep=;`."""
    if not start or start.isspace():
        raise ValueError("the file is empty")
    tried = [
        (len(set(COLUMNS).intersection(_names(row))), -above, delimiter, row)
        for delimiter in ",;\t|"
        for above, row in enumerate(
            islice(csv.reader(io.StringIO(start, newline=""), delimiter=delimiter), _HEADER_LINES)
        )
        if row
    ]
    _, above, delimiter, row = max(tried, key=lambda each: each[:2], default=(0, 0, ",", []))
    if missing := [name for name in COLUMNS if name not in _names(row)]:
        raise ValueError(
            f"line {1 - above}: the header lacks {', '.join(missing)}; "
            f"it must be {','.join(COLUMNS)}, and is {delimiter.join(row)[:80]!r}"
        )
    return delimiter, -above


def _names(row: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in row]


def _cells(rows: Iterator[list[str]], header_line: int, summaries: list[str]) -> Iterator[list[str]]:
    """The rows of samples. The labels of a spreadsheet's totals go to `summaries`."""
    header = next(islice(rows, header_line, None))
    positions = [_names(header).index(name) for name in COLUMNS]
    is_summary = functools.lru_cache(1 << 16)(_SUMMARY.fullmatch)
    doubtful: defaultdict[str, list[list[str]]] = defaultdict(list)
    for row in rows:
        if row == header or not any(cell.strip() for cell in row):  # joined files repeat the header
            continue
        if len(row) <= max(positions) or any(row[len(header) :]):
            hint = "; if a number has a comma, quote it or write a point" if len(row) > len(header) else ""
            raise ValueError(f"expected {len(header)} fields, found {len(row)} in {','.join(row)[:80]!r}{hint}")
        cells = [row[position].strip() for position in positions]
        name, seconds = cells[:2]
        has_time = seconds[:1].isdigit()
        label = name if has_time else next(filter(is_summary, (cell.strip() for cell in row)), "")
        if not is_summary(label):
            yield cells
        elif has_time and label.isalpha() and label.islower():
            doubtful[label].append(cells)
        else:
            summaries.append(label)
    for label, held in doubtful.items():  # a workload may be named total, and then has more than one sample
        if len(held) > 1:
            yield from held
        else:
            summaries.append(label)
