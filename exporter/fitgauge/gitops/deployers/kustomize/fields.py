"""The fields of a kustomization that are known to be harmless, and which of them name something to be read.

They follow kustomize's `api/types` and its built-in plugins. A field that is not here makes the overlay unread.
"""

import re
from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import Any

from fitgauge.errors import CannotEditError


class Reference(Enum):
    FILE = auto()
    KEYED_FILE = auto()  # a generator's `key=file`, or `file`
    PATCH = auto()  # a file, or the patch itself
    RESOURCE = auto()  # a file, or the folder of another kustomization
    PLUGINS = auto()  # as RESOURCE, or the settings themselves


_FILE = Reference.FILE
_WORD = re.compile(r"|[^-\s][^\s,]*")  # as the value of one of helm's flags


def _data(names: str) -> dict[str, None]:
    """Those that kustomize only puts into objects, or selects objects by."""
    return dict.fromkeys(names.split())


_PATCH = _data("patch target options") | {"path": _FILE}
_REPLACEMENT = _data("source sourceValue targets") | {"path": _FILE}
_GENERATOR = _data("name namespace behavior literals options type") | {
    "files": [Reference.KEYED_FILE],
    "envs": [_FILE],
    "env": _FILE,
}
# Not `nameTemplate`, which can read the environment. The first four are ours to act on, and never reach kustomize.
_CHART = _data("name repo version devel valuesInline valuesMerge includeCRDs skipHooks skipTests debug") | {
    "releaseName": re.compile(r"|[a-z0-9][a-z0-9.-]*"),
    "namespace": _WORD,
    "kubeVersion": _WORD,
    "apiVersions": [_WORD],
    "valuesFile": _FILE,
    "additionalValuesFiles": [_FILE],
}
KUSTOMIZATION: Mapping[str, Any] = {
    **_data("apiVersion kind metadata namePrefix nameSuffix commonLabels labels commonAnnotations images imageTags"),
    **_data("replicas vars sortOptions generatorOptions buildMetadata"),
    "namespace": _WORD,
    **{key: [Reference.RESOURCE] for key in ("resources", "bases", "components")},
    **{key: [Reference.PLUGINS] for key in ("generators", "transformers", "validators")},
    **{key: [_FILE] for key in ("crds", "configurations")},
    **{key: [_PATCH] for key in ("patches", "patchesJson6902")},
    **{key: [_GENERATOR] for key in ("configMapGenerator", "secretGenerator")},
    "patchesStrategicMerge": [Reference.PATCH],
    "replacements": [_REPLACEMENT],
    "openapi": {"version": None, "path": _FILE},
    "helmGlobals": _data("chartHome"),  # not `configHome`, where helm looks for plugins
    "helmCharts": [_CHART],
}
# All of the built-in plugins but the one that runs helm.
PLUGIN_KINDS = re.compile(
    r"(Annotations|Hash|ImageTag|Label|Namespace|Patch|PatchJson6902|PatchStrategicMerge|Prefix|PrefixSuffix|Suffix"
    r"|Replacement|ReplicaCount|ValueAdd)Transformer|(ConfigMap|IAMPolicy|Secret)Generator"
)
PLUGIN: Mapping[str, Any] = {
    **_data("apiVersion kind metadata fieldSpecs annotations labels imageTag prefix suffix replica jsonOp patches"),
    **_data("unsetOnly setRoleBindingSubjects value targets cloud kubernetesService serviceAccount"),
    **_GENERATOR,
    **_PATCH,
    "paths": [Reference.PATCH],
    "replacements": [_REPLACEMENT],
    "targetFilePath": _FILE,
}


def spelled_as(shape: Mapping[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    """kustomize takes a field's name in any letter case."""
    names = {name.casefold(): name for name in shape}
    spelled = {names.get(key.casefold(), key): value for key, value in fields.items()}
    if len(spelled) < len(fields):
        raise CannotEditError("it has a field twice, in different letter case")
    return spelled


def accepted(value: Any, shape: Any, follow: Callable[[Reference, str], str], where: str = "") -> Any:
    """A copy in which each reference is what `follow` made of it."""
    if shape is None or value is None:
        return value
    if isinstance(shape, list):
        if not isinstance(value, list):
            raise CannotEditError(f"{where} must be a list")
        return [accepted(item, shape[0], follow, where) for item in value]
    if isinstance(shape, dict):
        if not isinstance(value, dict):
            raise CannotEditError(f"{where} must have mappings")
        copy = {}
        for key, item in spelled_as(shape, value).items():
            name = f"{where}.{key}".lstrip(".")
            if key not in shape:
                shown = name if key.isalnum() else f"a field of {where or 'it'}"  # it may be a stray line of anything
                raise CannotEditError(f"{shown} is not known to be harmless", key * (not key.isalnum()))
            copy[key] = accepted(item, shape[key], follow, name)
        return copy
    if isinstance(value, dict | list) or (isinstance(shape, re.Pattern) and not shape.fullmatch(str(value))):
        raise CannotEditError(f"{where} is not a plain name", str(value)[:200])
    try:
        return follow(shape, str(value)) if isinstance(shape, Reference) and value != "" else value
    except CannotEditError as error:
        raise error.after(f"{where}: ") from None
