"""The YAML of dumps and of the config as plain data."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import msgspec

from fitgauge.sources.files.redaction import REDACTED
from fitgauge.sources.files.text import MAX_FILE_BYTES, UnreadableError, check_size
from fitgauge.yamltext import KeyPath
from fitgauge.yamltext.loading import MAX_ALIASED, Dialect, Fault, Scalar, YamlError, documents, line_number

_MAX_DEPTH = 100
_NULLS = ("", "~", "null")
_WORDS = dict.fromkeys(_NULLS) | {"true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,30})")
_FLOAT = re.compile(r"[-+]?(?:[0-9]{1,30}\.[0-9]*|\.[0-9]+|[0-9]{1,30}(?=[eE]))(?:[eE][-+]?[0-9]{1,2})?")
# Kubernetes has only text under these, however it looks.
_TEXT_MAPS = frozenset({"labels", "annotations", "matchLabels", "nodeSelector"})
_TEXT_FIELDS = _TEXT_MAPS | {"name", "namespace", "uid", "resourceVersion", "nodeName", "key", "value", "values"}
_REDACTED_AS_TEXT = "\u2217\u2217\u2217HIDDEN***"  # to YAML, a value that starts with * is an alias
_CAUSES = {
    Fault.CHARACTER: "not text in UTF-8 or UTF-16: {}",
    Fault.KEY: "a key must be plain text",
    Fault.DUPLICATE: "{} is set twice; documents are separated by ---",
    Fault.ALIAS: "the alias {} has no finished anchor before it",
    Fault.MERGE: "<< merges mappings only",
    Fault.DEPTH: f"nested beyond the limit of {_MAX_DEPTH} levels",
    Fault.ALIASED: f"aliases expand beyond the limit of {MAX_ALIASED} values",
}


def yaml_documents(content: bytes, *, unique_keys: bool = False, as_json: bool = False) -> Iterator[tuple[int, Any]]:
    """Each document that is not empty, with the line on which it starts.

    With `as_json` the entries of `items` come encoded, which takes a fraction of the memory.
    """
    check_size(len(content))
    content = content.replace(REDACTED.encode(), _REDACTED_AS_TEXT.encode())
    dialect = _CONFIG if unique_keys else _DUMP
    try:
        for line, document in documents(content, replace(dialect, item=_encoded) if as_json else dialect):
            if document is not None:
                yield line, document
    except YamlError as error:
        if error.fault is Fault.SYNTAX:
            cause = f"not valid YAML: {error.detail}{_hint(content, error.line)}"
            raise UnreadableError(f"line {error.line}, column {error.column}: {cause}") from None
        raise UnreadableError(f"line {error.line}: {_CAUSES[error.fault].format(error.detail)}") from None


def _hint(content: bytes, line: int) -> str:
    """What pasting leaves behind, and the parser does not name."""
    text = next(islice(io.BytesIO(content), line - 1, None), b"").lstrip(b" ")
    if text.startswith(b"```"):
        return "; remove the Markdown fence"
    if text.startswith(b"\t"):
        return "; indent with spaces, not tabs"
    return "; the line has a no-break space" if "\u00a0".encode() in text else ""


def _key(scalar: Scalar) -> str | None:
    if scalar.value in _NULLS and not (scalar.style or scalar.tag):
        return None
    return scalar.value.replace(_REDACTED_AS_TEXT, REDACTED)


def _value(scalar: Scalar, path: KeyPath) -> Any:
    if not path:  # deep in a dump, it may be prose
        _without_no_break_space(scalar)
    text = scalar.value.replace(_REDACTED_AS_TEXT, REDACTED)
    if scalar.style or scalar.tag or (text not in _NULLS and not _TEXT_FIELDS.isdisjoint(path)):
        return text
    if len(text) < 6 and text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text


def _without_no_break_space(scalar: Scalar) -> Scalar:
    if ":\u00a0" in scalar.value and not (scalar.style or scalar.tag):
        raise UnreadableError(f"line {line_number(scalar)}: a no-break space follows a colon; type a plain space")
    return scalar


def _encoded(item: Any, path: KeyPath) -> Any:
    return msgspec.Raw(msgspec.json.encode(item)) if path[:-1] == ("items",) else item


_DUMP = Dialect(
    key=_key,
    scalar=_value,
    may_repeat=lambda key: key not in ("kind", "items"),
    late_merge="loses",
    keeps_nulls=False,  # to Kubernetes a null is the same as an absent key
    max_depth=_MAX_DEPTH,
    max_values=MAX_FILE_BYTES,  # no file has as many
    characters_a_value=100,
)
_CONFIG = replace(
    _DUMP,
    key=lambda scalar: _key(_without_no_break_space(scalar)),
    scalar=lambda scalar, path: _value(_without_no_break_space(scalar), path),
    may_repeat=lambda key: False,
)
