"""Strategic merge patches, as kustomize and kubectl apply them."""

from collections.abc import Mapping
from typing import Any

from fitgauge.manifests.objects import Identity, Object
from fitgauge.yamltext import KeyPath, at


def merge_patch(rendered: Object, identity: Identity, values: Mapping[KeyPath, str | None]) -> Object:
    """The patch that sets `values` at their paths in `rendered`, in their order. None removes one.

    `identity` is the one that the object has where the patch is applied. Only the lists of built-in kinds merge by
    name: in a custom resource, no path may go through a list.
    """
    metadata = {"name": identity.name}
    if identity.namespace:
        metadata["namespace"] = identity.namespace
    patch = {"apiVersion": rendered.get("apiVersion"), "kind": identity.kind, "metadata": metadata}
    for path, value in values.items():
        _holder(patch, rendered, path)[path[-1]] = value
    return patch


def _holder(patch: Object, rendered: Object, path: KeyPath) -> Any:
    """The mapping in the patch that is to hold the last key of `path`. What leads to it is added."""
    holder: Any = patch
    for depth, key in enumerate(path[:-1]):
        if isinstance(key, int):
            # A merge puts the containers that it names first, so those before this one are named too.
            while len(holder) <= key:
                holder.append({"name": at(rendered, (*path[:depth], len(holder), "name"))})
        elif key not in holder:
            holder[key] = [] if isinstance(path[depth + 1], int) else {}
        holder = holder[key]
    return holder
