"""The text format 0.0.4, for bulk gauges. prometheus-client's encoder is some twenty times slower at this."""

from collections.abc import Hashable, Iterable, Iterator
from hashlib import sha256
from itertools import compress

import msgspec
import numpy as np

from fitgauge.metrics.metric import Metric, Rows, Samples

_LINES_AT_A_TIME = 4096
# A key, and text that is made only if it is read. One writer gives the same key only for the same text.
Section = tuple[Hashable, Iterator[bytes]]


class _Labels:
    """The text of some rows. It stays the same object while they stay the same."""

    def __init__(self, rows: Rows, texts: list[bytes]) -> None:
        self.rows, self.texts = rows, texts
        self.identity = object()  # for a section's key, which must not keep old rows alive


class Writer:
    """Keeps each row's label text from one exposition to the next, and no longer."""

    def __init__(self) -> None:
        self._previous: dict[tuple[str, ...], list[_Labels]] = {}  # by the labels' names

    def sections(self, all_samples: Iterable[Samples]) -> Iterator[Section]:
        """The samples of one metric must be adjacent."""
        current: dict[tuple[str, ...], list[_Labels]] = {}
        announced: Metric | None = None
        for samples in all_samples:
            if not np.isfinite(samples.values).any():
                continue
            is_first, announced = samples.metric is not announced, samples.metric
            labels = self._labels(samples, current.setdefault(samples.row_labels, []))
            digest = sha256(samples.values.tobytes()).digest()
            key = samples.metric, is_first, *samples.same.values(), labels.identity, digest
            yield key, _text(samples, labels.texts, is_first)
        self._previous = current

    def _labels(self, samples: Samples, current: list[_Labels]) -> _Labels:
        names, rows = samples.row_labels, samples.rows
        previous = self._previous.get(names, [])
        found = next((each for each in (*current, *previous) if each.rows is rows or each.rows == rows), None)
        if found is None:
            known: dict[tuple[str, ...], bytes] = {}
            for each in previous:
                known.update(zip(each.rows, each.texts, strict=True))
            found = _Labels(rows, [known.get(row) or _label_text(zip(names, row, strict=True)) for row in rows])
        found.rows = rows
        if found not in current:
            current.append(found)
        return found


def _text(samples: Samples, labels: list[bytes], with_header: bool) -> Iterator[bytes]:
    if with_header:
        yield _header(samples.metric)
    values, known = samples.values, np.isfinite(samples.values)
    if not known.all():
        labels, values = list(compress(labels, known.tolist())), values[known]
    for start in range(0, len(labels), _LINES_AT_A_TIME):
        part = slice(start, start + _LINES_AT_A_TIME)
        yield _lines(samples, labels[part], values[part].tolist())


def _header(metric: Metric) -> bytes:
    help_text = metric.help.replace("\\", r"\\").replace("\n", r"\n")
    return f"# HELP {metric.name} {help_text}\n# TYPE {metric.name} {metric.type}\n".encode()


def _label_text(pairs: Iterable[tuple[str, str]]) -> bytes:
    return ",".join([f'{name}="{_escaped(value)}"' for name, value in pairs]).encode(errors="replace")


def _escaped(value: str) -> str:
    return value.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")


def _lines(samples: Samples, labels: list[bytes], values: list[float]) -> bytes:
    start, middle = samples.metric.name.encode(), b" "
    if samples.metric.labels:
        separator = b"," if samples.same and samples.row_labels else b""
        start, middle = start + b"{", separator + _label_text(samples.same.items()) + b"} "
    parts = [b"\n" + start, b"", middle, b""] * len(labels)
    parts[0] = start
    parts[1::4] = labels
    # JSON has the shortest text that reads back as the same float, several times faster than repr.
    parts[3::4] = msgspec.json.encode(values)[1:-1].split(b",")
    parts.append(b"\n")
    return b"".join(parts)
