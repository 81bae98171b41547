"""Objects in which a support bundle has put `***HIDDEN***` for some text."""

from typing import Any

import msgspec

from fitgauge.sources.cluster.decode.launch import HIDDEN

REDACTED = "***HIDDEN***"
_LAUNCH = ("env", "command", "args")
_TIMES = ("Time", "Timestamp", "At", "timestamp")
_TEXT_MAPS = ("labels", "annotations", "matchLabels", "nodeSelector")


def without_redactions(document: msgspec.Raw) -> msgspec.Raw:
    """A hidden time or uid is absent, a hidden setting is unknown, and objects with hidden names stay apart."""
    if REDACTED.encode() not in bytes(document):
        return document
    found = _cleaned(msgspec.json.decode(document), in_launch=False)
    metadata = found.get("metadata") if isinstance(found, dict) else None
    if isinstance(metadata, dict) and REDACTED in f"{metadata.get('name')}{metadata.get('namespace')}":
        if "uid" not in metadata:
            raise ValueError("its name and its uid are hidden")
        metadata["name"] = f"{metadata.get('name')}-{metadata['uid']}"
    return msgspec.Raw(msgspec.json.encode(found))


def _cleaned(value: Any, *, in_launch: bool) -> Any:
    if isinstance(value, dict):
        return {
            key: each if key in _TEXT_MAPS else _cleaned(each, in_launch=in_launch or key in _LAUNCH)
            for key, each in value.items()
            if key != "managedFields" and not _is_lost(key, each)
        }
    if isinstance(value, list):
        return [_cleaned(each, in_launch=in_launch) for each in value]
    return value.replace(REDACTED, HIDDEN) if in_launch and isinstance(value, str) else value


def _is_lost(key: str, value: object) -> bool:
    return isinstance(value, str) and REDACTED in value and (key == "uid" or key.endswith(_TIMES))
