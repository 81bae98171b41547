"""The bytes of a file as people really save it, as UTF-8."""

import atexit
import contextlib
import json
import stat
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from isal import igzip, isal_zlib

MAX_FILE_BYTES = 2 << 30  # 150,000 pods as kubectl's indented JSON
STANDARD_INPUT = Path("-")
_STEP_BYTES = 1 << 20
_PIPE_BYTES_IN_MEMORY = 32 << 20
_GZIP_MAGIC = b"\x1f\x8b"
_pipes: dict[object, IO[bytes]] = {}  # a pipe gives its bytes once, and patches read the files twice


class UnreadableError(ValueError):
    """Says the place and the cause; the caller adds the file."""


def read_utf8(path: Path, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    return as_utf8(read_bytes(path, max_bytes))


def read_bytes(path: Path, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    with opened(path, max_bytes) as file:
        return unpacked(file, max_bytes)


@contextlib.contextmanager
def opened(path: Path, max_bytes: int = MAX_FILE_BYTES) -> Iterator[IO[bytes]]:
    """A file that can seek, even if the path is a pipe or `-`."""
    try:
        if path != STANDARD_INPUT and stat.S_ISREG(path.stat().st_mode):
            with path.open("rb") as file:
                yield file
        else:
            yield _kept_pipe(path, max_bytes)
    except OSError as error:
        raise UnreadableError(error.strerror or str(error)) from None


def unpacked(file: IO[bytes], max_bytes: int = MAX_FILE_BYTES) -> bytes:
    """Measured before it is kept, since a small file can unpack to more than there is memory."""
    size = file.seek(0, 2)
    check_size(size, max_bytes)
    file.seek(0)
    is_packed = file.read(2) == _GZIP_MAGIC
    file.seek(0)
    if not is_packed:
        return file.read(size)  # without a size, it is held twice for a moment
    try:
        size = sum(len(step) for step in _steps(_gunzip(file), max_bytes))
        file.seek(0)
        return _gunzip(file).read(size)
    except (igzip.BadGzipFile, isal_zlib.error, EOFError) as error:  # type: ignore[misc]
        raise UnreadableError(f"damaged gzip: {error}") from None


def as_utf8(content: bytes) -> bytes:
    encoding = json.detect_encoding(content)  # it suits YAML and CSV too, which also begin with ASCII
    try:
        return content if encoding == "utf-8" else content.decode(encoding).encode()
    except UnicodeError as error:
        raise UnreadableError(f"not valid {encoding.upper()}: {error}") from None


def check_size(size: int, max_bytes: int = MAX_FILE_BYTES) -> None:
    if size > max_bytes:
        raise UnreadableError(f"larger than the limit of {max_bytes >> 20} MiB")


def _kept_pipe(path: Path, max_bytes: int) -> IO[bytes]:
    """A long one goes to disk, so that it can be refused without being held."""
    if path == STANDARD_INPUT and sys.stdin is None:
        raise UnreadableError("standard input is closed")
    key = sys.stdin if path == STANDARD_INPUT else (path, path.stat().st_ino)
    if key not in _pipes:
        kept = tempfile.SpooledTemporaryFile(_PIPE_BYTES_IN_MEMORY)  # noqa: SIM115
        atexit.register(kept.close)
        with contextlib.nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as pipe:
            for step in _steps(pipe, max_bytes):
                kept.write(step)  # writelines would hold it all before it looks at the size
        _pipes[key] = kept
    _pipes[key].seek(0)
    return _pipes[key]


def _gunzip(file: IO[bytes]) -> IO[bytes]:
    return igzip.IGzipFile(fileobj=file, mode="rb")  # type: ignore[no-untyped-call,return-value]


def _steps(file: IO[bytes], max_bytes: int) -> Iterator[bytes]:
    size = 0
    while step := file.read(_STEP_BYTES):
        size += len(step)
        check_size(size, max_bytes)
        yield step
