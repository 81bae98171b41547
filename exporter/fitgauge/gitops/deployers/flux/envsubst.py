"""Flux's post-build substitution, on parsed objects. What has no value, or is malformed, stays as it is written."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.manifests.objects import Object
from fitgauge.yamltext import InvalidYamlError, at, load_leniently

MAX_DEPTH = 10  # of expressions in expressions
MAX_CHARACTERS = 1 << 20  # that the variables add to one text
_LONGEST_TRIMMED = 4096
_SWITCH = "kustomize.toolkit.fluxcd.io/substitute"
_DEFAULTS = ("=", ":=", ":-", ":?", ":+")  # unlike in Bash, they all mean the same
_START = re.compile(r"\$[${]")
_HEAD = re.compile(r"\$\{(#?)(\w+)(:[-=?+]?|=|[,^]{1,2}|/[/#%]?|##?|%%?|)")
_ESCAPE = re.compile(r"\\([/\\])|\$(\$)")
# Flux writes the object anew before it substitutes, with quotes only where YAML needs them.
_QUOTED = re.compile(r"""^[\s#,\[\]{}&*!|>'"%@`]|^[-?] |^---|^\.\.\.|: | #|[\s:]$|[\x00-\x1f]""")


def substituted(found: Object, values: Mapping[str, str]) -> Object:
    """`found` itself if nothing changes. Defaults apply even with no `values`, when Flux would not substitute."""
    if any(at(found, ("metadata", part, _SWITCH)) == "disabled" for part in ("labels", "annotations")):
        return found
    result: Object = _in_value(found, values)
    return found if result == found else result


def variable_in(text: Any) -> str:
    """The name, if the whole text is one variable, with or without a default."""
    head = _HEAD.match(text) if isinstance(text, str) else None
    if not head or head[1] or head[3] not in ("", *_DEFAULTS):
        return ""
    parsed = _expression(text, 0, {})
    return head[2] if parsed and parsed[1] == len(text) else ""


def undefined_in(text: str) -> list[str]:
    """Of a text after substitution, where what was escaped looks the same."""
    return list(dict.fromkeys(head[2] for head in _HEAD.finditer(text)))


def _in_value(value: Any, values: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {_in_key(key, values): _in_value(each, values) for key, each in value.items()}
    if isinstance(value, list):
        return [_in_value(each, values) for each in value]
    if not isinstance(value, str) or (text := _in_text(value, values)) == value:
        return value
    try:
        return text if _QUOTED.search(value) else load_leniently(f"value: {text}")[0]["value"]
    except InvalidYamlError:
        return text


def _in_key(key: str, values: Mapping[str, str]) -> str:
    typed = _in_value(key, values)
    return typed if isinstance(typed, str) else _in_text(key, values)


def _in_text(text: str, values: Mapping[str, str]) -> str:
    parts, done, size = [], 0, 0
    while start := _START.search(text, done):
        parsed = ("$", start.end()) if start[0] == "$$" else _expression(text, start.start(), values)
        result, end = parsed or (start[0], start.end())
        parts += [text[done : start.start()], result]
        done, size = end, size + len(result)
        _check_size(size - done)
    return "".join(parts) + text[done:]


def _expression(text: str, start: int, values: Mapping[str, str], depth: int = 0) -> tuple[str, int] | None:
    """What the expression at `start` gives, and where it ends. None if it is malformed."""
    head = _HEAD.match(text, start)
    if not head or depth > MAX_DEPTH or (head[1] and head[3]):
        return None
    name, operator, end = head[2], head[3], head.end()
    stops = {"": "", ",": "", "^": "", "/": "/}"}.get(operator[:1], ":}" if operator == ":" else "}")
    arguments = []
    for stop in stops:
        if not (parsed := _argument(text, end, stop, operator.startswith("/"), values, depth)):
            return None
        argument, end = parsed
        arguments.append(argument)
        if stop == "}" or not text.startswith(stop, end):
            break
        while text.startswith(stop, end):
            end += 1
    if not text.startswith("}", end):
        return None
    value = values[name].replace("\n", "") if name in values else None
    if operator in _DEFAULTS:
        return value or arguments[0], end + 1
    if value is None or any("${" in each for each in arguments):
        return text[start : end + 1], end + 1
    return str(len(value.encode(errors="replace"))) if head[1] else _apply(operator, value, arguments), end + 1


def _argument(
    text: str, start: int, stop: str, has_escapes: bool, values: Mapping[str, str], depth: int
) -> tuple[str, int] | None:
    escapes, ends = f"{_ESCAPE.pattern}|" if has_escapes else "", "/" if stop == "/" else stop + "}"
    plain, result = re.compile(rf"(?:{escapes}(?!\$\{{)[^{ends}])*"), ""
    while match := plain.match(text, start):
        result += _ESCAPE.sub(r"\1\2", match[0]) if has_escapes else match[0]
        if not text.startswith("${", match.end()):
            return result, match.end()
        if not (inner := _expression(text, match.end(), values, depth + 1)):
            break
        result, start = result + inner[0], inner[1]
        _check_size(len(result))
    return None


def _apply(operator: str, value: str, arguments: list[str]) -> str:
    if operator == ":":
        return _slice(value, arguments)
    if operator.startswith("/"):
        return _replace(operator, value, *arguments)
    if operator.startswith("#"):
        return _trim(value, arguments[0], is_longest=operator == "##")
    if operator.startswith("%"):
        return _trim(value[::-1], arguments[0][::-1], is_longest=operator == "%%")[::-1]
    cased = {"^": value[:1].upper() + value[1:], ",": value[:1].lower() + value[1:]}
    return (cased | {"^^": value.upper(), ",,": value.lower()}).get(operator, value)


def _slice(value: str, arguments: list[str]) -> str:
    if not all(re.fullmatch(r"[-+]?[0-9]{1,18}", each) for each in arguments):
        return value
    rest = value.encode(errors="replace")[int(arguments[0]) :]
    return (rest[: int(arguments[1])] if arguments[1:] else rest).decode(errors="replace")


def _replace(operator: str, value: str, old: str, new: str) -> str:
    """Unlike in Bash, `old` is no pattern, and an end can't be replaced by nothing."""
    if operator == "/#":
        return new + value.removeprefix(old) if new and value.startswith(old) else value
    if operator == "/%":
        return value.removesuffix(old) + new if new and value.endswith(old) else value
    count = value.count(old) if operator == "//" else 1
    _check_size(count * len(new))
    return value.replace(old, new, count)


def _trim(value: str, pattern: str, is_longest: bool) -> str:
    if len(value) > _LONGEST_TRIMMED:
        raise CannotEditError(f"it trims a variable that is longer than the limit of {_LONGEST_TRIMMED:,} characters")
    lengths = sorted(range(1, len(value) + 1), reverse=is_longest)
    return value[next((each for each in lengths if fnmatchcase(value[:each], pattern.replace("[^", "[!"))), 0) :]


def _check_size(size: int) -> None:
    if size > MAX_CHARACTERS:
        raise CannotEditError(f"its variables add more than the limit of {MAX_CHARACTERS >> 20} MiB to one value")
