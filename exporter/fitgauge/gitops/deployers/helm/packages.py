"""A chart as its files' names and bytes: read from a folder or an archive, within limits, and made safe for helm.

helm follows links and a schema's references wherever they lead, and unpacks subcharts however deep they go. So it is
only ever given a folder that was written from these files.
"""

import gzip
import io
import json
import os
import re
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import is_inside, real
from fitgauge.yamltext import check_aliases

Files = dict[str, bytes]

MAX_CHART_BYTES = 100 << 20  # helm's own limit for one archive; ours counts the subcharts in
MAX_DEPTH = 8
UNCHECKED_SCHEMA = "values.schema.unchecked.json"
_LEAST_BYTES = 4096  # that a file or a folder counts for, which bounds their number
_SUBCHART = re.compile(r"(charts/[^/]+/)*charts/[^/]+\.tgz", re.IGNORECASE)
_SCHEMA = re.compile(r"(charts/[^/]+/)*values\.schema\.json", re.IGNORECASE)
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef", "$schema")
_BUILT_IN = re.compile(r"https?://json-schema\.org/(draft-0[467]/|draft/(2019-09|2020-12)/)?schema#?")


class Budget:
    """For one chart with all its dependencies."""

    def __init__(self) -> None:
        self.left = MAX_CHART_BYTES

    def spend(self, size: int) -> None:
        self.left -= max(size, _LEAST_BYTES)
        if self.left < 0:
            raise CannotEditError(f"its chart is larger, unpacked, than the limit of {MAX_CHART_BYTES >> 20} MiB")


def from_folder(folder: Path, within: Path, budget: Budget) -> Files:
    """Its links must not lead out of `within`."""
    files: Files = {}
    folders = [("", folder)]
    while folders:
        prefix, current = folders.pop()
        for name in sorted(set(os.listdir(current)) - {".git"}):
            path = real(current / name)
            if not is_inside(within, path):
                raise CannotEditError(f"{prefix}{name}, in the chart {folder.name}, is a link out of the checkout")
            if current.is_relative_to(path):
                raise CannotEditError(f"{prefix}{name}, in the chart {folder.name}, is a link in a circle")
            budget.spend(path.stat().st_size + len(prefix))
            if path.is_dir():
                folders.append((f"{prefix}{name}/", path))
            elif path.is_file():
                files[prefix + name] = path.read_bytes()
    return _made_safe(files, budget, 0)


def from_archive(data: bytes, budget: Budget, depth: int = 0) -> Files:
    if depth > MAX_DEPTH:
        raise CannotEditError(f"its chart has subcharts that are nested more than {MAX_DEPTH} deep")
    files = unpacked(data, budget)
    files.pop(".helmignore", None)  # helm would heed it in a folder, and does not in an archive
    return _made_safe(files, budget, depth)


def unpacked(data: bytes, budget: Budget) -> Files:
    files: Files = {}
    try:
        # First, since tarfile reads a header of any length.
        plain = gzip.GzipFile(fileobj=io.BytesIO(data)).read(budget.left + 1)
        if len(plain) > budget.left:
            budget.spend(len(plain))
        with tarfile.open(fileobj=io.BytesIO(plain), mode="r:") as archive:
            for member in archive:
                budget.spend(member.size)
                if member.isfile() and (content := archive.extractfile(member)):
                    files[os.path.normpath(member.name.partition("/")[2])] = content.read()
    except (OSError, EOFError, ValueError, RecursionError, tarfile.TarError, zlib.error) as error:
        raise CannotEditError("its chart has an archive that can't be unpacked", str(error)) from None
    return files


def packed(files: Files) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(f"chart/{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def _made_safe(files: Files, budget: Budget, depth: int) -> Files:
    safe: Files = {}
    for name, data in files.items():
        # In an archive, helm takes a backslash for a slash.
        if "\\" in name or {"", ".", ".."} & set(name.split("/")):
            raise CannotEditError("its chart has a file whose name leads out of its place", name)
        if _SUBCHART.fullmatch(name):
            data = packed(from_archive(data, budget, depth + 1))
        elif _SCHEMA.fullmatch(name) and data.strip():
            name, data = _safe_schema(name, data)
        elif os.path.basename(name) == "values.yaml":
            try:
                check_aliases(data)
            except CannotEditError as error:
                raise error.after(f"its chart's {name}: ") from None
        safe[name] = data
    return safe


def _safe_schema(name: str, data: bytes) -> tuple[str, bytes]:
    """One that needs others from the web, as many published charts' do, is kept from helm, which would fetch them."""
    try:
        schema = json.loads(data)
        base = urljoin("file:///", str(schema.get("$id") or "")) if isinstance(schema, dict) else ""
        outside = [each for each in _references(schema) if not each.startswith("#") and not _BUILT_IN.fullmatch(each)]
        refused = [each for each in outside if not _is_published(each, base)]
        data = json.dumps(schema).encode()  # so that helm reads what we read
    except (ValueError, RecursionError) as error:
        raise CannotEditError(f"its chart's {name} is not valid JSON", str(error)) from None
    if refused:
        raise CannotEditError(f"its chart's {name} refers to a file outside it, or over plain HTTP", refused[0])
    return (os.path.join(os.path.dirname(name), UNCHECKED_SCHEMA) if outside else name), data


def _is_published(reference: str, base: str) -> bool:
    return urljoin(base, reference).startswith(("https://", "urn:", "http://json-schema.org/"))


def _references(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict):
        yield from (schema[key] for key in _REFERENCES if isinstance(schema.get(key), str) and schema[key])
    if isinstance(schema, dict | list):
        for item in schema.values() if isinstance(schema, dict) else schema:
            yield from _references(item)
