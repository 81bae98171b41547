"""Puts parameters into the texts of an ApplicationSet, in either of its two template languages."""

import json
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployers.argocd.go_templates import evaluate, parameters_in
from fitgauge.manifests.objects import Object, texts_at
from fitgauge.yamltext import KeyPath, at, walk

Parameters = dict[str, Any]

MAX_CHARACTERS = 64 << 20  # that one set makes, on the way too
NO_VALUE = "<no value>"
_A_VALUE = 16  # what a value counts for, in characters
_TAG = re.compile(r"\{\{(.*?)(\}\}|\Z)", re.DOTALL)
_FIELDS = r"((?:\.[A-Za-z_]\w*)+)"
_LOOKUP = re.compile(rf"\s*(?:{_FIELDS}|index +{_FIELDS} +(0|[1-9][0-9]{{0,5}}))\s*", re.ASCII)


class Templates:
    def __init__(self, checkout: Checkout, found: Object) -> None:
        self.is_go = at(found, ("spec", "goTemplate")) is True
        options = texts_at(found, "spec", "goTemplateOptions")
        self._missing_key = options[-1].removeprefix("missingkey=") if options else "default"
        self._checkout, self._spent = checkout, 0

    def render(self, jobs: Sequence[tuple[Any, Parameters]], *, are_generators: bool = False) -> list[Any]:
        """Each value with its parameters in all its texts and keys. That takes one run of helm at most."""
        results: list[dict[str, str]] = [{} for _ in jobs]
        hard: list[tuple[list[str], str]] = []
        places: list[tuple[dict[str, str], str]] = []

        def is_due(text: str, path: KeyPath, parameters: Parameters) -> bool:
            # A generator's `values` wait for its own parameters, unless those of the one before it are enough.
            may_wait = are_generators and self.is_go and path[-3:-1] in (("git", "values"), ("clusters", "values"))
            return "{{" in text and not (may_wait and missing_in(text, parameters))

        for (value, parameters), result in zip(jobs, results, strict=True):
            texts: list[str] = []
            for path, each in walk(value):
                self.spend(1)
                texts += [
                    text for text in (*path[-1:], each) if isinstance(text, str) and is_due(text, path, parameters)
                ]
            plain = {text: self._without_helm(text, parameters) for text in dict.fromkeys(texts)}
            result |= {text: done for text, done in plain.items() if done is not None}
            if left := [text for text in plain if text not in result]:
                hard.append((left, self._as_json(parameters)))
                places += [(result, text) for text in left]
        for (result, text), done in zip(places, evaluate(self._checkout, hard, self._missing_key), strict=True):
            result[text] = done
        return [_with_texts(value, result.get) for (value, _), result in zip(jobs, results, strict=True)]

    def spend(self, values: int, characters: int = 0) -> None:
        self._spent += values * _A_VALUE + characters
        if self._spent > MAX_CHARACTERS:
            raise CannotEditError(f"it expands to more than the limit of {MAX_CHARACTERS >> 20} MiB")

    def _without_helm(self, text: str, parameters: Parameters) -> str | None:
        """None for a Go template that does more than look up texts and numbers."""
        parts = _TAG.split(text)
        for index in range(1, len(parts), 3):
            tag, end = parts[index : index + 2]
            value = (self._look_up(tag, parameters) if self.is_go else parameters.get(tag.strip())) if end else None
            if self.is_go and value is None:
                return None
            parts[index : index + 2] = (value, "") if isinstance(value, str) else ("{{" + tag, end)
        self.spend(0, sum(map(len, parts)))
        return "".join(parts)

    def _look_up(self, tag: str, parameters: Parameters) -> str | None:
        if not (match := _LOOKUP.fullmatch(tag)):
            return None
        path = (*(match[1] or match[2]).split(".")[1:], *([int(match[3])] if match[3] else []))
        value = at(parameters, path)
        return None if isinstance(value, dict | list | None) else as_go_prints(value)

    def _as_json(self, parameters: Parameters) -> str:
        try:
            text = json.dumps(parameters, allow_nan=False)
        except ValueError:
            raise CannotEditError("one of its parameters is a number that JSON does not have") from None
        self.spend(0, len(text))
        return text


def missing_in(text: str, parameters: Parameters) -> list[str]:
    """The parameters that a Go template looks up in vain."""

    def is_missing(keys: list[str]) -> bool:
        holder = at(parameters, tuple(keys[:-1]))
        return not isinstance(holder, dict) or keys[-1] not in holder

    return [".".join(keys) for keys in parameters_in(text) if is_missing(keys)]


def check_filled(text: str, written: str, parameters: Parameters, what: str) -> None:
    """`written` is the template that `text` came from."""
    tag = _TAG.search(text)
    if tag or NO_VALUE in text:
        names = [tag[1].strip()] if tag else missing_in(written, parameters)
        named = " or ".join(each for each in dict.fromkeys(names[:5]) if re.fullmatch(r"[\w./\[\]-]{1,200}", each))
        raise CannotEditError(f"a parameter in an Application's {what} has no value{f': {named}' if named else ''}")


def as_go_prints(value: Any) -> str:
    """With %v. Parameters pass through JSON, so every number is a float, and a million is 1e+06."""
    if isinstance(value, dict):
        return f"map[{' '.join(f'{key}:{as_go_prints(value[key])}' for key in sorted(value))}]"
    if isinstance(value, list):
        return f"[{' '.join(map(as_go_prints, value))}]"
    if isinstance(value, bool | str | None):
        return value if isinstance(value, str) else {None: "<nil>", True: "true", False: "false"}[value]
    number = Decimal(repr(float(value))).normalize()
    exponent = number.adjusted()
    return f"{number:f}" if -4 <= exponent < 6 else f"{number.scaleb(-exponent):f}e{exponent:+03}"


def _with_texts(value: Any, rendered: Callable[[str, str], str]) -> Any:
    """The controller drops a null in a mapping, even in `valuesObject`."""
    if isinstance(value, dict):
        return {rendered(key, key): _with_texts(each, rendered) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_with_texts(each, rendered) for each in value]
    return rendered(value, value) if isinstance(value, str) else value
