"""A file of JSON or YAML, as a stream of JSON documents."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from fitgauge.errors import InputError
from fitgauge.sources.files.folders import files_in
from fitgauge.sources.files.text import UnreadableError, read_utf8

__all__ = ["LOGS_START", "Document", "files_in", "parse_documents", "read_documents"]

LOGS_START = b"\n==== START logs for container "
_LOGS_FOOTER = b"\nCluster info dumped to "
_TOP = re.compile(
    rb"\s*(?:NAMESPACE|NAME|POD)\s[^\n]{0,1000}CPU\(cores\)|\s*(?:[\w.-]{1,253} +){1,3}\d+m +(?:\d+% +)?\d+Mi\b"
)
_COLUMNS = re.compile(rb"\s*NAME(?:SPACE)?  +[A-Z]")
# What kubectl prints to standard error, which `2>&1` puts in the file. To YAML, such a line is one more key.
_WARNINGS = re.compile(rb"(?:Warning: [^\n]*\n)+")
_ERROR = re.compile(
    rb"^(?:Error from server[ :]|(?:The connection|Unable to connect) to the server|error: (?:the server|You must) ).*",
    re.MULTILINE,
)
_PACKED = {b"PK\x03\x04": "a zip archive", b"\xfd7zXZ": "xz", b"BZh": "bzip2", b"\x28\xb5\x2f\xfd": "zstd"}
_JSON_START = re.compile(rb'\s*(?:\[\s*)*\{\s*["}]|\s*\[\s*[\[\]]')
_TRAILING = re.compile(r"trailing characters \(byte (\d+)\)")
_OFFSET = re.compile(r"(.*) \(byte (\d+)\)")
_skip = msgspec.json.Decoder(msgspec.Raw).decode


class Document(NamedTuple):
    place: str  # for messages
    json: msgspec.Raw

    def located(self, name: str, error: Exception) -> str:
        """The error with its place within the file of that name."""
        line = self.place.removeprefix(name).removeprefix(": ")
        return f"{line}: {error}" if line else str(error)


def read_documents(path: Path) -> Iterator[Document]:
    try:
        yield from parse_documents(read_utf8(path), str(path))
    except UnreadableError as error:
        raise InputError(f"{path}: {error}") from None


def parse_documents(content: bytes, name: str) -> Iterator[Document]:
    _refuse_other_formats(content[:4096])
    content = _without_warnings(_without_logs(content))
    if _JSON_START.match(content) and b"\n---" not in content:  # YAML may be JSON documents between ---
        yield from (Document(name, document) for document in _json_documents(content))
        return
    from fitgauge.sources.files.yaml_documents import yaml_documents

    _refuse_errors(content)
    for line, document in yaml_documents(content, as_json=True):
        # YAML has no closing bracket, but kubectl sorts its keys, so that `kind` follows the last item.
        if isinstance(document, dict) and list(document) == ["apiVersion", "items"]:
            raise UnreadableError(f"line {line}: this list ends before its `kind: List`, so it was cut short")
        yield Document(f"{name}: line {line}", msgspec.Raw(msgspec.json.encode(document)))


def _refuse_other_formats(start: bytes) -> None:
    if _TOP.match(start):
        raise UnreadableError(
            "this is the text of kubectl top, which has no times; "
            "save usage with kubectl get --raw /apis/metrics.k8s.io/v1beta1/pods"
        )
    if _COLUMNS.match(start):
        raise UnreadableError("not a Kubernetes object but kubectl's table; save the objects with kubectl get -o json")
    if start.startswith((b"//", b"/*")):
        raise UnreadableError("line 1: JSON has no comments; remove this one")
    for magic, name in _PACKED.items():
        if start.startswith(magic):
            raise UnreadableError(f"this is {name}; unpack it, and give the folder or file")


def _refuse_errors(content: bytes) -> None:
    """What kubectl failed to get would pass for absent."""
    if found := _ERROR.search(content):
        line, text = content.count(b"\n", 0, found.start()) + 1, found[0][:200].strip().decode(errors="replace")
        raise UnreadableError(f"line {line}: an error that kubectl gave, not data: {text!r}")


def _without_warnings(content: bytes) -> bytes:
    found = _WARNINGS.match(content)
    return b"\n" * found[0].count(b"\n") + content[found.end() :] if found else content


def _without_logs(content: bytes) -> bytes:
    """`kubectl cluster-info dump` prints each container's log, which can be any bytes, after the list of its pod."""
    pieces, position = [], 0
    while (start := content.find(LOGS_START, position)) >= 0:
        title = content[start + 1 : start + 1000].splitlines()[0]
        closing = title.replace(b"START", b"END", 1)  # not always at the start of a line
        if (end := content.find(closing, start)) < 0:
            line = content.count(b"\n", 0, start) + 2
            raise UnreadableError(f"line {line}: the dump ends within this log, so pods may be missing")
        pieces += [content[position:start], b"\n" * content.count(b"\n", start, end)]  # lines keep their numbers
        position = end + len(closing)
    if not pieces:
        return content
    return b"".join([*pieces, content[position:].partition(_LOGS_FOOTER)[0]])


def _json_documents(content: bytes) -> Iterator[msgspec.Raw]:
    """One document, or several in a row, as `>>` and `jq` leave them."""
    rest, start = memoryview(content), 0
    while True:
        try:
            yield _skip(rest[start:])
            return
        except RecursionError:
            raise UnreadableError("nested too deeply") from None
        except msgspec.DecodeError as error:
            if not (trailing := _TRAILING.search(str(error))):
                _refuse_errors(content)
                raise UnreadableError(_malformed(content, start, str(error))) from None
            end = start + int(trailing[1]) - 1
        yield _skip(rest[start:end])
        start = end


def _malformed(content: bytes, start: int, error: str) -> str:
    if found := _OFFSET.fullmatch(error):
        cause, offset = found[1].removeprefix("JSON is malformed: "), start + int(found[2])
    else:
        cause, offset = "it ends early", len(content)
    line, column = content.count(b"\n", 0, offset) + 1, offset - content.rfind(b"\n", 0, offset)
    return f"line {line}, column {column}: not valid JSON: {cause}"
