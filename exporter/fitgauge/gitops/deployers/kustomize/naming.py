"""An overlay's patches see an object before the overlay's own namespace, prefix and suffix. This says how."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fitgauge.gitops.checkout import Checkout, real
from fitgauge.gitops.deployers.kustomize.building import build
from fitgauge.gitops.deployers.kustomize.contents import fields_of, listed
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Identity, Object, identity_of
from fitgauge.yamltext import at, dump_quoted

_METADATA = "fitgauge-metadata"
_EARLIER = "internal.config.kubernetes.io/previous"


class Naming(NamedTuple):
    identity: Identity
    # Where one base is included twice, a copy that was renamed still answers to the name of one that was not.
    is_ambiguous: bool
    selectors: dict[str, str]  # for a patch's target, to tell it from such copies


def noting_names(fields: dict[str, Any]) -> dict[str, Any]:
    """With a last patch that keeps a copy of each object's metadata, for `naming_of`."""
    copy = dump_quoted([[{"op": "copy", "from": "/metadata", "path": f"/{_METADATA}"}]])
    return {**fields, "patches": [*listed(fields, "patches"), {"target": {"name": ".*"}, "patch": copy}]}


def naming_of(objects: Sequence[Object], position: int) -> Naming:
    found = objects[position]
    own = found.get(_METADATA)
    identity = identity_of({"kind": found.get("kind"), "metadata": own})
    namesakes = [
        each.get(_METADATA)
        for each in objects
        if each is not found and each.get("kind") == identity.kind and _answers_to(each.get(_METADATA), identity)
    ]
    terms: dict[str, dict[str, None]] = {}
    for other in namesakes:
        for selector, term in _differences(own, other)[:1]:
            terms.setdefault(selector, {})[term] = None
    return Naming(identity, bool(namesakes), {selector: ",".join(each) for selector, each in terms.items()})


def named_objects(kustomization: Path, leave_out: Callable[[Path], bool]) -> list[tuple[Object, Naming]]:
    """What an overlay builds without some of the files under its `patches`."""
    tree = Tree(Checkout(kustomization.parent))
    folder = tree.checkout.scope
    kustomization = folder / kustomization.name
    fields = fields_of(tree, kustomization)
    kept = [
        each
        for each in listed(fields, "patches")
        if not (at(each, ("path",)) and leave_out(folder / str(each["path"])))
    ]
    text = dump_quoted([noting_names({**fields, "patches": kept})])
    objects = build(tree.as_if({real(kustomization): text}), kustomization)
    return [(each, naming_of(objects, position)) for position, each in enumerate(objects)]


def _answers_to(metadata: Any, identity: Identity) -> bool:
    names, namespaces = (
        str(at(metadata, ("annotations", _EARLIER + key)) or "").split(",") for key in ("Names", "Namespaces")
    )
    ever = [*zip(names, namespaces, strict=False), (at(metadata, ("name",)), at(metadata, ("namespace",)))]
    return any(name == identity.name and identity.namespace in ("", namespace) for name, namespace in ever)


def _differences(own: Any, other: Any) -> list[tuple[str, str]]:
    """The plainest first. The last resort is what kustomize notes on an object that it has renamed."""
    labels, other_labels = (at(each, ("labels",)) or {} for each in (own, other))
    annotations, other_annotations = (at(each, ("annotations",)) or {} for each in (own, other))
    return [
        *(("labelSelector", f"{key}={value}") for key, value in labels.items() if other_labels.get(key) != value),
        *(("labelSelector", f"!{key}") for key in other_labels if key not in labels),
        *(("annotationSelector", f"!{key}") for key in other_annotations if key not in annotations),
    ]
