"""The chart's values schema: the shape of values.yaml, plus what a default can't tell."""

from typing import Any

import msgspec

from fitgauge.model.settings import Settings
from fitgauge.model.settings.advice import AdviceSettings
from fitgauge.net.clouds import CLOUDS

_DURATION = {"type": "string", "pattern": "^([0-9]+(ms|s|m|h|d|w))+$"}
_AUTO = {"enum": [True, False, "auto"]}
_SHARE = {"type": "number", "minimum": 0, "maximum": 1}
_OBJECT = {"type": "object"}
_PORT = {"type": "integer", "minimum": 1024, "maximum": 65535}
(_ADVICE,), _DEFINITIONS = msgspec.json.schema_components([AdviceSettings], ref_template="#/definitions/{name}")
# By the end of a value's path.
_SPECIAL: dict[str, dict[str, Any]] = {
    ".replicas": {"type": "integer", "minimum": 0, "maximum": 2},
    ".usageSource": {"enum": ["metrics-api", "kubelet", "prometheus", "none"]},
    ".backfill.auth": {"enum": ["", *CLOUDS]},
    ".detail": {"enum": ["workload", "pod"]},
    ".logLevel": {"enum": ["debug", "info", "warn", "error"]},
    ".pullPolicy": {"enum": ["Always", "IfNotPresent", "Never"]},
    ".tls.source": {"enum": ["none", "openshift", "certManager", "existingSecret"]},
    ".image.tag": {"type": ["string", "number"]},
    ".namespaces": {"type": "array", "uniqueItems": True, "items": {"type": "string", "pattern": "^[a-z0-9-]{1,63}$"}},
    ".extraArgs": {"type": "array", "items": {"type": "string"}},
    ".config": {
        "type": "object",
        "propertyNames": {"enum": [field.encode_name for field in msgspec.structs.fields(Settings)]},
        "properties": {"advice": _ADVICE},
    },
    **dict.fromkeys((".monitor.enabled", ".rules.enabled", ".persistence.enabled"), _AUTO),
    **dict.fromkeys((".interval", ".scrapeTimeout", ".for", ".window", ".maxGap"), _DURATION),
    **dict.fromkeys((".share", ".oomRisk.ratio", "Utilized.ratio", "Throttled.ratio"), _SHARE),
    **dict.fromkeys((".service.port", ".probePort"), _PORT),
    **dict.fromkeys((".resources", "ecurityContext", ".nodeSelector", ".dashboards.labels"), _OBJECT),
}
_TYPES = {bool: "boolean", str: "string", list: "array", dict: "object"}


def values_schema(values: dict[str, Any]) -> dict[str, Any]:
    schema = _schema(values, "")
    schema["properties"] |= {"global": _OBJECT, "enabled": {"type": "boolean"}}  # as a subchart
    return {"$schema": "http://json-schema.org/draft-07/schema#", **schema, "definitions": _DEFINITIONS}


def _schema(value: object, path: str) -> dict[str, Any]:
    if special := next((schema for ending, schema in _SPECIAL.items() if path.endswith(ending)), None):
        return special
    if isinstance(value, dict) and value:
        properties = {key: _schema(inner, f"{path}.{key}") for key, inner in value.items()}
        return {"type": "object", "additionalProperties": False, "properties": properties}
    return {"type": _TYPES[type(value)]} if type(value) in _TYPES else {"type": "number", "minimum": 0}
