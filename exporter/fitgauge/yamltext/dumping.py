"""Mappings, lists, strings and None as block YAML. `yaml.dump` gives the same, in three times as long."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import yaml

_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_RESOLVER = yaml.resolver.Resolver()
_MAPPING = yaml.MappingStartEvent(None, None, True, flow_style=False), yaml.MappingEndEvent()
_LIST = yaml.SequenceStartEvent(None, None, True, flow_style=False), yaml.SequenceEndEvent()
_NULL = yaml.ScalarEvent(None, None, (True, False), "null")


def dump(value: object) -> str:
    events: list[Any] = [yaml.StreamStartEvent(), yaml.DocumentStartEvent()]
    _add(value, events)
    return str(yaml.emit([*events, yaml.DocumentEndEvent(), yaml.StreamEndEvent()], Dumper=_DUMPER, width=1000))


def _add(value: object, events: list[Any]) -> None:
    if isinstance(value, dict):
        events.append(_MAPPING[0])
        for key, each in value.items():
            events.append(_string(key))
            _add(each, events)
        events.append(_MAPPING[1])
    elif isinstance(value, list):
        events.append(_LIST[0])
        for each in value:
            _add(each, events)
        events.append(_LIST[1])
    else:
        events.append(_NULL if value is None else _string(value))


@lru_cache(1024)
def _string(text: str) -> yaml.ScalarEvent:
    """It is quoted where it would otherwise be read as a number, say."""
    tag = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    return yaml.ScalarEvent(None, None, (tag == _RESOLVER.DEFAULT_SCALAR_TAG, True), text)


def dump_quoted(documents: Sequence[Any]) -> str:
    """For kustomize alone to read. Every string is quoted, since it takes more of them for numbers than PyYAML does."""
    return yaml.dump_all(documents, Dumper=_Quoting, sort_keys=False, width=1 << 30)


class _Quoting(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Quoting.add_representer(str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"'))
