"""The files that paths stand for: themselves, or those of a folder or a tar archive."""

import io
import lzma
import os
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from fitgauge.errors import InputError
from fitgauge.sources.files.text import STANDARD_INPUT, UnreadableError, check_size, opened, read_bytes, unpacked

MAX_TOTAL_BYTES = 8 << 30
MAX_ENTRIES = 2_000_000  # a must-gather has about ten files and folders for a pod
_SUFFIXES = tuple(suffix + gzip for suffix in (".json", ".jsonl", ".yaml", ".yml") for gzip in ("", ".gz"))
_ARCHIVE_ERRORS = (tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError)
_PACKED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ")
_PADDING_BYTES = 1 << 20


class File(NamedTuple):
    name: str  # for messages
    parts: tuple[str, ...]  # the end of its path, which may tell what it holds
    content: bytes
    is_named: bool = False  # the user gave this very file


class _Budget:
    """What one folder or archive may hold."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._bytes = self._entries = 0

    def spend(self, size: int, entries: int = 0) -> None:
        self._bytes += size
        self._entries += entries
        if self._bytes > MAX_TOTAL_BYTES:
            raise InputError(f"{self._path}: its files are larger than the limit of {MAX_TOTAL_BYTES >> 20} MiB in all")
        if self._entries > MAX_ENTRIES:
            raise InputError(f"{self._path}: it holds more than the limit of {MAX_ENTRIES:,} files and folders")


def contents_of(paths: Iterable[Path]) -> Iterator[File]:
    for path in paths:
        try:
            if path != STANDARD_INPUT and path.is_dir():
                yield from _folder(path)
                continue
            with opened(path) as file:
                if _is_archive(file):
                    yield from _archive(file, path)
                else:
                    yield File(name_of(path), path.absolute().parts[-3:], unpacked(file), is_named=True)
        except (UnreadableError, OSError) as error:
            raise InputError(f"{name_of(path)}: {error}") from None


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def files_in(paths: Iterable[Path]) -> list[Path]:
    """Files are taken whatever their name. In a folder, hidden entries and other suffixes are passed over."""
    return [each for path in paths for each in (_listed(path) if path.is_dir() else [path])]


def _listed(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}")

    found, budget = [], _Budget(folder)
    for parent, folders, names in os.walk(folder, onerror=refuse):
        budget.spend(0, len(folders) + len(names))
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in names if _is_read((name,))):
            budget.spend(path.stat().st_size if path.exists() else 0)
            found.append(path)
    if not found:
        raise InputError(f"{folder}: the folder has no .json, .yaml or .yml file")
    return sorted(found)


def _folder(folder: Path) -> Iterator[File]:
    budget, top = _Budget(folder), folder.resolve().name
    for path in _listed(folder):
        try:
            content = read_bytes(path)
        except UnreadableError as error:
            raise InputError(f"{path}: {error}") from None
        budget.spend(len(content))
        yield File(str(path), (top, *path.relative_to(folder).parts), content)


def _open_archive(file: IO[bytes]) -> tarfile.TarFile:
    """Left to guess, tarfile takes a file of zeros for LZMA, and spends minutes on it."""
    is_packed = file.read(6).startswith(_PACKED)
    file.seek(0)
    return tarfile.open(fileobj=file, mode="r:*" if is_packed else "r:")


def _is_archive(file: IO[bytes]) -> bool:
    try:
        with _open_archive(file) as archive:
            return archive.next() is not None
    except _ARCHIVE_ERRORS:
        return False
    finally:
        file.seek(0)


def _archive(file: IO[bytes], path: Path) -> Iterator[File]:
    """Nothing is written to disk, and links are not followed."""
    budget = _Budget(path)
    try:
        with _open_archive(file) as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # it would keep every header
                if member.size < 0:
                    raise tarfile.ReadError("a file's size is negative")
                budget.spend(member.size, 1)
                parts = PurePosixPath(member.name).parts
                if member.isfile() and _is_read(parts) and (inner := archive.extractfile(member)):
                    name = f"{name_of(path)}: {member.name}"
                    content = _member(inner, member.size, name)
                    budget.spend(max(len(content) - member.size, 0))
                    yield File(name, parts, content)
            # tarfile takes a damaged header for the end, and stops short of the checksum.
            if archive.fileobj.read(_PADDING_BYTES).strip(b"\0"):
                raise tarfile.ReadError("a header can't be read")
    except _ARCHIVE_ERRORS as error:
        raise UnreadableError(f"damaged archive: {error}") from None


def _member(file: IO[bytes], size: int, name: str) -> bytes:
    try:
        check_size(size)
        return unpacked(io.BytesIO(file.read()))
    except UnreadableError as error:
        raise InputError(f"{name}: {error}") from None


def _is_read(parts: tuple[str, ...]) -> bool:
    is_hidden = any(part.startswith(".") and part != ".." for part in parts)
    return bool(parts) and not is_hidden and parts[-1].lower().endswith(_SUFFIXES)
