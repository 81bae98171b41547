"""The config file, as settings."""

import difflib
import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from fitgauge.errors import ConfigError
from fitgauge.model.settings import Settings
from fitgauge.sources.files.text import UnreadableError, read_utf8

_MAX_BYTES = 1 << 20
# YAML 1.1's other booleans, which Helm reads.
_TRUE = ("y", "Y", "yes", "Yes", "YES", "on", "On", "ON")
_FALSE = ("n", "N", "no", "No", "NO", "off", "Off", "OFF")
_AT = re.compile(r"(.*) - at `\$\.?(.*)`", re.DOTALL)
_ANY_KEY = "[...]"


def load_settings(config: Path | None) -> Settings:
    documents = config_documents(config) if config else []
    if len(documents) > 1:
        raise ConfigError(f"{config}: expected one YAML document, found {len(documents)}")
    return settings_from(documents[0] if documents else {}, str(config))


def settings_from(data: object, origin: str) -> Settings:
    expected = inspect.type_info(Settings)
    data = with_booleans(data, expected)
    _refuse_by_name(data, expected, origin, "")
    try:
        return msgspec.convert(data, Settings)
    except ValueError as error:  # msgspec's own, or text that is no Unicode
        located = _AT.fullmatch(str(error))
        cause = f"{located[2]}: {located[1]}" if located else str(error)
        raise ConfigError(f"{origin}: {cause}") from None


def config_documents(path: Path) -> list[Any]:
    from fitgauge.sources.files.yaml_documents import yaml_documents

    try:
        return [document for _, document in yaml_documents(read_utf8(path, _MAX_BYTES), unique_keys=True)]
    except UnreadableError as error:
        raise ConfigError(f"{path}: {error}") from None


def with_booleans(data: object, expected: inspect.Type) -> object:
    """`yes`, `off` and the like become booleans only where one is expected: a label or a pool may be named `no`."""
    if isinstance(expected, inspect.BoolType) and data in _TRUE + _FALSE:
        return data in _TRUE
    if isinstance(expected, inspect.UnionType):
        for member in expected.types:
            data = with_booleans(data, member)
    elif isinstance(expected, inspect.CollectionType) and isinstance(data, list):
        return [with_booleans(item, expected.item_type) for item in data]
    elif isinstance(expected, inspect.DictType) and isinstance(data, dict):
        return {key: with_booleans(value, expected.value_type) for key, value in data.items()}
    elif isinstance(expected, inspect.StructType) and isinstance(data, dict):
        fields = {field.encode_name: field.type for field in expected.fields}
        return {key: with_booleans(value, fields.get(key, inspect.AnyType())) for key, value in data.items()}
    return data


def _refuse_by_name(data: object, expected: inspect.Type, origin: str, place: str) -> None:
    """Refuses what msgspec would too, but without naming the keys or the choices."""
    if isinstance(expected, inspect.LiteralType) and data is not None and data not in expected.values:
        choices = ", ".join(map(str, expected.values))
        raise ConfigError(f"{origin}: {place.removesuffix('.')}: {data!r} is not one of {choices}")
    if isinstance(expected, inspect.UnionType):
        for member in expected.types:
            _refuse_by_name(data, member, origin, place)
    elif isinstance(expected, inspect.CollectionType) and isinstance(data, list):
        for position, item in enumerate(data):
            _refuse_by_name(item, expected.item_type, origin, f"{place.removesuffix('.')}[{position}].")
    elif isinstance(expected, inspect.DictType) and isinstance(data, dict):
        for key, value in data.items():
            _refuse_by_name(value, expected.value_type, origin, f"{place}{key}.")
    elif isinstance(expected, inspect.StructType) and isinstance(data, dict):
        fields = {field.encode_name: field.type for field in expected.fields}
        for key, value in data.items():
            if key not in fields:
                near = difflib.get_close_matches(key, fields, n=1)
                hint = f"did you mean {near[0]}?" if near else f"the keys here are {', '.join(fields)}"
                raise ConfigError(f"{origin}: unknown key {place}{key}; {hint}")
            _refuse_by_name(value, fields[key], origin, f"{place}{key}.")
            if isinstance(value, dict):
                [annotation] = [each.type for each in msgspec.structs.fields(expected.cls) if each.encode_name == key]
                _refuse_bad_entry(value, annotation, origin, f"{place}{key}.")


def _refuse_bad_entry(entries: dict[str, object], annotation: Any, origin: str, place: str) -> None:
    """msgspec writes `[...]` for any key of a mapping, so each entry is tried alone."""
    for key, value in entries.items():
        try:
            msgspec.convert({key: value}, annotation)
        except ValueError as error:
            located = _AT.fullmatch(str(error))
            if located and located[2].startswith(_ANY_KEY):
                raise ConfigError(f"{origin}: {place}{key}{located[2].removeprefix(_ANY_KEY)}: {located[1]}") from None
