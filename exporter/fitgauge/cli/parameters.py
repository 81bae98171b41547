"""Types of flag values, and a way to give a command a whole group of flags as one object."""

import dataclasses
import functools
import re
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from fitgauge.model.duration import parse_duration
from fitgauge.model.selector import parse_selector

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
PATH = click.Path(path_type=Path, readable=False)  # whoever reads it reports what is wrong, with the right exit code


def duration(text: str) -> float:
    if (seconds := parse_duration(text)) <= 0:
        raise ValueError("the duration must be above zero")
    return seconds


def timestamp(text: str) -> float:
    try:
        time = datetime.fromisoformat(text.upper())
    except ValueError:
        time = None
    if time is None or time.tzinfo is None:
        raise ValueError(f"{text!r} is not an RFC 3339 time (such as 2026-01-31T12:00:00Z)")
    return time.timestamp()


def selector(text: str) -> str:
    parse_selector(text)
    return text


def patterns(text: str) -> tuple[re.Pattern[str], ...]:
    try:
        return tuple(re.compile(part.strip()) for part in re.split(r",(?![0-9]*})", text) if part.strip())
    except re.error as error:
        raise ValueError(f"{error.pattern!r} is not a regular expression: {error}") from None


def option_group(name: str, holder: Any, *options: Decorator) -> Decorator:
    """Add `options`, and pass their values as one argument: an instance of the dataclass `holder`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def gathered(**values: Any) -> Any:
            own = {field.name: values.pop(field.name) for field in dataclasses.fields(holder)}
            return command(**values, **{name: holder(**own)})

        decorated: Callable[..., Any] = gathered
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate
