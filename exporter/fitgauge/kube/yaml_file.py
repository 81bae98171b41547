"""Reads the small YAML files that hold credentials. Its errors name a place and never quote the text."""

from pathlib import Path
from typing import Any

from fitgauge.errors import ConfigError
from fitgauge.yamltext import KeyPath
from fitgauge.yamltext.loading import Dialect, Fault, InvalidYamlError, Scalar, YamlError, documents, line_number

MAX_BYTES = 16 << 20
MAX_VALUES = 1_000_000

_WORDS = {
    spelling: value
    for words, value in ((("", "~", "null"), None), (("yes", "on", "true"), True), (("no", "off", "false"), False))
    for word in words
    for spelling in (word, word.title(), word.upper())
}


def read_yaml_mapping(path: Path, *, keep_nulls: bool = False) -> dict[str, Any]:
    """The file's top-level mapping; an empty file gives {}. Null values, which Go reads as unset, are left out."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ConfigError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
        mapping: Any = next((each for _, each in documents(content, _DIALECT) if each is not None), {})
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except InvalidYamlError as error:
        if error.fault is Fault.CHARACTER:
            raise ConfigError(f"{path}: not YAML text in UTF-8 or UTF-16") from None
        cause = error.detail if error.fault is Fault.SYNTAX else error.fault.value  # libyaml quotes nothing
        if error.fault is Fault.ALIAS:
            cause = "an alias has no anchor before it, or is nested too deeply: within that anchor"
        raise ConfigError(f"{path}, line {error.line}: not valid YAML: {cause}") from None
    except YamlError:
        raise ConfigError(f"{path}: nested too deeply, or its aliases expand too far") from None
    if not isinstance(mapping, dict):
        raise ConfigError(f"{path}: expected a mapping at the top of the file")
    return mapping if keep_nulls else _without_nulls(mapping)


def _as_written(scalar: Scalar, path: KeyPath) -> Any:
    """Numbers and dates stay text: a context or a password may well be all digits."""
    kind = (scalar.tag or "").removeprefix("tag:yaml.org,2002:")
    if kind.startswith("!") and kind != "!":
        raise InvalidYamlError(Fault.SYNTAX, line_number(scalar), "a value that starts with ! needs quotes")
    is_word = kind in ("bool", "null") or not (scalar.style or kind)
    return _WORDS.get(scalar.value, scalar.value) if is_word else scalar.value


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value if item is not None]
    return value


_DIALECT = Dialect(scalar=_as_written, may_repeat=lambda key: True, late_merge="loses", max_values=MAX_VALUES)
