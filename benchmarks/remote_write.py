"""Sends samples to a Prometheus by remote write, with no text between: there may be a hundred million."""

import struct
from collections.abc import Iterable, Mapping

import numpy as np

from fitgauge.history.layout import Floats, Indexes
from tests.lab.control_plane import fetch

# A protobuf Sample in its TimeSeries. Milliseconds from 1971 to 2109 are a varint of six bytes.
_SAMPLE = np.dtype([("head", "S3"), ("value", "<f8"), ("tag", "S1"), ("time", "u1", 6)])
_HEADERS = {"Content-Encoding": "snappy", "Content-Type": "application/x-protobuf"}


def encoded_labels(labels: Mapping[str, str]) -> bytes:
    return b"".join(_field(1, _field(1, k.encode()) + _field(2, v.encode())) for k, v in sorted(labels.items()))


def write(url: str, series: Iterable[tuple[bytes, Indexes, Floats]]) -> None:
    """Each series is its encoded labels, its times in milliseconds, and its values."""
    message = b"".join(_field(1, labels + _samples(times, values)) for labels, times, values in series)
    snappy = _varint(len(message)) + struct.pack("<BI", 0xFC, len(message) - 1) + message  # one literal
    answer = fetch(f"{url}/api/v1/write", method="POST", body=snappy, headers=_HEADERS, timeout=600)
    assert answer.status == 204, answer.data


def _samples(times: Indexes, values: Floats) -> bytes:
    samples = np.empty(len(times), _SAMPLE)
    samples["head"], samples["value"], samples["tag"] = b"\x12\x10\x09", values, b"\x10"
    samples["time"] = (times[:, None] >> np.arange(0, 42, 7)) & 0x7F | (0x80, 0x80, 0x80, 0x80, 0x80, 0)
    return samples.tobytes()


def _field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
