"""The config file, as settings."""

import difflib
import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from fitgauge.model.errors import ConfigError
from fitgauge.model.settings import Settings
from fitgauge.sources.text import UnreadableError, read_utf8

_MAX_BYTES = 1 << 20
_AT = re.compile(r"(.*) - at `\$\.?(.*)`", re.DOTALL)


def load_settings(config: Path | None) -> Settings:
    documents = config_documents(config) if config else []
    if len(documents) > 1:
        raise ConfigError(f"{config}: expected one YAML document, found {len(documents)}")
    return settings_from(documents[0] if documents else {}, str(config))


def settings_from(data: object, origin: str) -> Settings:
    _refuse_unknown_keys(data, inspect.type_info(Settings), origin, "")
    try:
        return msgspec.convert(data, Settings)
    except ValueError as error:  # msgspec's own, or text that is no Unicode
        located = _AT.fullmatch(str(error))
        cause = f"{located[2]}: {located[1]}" if located else str(error)
        raise ConfigError(f"{origin}: {cause}") from None


def config_documents(path: Path) -> list[Any]:
    from fitgauge.sources.yaml_documents import yaml_documents

    try:
        return [document for _, document in yaml_documents(read_utf8(path, _MAX_BYTES), unique_keys=True)]
    except UnreadableError as error:
        raise ConfigError(f"{path}: {error}") from None


def _refuse_unknown_keys(data: object, expected: inspect.Type, origin: str, place: str) -> None:
    if isinstance(expected, inspect.UnionType):
        for member in expected.types:
            _refuse_unknown_keys(data, member, origin, place)
    elif isinstance(expected, inspect.DictType) and isinstance(data, dict):
        for key, value in data.items():
            _refuse_unknown_keys(value, expected.value_type, origin, f"{place}{key}.")
    elif isinstance(expected, inspect.StructType) and isinstance(data, dict):
        fields = {field.encode_name: field.type for field in expected.fields}
        for key, value in data.items():
            if key not in fields:
                near = difflib.get_close_matches(key, fields, n=1)
                hint = f"did you mean {near[0]}?" if near else f"the keys here are {', '.join(fields)}"
                raise ConfigError(f"{origin}: unknown key {place}{key}; {hint}")
            _refuse_unknown_keys(value, fields[key], origin, f"{place}{key}.")
