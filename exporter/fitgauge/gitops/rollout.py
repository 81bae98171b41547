"""What stands between a merged edit and the pods: an object that can't be changed, or a rollout that does not start."""

from collections.abc import Iterator

from fitgauge.errors import CannotEditError
from fitgauge.manifests.objects import Object, identity_of, kind_and_name
from fitgauge.yamltext import at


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


def blockers_of(workload: Object) -> Iterator[str]:
    if at(workload, ("spec", "paused")) is True:
        yield f"{kind_and_name(workload)} is paused"
    if at(workload, ("spec", "updateStrategy", "type")) == "OnDelete":
        yield f"{kind_and_name(workload)} updates a pod only when it is deleted"
