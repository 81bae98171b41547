"""Reads the small YAML files that hold credentials. Its errors name a place and never quote the text."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from fitgauge.errors import ConfigError

MAX_BYTES = 16 << 20
MAX_VALUES = 1_000_000


def read_yaml_mapping(path: Path, *, keep_nulls: bool = False) -> dict[str, Any]:
    """The file's top-level mapping; an empty file gives {}. Null values, which Go reads as unset, are left out."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ConfigError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
        parsed: Any = next((each for each in yaml.load_all(content, _TextLoader) if each is not None), {})
        pruned = _without_nulls(parsed, iter(range(MAX_VALUES)))
        mapping = parsed if keep_nulls else pruned
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"{path}{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError):
        raise ConfigError(f"{path}: not YAML text in UTF-8 or UTF-16") from None
    except (RecursionError, StopIteration):
        raise ConfigError(f"{path}: nested too deeply, or its aliases expand too far") from None
    if not isinstance(mapping, dict):
        raise ConfigError(f"{path}: expected a mapping at the top of the file")
    return mapping


class _TextLoader(yaml.composer.Composer, yaml.CSafeLoader):
    """libyaml's parser, which takes JSON indented with tabs, without its composer, which can crash on deep nesting."""

    def __init__(self, stream: bytes) -> None:
        yaml.CSafeLoader.__init__(self, stream)
        yaml.composer.Composer.__init__(self)


# Numbers and dates stay as written: a context or a password may well be all digits.
for _tag in ("int", "float", "timestamp"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def _without_nulls(value: Any, budget: Iterator[int]) -> Any:
    next(budget)
    if isinstance(value, dict):
        return {key: _without_nulls(item, budget) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item, budget) for item in value if item is not None]
    return value
