"""The keys that a chart mentions outside its values: in comments, templates and schemas."""

import re
from collections.abc import Iterator
from typing import Any

from fitgauge.gitops.deployers.helm.contents import Contents
from fitgauge.yamltext import KeyPath, at

_KEY_LINE = re.compile(r"( *)(#+ ?)?( *)(?:([A-Za-z_][\w-]*):|-)(?:\s|$)")
_FULL_PATH = re.compile(r"\.Values((?:\)*\.\w+)*)\)*((?: +\"[\w.-]+\")*)")
_ANY_PATH = re.compile(r"(?:\.[A-Za-z_]\w*)+")
# A schema may refer to itself.
_LONGEST_PATH = 5
MOST_IN_SCHEMA = 100_000


def in_comments(text: str) -> Iterator[KeyPath]:
    """A key that is commented out belongs to the last one that is indented less. Lists are only examples."""
    real: list[tuple[int, str]] = []
    with_comments: list[tuple[int, str]] = []
    for line in text.splitlines():
        if match := _KEY_LINE.match(line):
            depth, key = len(match[1]) + len(match[3]), match[4] or "-"
            if match[2]:
                with_comments = [*(each for each in with_comments if each[0] < depth), (depth, key)]
                if "-" not in (path := tuple(name for _, name in with_comments)):
                    yield path
            else:
                real = with_comments = [*(each for each in real if each[0] < depth), (depth, key)]


def in_templates(text: str) -> Iterator[KeyPath]:
    """As `.Values.a.b`, `(.Values.a).b` or `index .Values.a "b"`."""
    for dotted, quoted in dict.fromkeys(_FULL_PATH.findall(text)):
        path = tuple(re.findall(r"\w+", dotted))
        yield path
        if ")" in dotted:  # which may end a call, as in `(first .Values.a).b`
            yield tuple(re.findall(r"\w+", dotted.partition(")")[0]))
        if quoted:
            yield (*path, *quoted.replace('"', "").split())


def relative_in_templates(text: str) -> Iterator[KeyPath]:
    """As `$worker.resources`, where only rendering tells what comes before."""
    for dotted in dict.fromkeys(_ANY_PATH.findall(text)):
        if ".Values" not in dotted:
            yield tuple(dotted.split(".")[1:])


def in_schema(root: Any, schema: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    if len(path) < _LONGEST_PATH:
        properties = {key: item for form in _forms(root, schema) for key, item in _properties(form).items()}
        for key, item in properties.items():
            yield (*path, key)
            yield from in_schema(root, item, (*path, key))


def wants_number(contents: Contents, path: KeyPath) -> bool:
    """Whether a schema allows only numbers there."""
    for prefix, part in contents.parts():
        forms = list(_forms(part.schema, part.schema)) if path[: len(prefix)] == prefix else []
        for key in path[len(prefix) :]:
            below = [
                form.get("items")
                if isinstance(key, int)
                else _properties(form).get(key, form.get("additionalProperties"))
                for form in forms
            ]
            forms = [form for schema in below for form in _forms(part.schema, schema)]
        types = str([form.get("type") for form in forms])
        if "string" not in types and ("number" in types or "integer" in types):
            return True
    return False


def _properties(schema: dict[str, Any]) -> dict[str, Any]:
    found = schema.get("properties")
    return found if isinstance(found, dict) else {}


def _forms(root: Any, schema: Any) -> Iterator[dict[str, Any]]:
    """The schema, what it refers to in the same file, and its alternatives."""
    schemas, seen = [schema], set()
    while schemas:
        if not isinstance(schema := schemas.pop(0), dict) or id(schema) in seen:
            continue
        seen.add(id(schema))
        yield schema
        if str(schema.get("$ref")).startswith("#/"):
            schemas.append(at(root, tuple(schema["$ref"].split("/")[1:])))
        for word in ("allOf", "anyOf", "oneOf"):
            schemas += schema[word] if isinstance(schema.get(word), list) else ()
