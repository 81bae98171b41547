"""What stands between a merged edit and the pods: an object that can't be changed, or a rollout that does not start."""

from collections.abc import Iterator

from fitgauge.errors import CannotEditError
from fitgauge.manifests.containers import FIELDS, Declared, Field, Values
from fitgauge.manifests.objects import Object, dotted, identity_of, items_at, kind_and_name, kind_of
from fitgauge.yamltext import at

_FLUX = "kustomize.toolkit.fluxcd.io"
_NOT_APPLIED = (
    ("ssa", "IfNotPresent", "creates it and never changes it"),
    ("ssa", "Ignore", "does not apply it"),
    ("reconcile", "disabled", "does not apply it"),
)


def check_mutable(found: Object) -> None:
    """The API server refuses new resources in a Job or a Pod that exists, which fails the whole sync."""
    kind, _, name = identity_of(found)
    if kind not in ("Job", "Pod") or at(found, ("spec", "ttlSecondsAfterFinished")) is not None:
        return

    def annotation(key: str) -> str:
        return str(at(found, ("metadata", "annotations", key)) or "").lower()

    if not (
        annotation("helm.sh/hook")
        or annotation("argocd.argoproj.io/hook")
        or "force=true" in annotation("argocd.argoproj.io/sync-options")
        or annotation("kustomize.toolkit.fluxcd.io/force") == "enabled"
    ):
        raise CannotEditError(
            f"{kind} {name} would have to be deleted first, since the API server refuses to change it"
        )


def check_terms(declared: Declared, values: Values) -> None:
    """Its operator must take these values, and keep the rest. Only a CPU limit is ever meant to go."""
    if values and declared.terms.obstacle:
        raise CannotEditError(declared.terms.obstacle)
    for field in FIELDS if values and declared.terms.restates else ():
        if field not in values and field != Field("limits", "cpu") and field.of(declared.in_effect) is not None:
            raise CannotEditError(
                f"{declared.owner.kind} {declared.owner.name} would lose the {'.'.join(field)} that its operator gives "
                f"it; set them all by hand in {dotted(declared.path)}"
            )


def not_applied(found: Object) -> list[str]:
    """Why Flux would not apply a change of it. Each is to follow its name."""

    def has(key: str, value: str) -> bool:
        marks = (at(found, ("metadata", place, f"{_FLUX}/{key}")) for place in ("annotations", "labels"))
        return any(str(mark).lower() == value.lower() for mark in marks)

    return [f"has {_FLUX}/{key}: {value}, so Flux {does}" for key, value, does in _NOT_APPLIED if has(key, value)]


def blockers_of(workload: Object) -> Iterator[str]:
    name, kind = kind_and_name(workload), kind_of(workload)
    yield from (f"{name} {reason}" for reason in not_applied(workload))
    if at(workload, ("spec", "paused")) is True:
        yield f"{name} is paused"
    if at(workload, ("spec", "updateStrategy", "type")) == "OnDelete" or (
        kind == ("ray.io", "RayCluster") and at(workload, ("spec", "upgradeStrategy", "type")) != "Recreate"
    ):
        yield f"{name} updates a pod only when it is deleted"
    traffic = items_at(workload, ("spec", "traffic")) if kind == ("serving.knative.dev", "Service") else []
    if any(each.get("revisionName") and each.get("percent") for _, each in traffic):
        yield f"{name} sends traffic to a revision by name, which no edit changes"
