"""What stands between a merged edit and the pods: an object that can't be changed, or a rollout that does not start."""

import re

from fitgauge.errors import CannotEditError
from fitgauge.manifests.objects import Object, identity_of
from fitgauge.yamltext import at

_PINNED = re.compile(r"[0-9a-f]{7,40}|v?\d+\.\d+\.\d+[-+.\w]*")  # a commit, or a tag as releases have them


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


def blockers_of(found: Object) -> tuple[str, ...]:
    """Of a workload, an Application, a HelmRelease or a Flux Kustomization."""
    kind, _, name = identity_of(found)
    reasons = []
    if at(found, ("spec", "paused")) is True:
        reasons.append("is paused")
    if kind in ("HelmRelease", "Kustomization") and at(found, ("spec", "suspend")) is True:
        reasons.append("is suspended")
    if at(found, ("spec", "updateStrategy", "type")) == "OnDelete":
        reasons.append("updates a pod only when it is deleted")
    if kind == "Application":
        reasons += _of_application(found)
    return tuple(f"{kind} {name} {reason}" for reason in dict.fromkeys(reasons))


def _of_application(found: Object) -> list[str]:
    reasons = []
    sources = at(found, ("spec", "sources")) or [at(found, ("spec", "source"))]
    for source in sources if isinstance(sources, list) else ():
        revision = str(at(source, ("targetRevision",)))
        is_chart = at(source, ("chart",)) or str(at(source, ("repoURL",))).startswith("oci://")
        if not is_chart and _PINNED.fullmatch(revision):
            reasons.append(f"reads its files at {revision}, and sees no later change to them")
    if re.search(r"[./]resources\b", str(at(found, ("spec", "ignoreDifferences")))):
        reasons.append("has ignoreDifferences on resources, so it may not sync them")
    return reasons
