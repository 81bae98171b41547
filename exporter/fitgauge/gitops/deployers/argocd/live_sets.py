"""The live Applications of an ApplicationSet. They are those of one Argo CD, and Git may hold the set for several."""

from contextlib import suppress

from fitgauge.errors import CannotEditError
from fitgauge.gitops.repository import Repository
from fitgauge.gitops.source import SourceObject
from fitgauge.manifests.objects import Object, identity_of, kind_of, list_at, text_at

_WHAT_TELLS = (
    "Those Secrets in Git would tell, or a kubeconfig that may list Applications, "
    "or `kubectl get applications -A -o json` in --from"
)


def owned_by(repository: Repository, application_set: SourceObject) -> list[list[Object]]:
    """One list for each Argo CD that runs it."""
    live, found = repository.tree.checkout.live, application_set.read(repository.tree)
    name, entered_by = identity_of(found).name, application_set.source.route.clusters
    if live.has_entries and not entered_by:
        raise CannotEditError("no entry leads to it, so the live Applications may be another Argo CD's")
    if name in live.doubled:
        hint = "" if live.has_entries else "; give --entry"
        raise CannotEditError(f"it is deployed in several ways, and the live Applications are those of one{hint}")
    clusters = [each for each in live.clusters if each.name in entered_by or not live.has_entries]
    owned, destinations, failure = {}, set[str](), CannotEditError("no live Application is this set's")
    for cluster in clusters:
        try:
            applications = cluster.applications()
        except CannotEditError as error:
            failure = error
            continue
        destinations |= {text_at(each, "spec", "destination", "name") for each in applications}
        if own := [each for each in applications if _owns(found, each)]:
            owned[cluster.name] = own
    if not owned:
        raise CannotEditError(f"{failure}. {_WHAT_TELLS}", failure.detail)
    for each in clusters:
        if not (each.name in owned or each.has_destination or each.name in destinations):
            raise CannotEditError(
                f"cluster {each.name} has the same entry, and gives no Applications of it; "
                "if another cluster's Argo CD deploys to it, give its destination in the fleet file"
            )
    if any(len({identity_of(each).namespace for each in own}) > 1 for own in owned.values()):
        raise CannotEditError("it names no namespace, and several have a set of its name")
    live.followed.append((name, lambda: _is_doubled(repository, found, entered_by)))
    return list(owned.values())


def _owns(found: Object, application: Object) -> bool:
    identity = identity_of(found)
    return identity.namespace in ("", identity_of(application).namespace) and any(
        (text_at(each, "kind"), text_at(each, "name")) == (identity.kind, identity.name)
        for each in list_at(application, "metadata", "ownerReferences")
    )


def _is_doubled(repository: Repository, found: Object, entered_by: frozenset[str]) -> bool:
    names = []
    for source in repository.reached:
        if not entered_by or entered_by & source.route.clusters:
            for each, _ in repository.of_kind(kind_of(found), source):
                with suppress(CannotEditError):  # then it is not followed either
                    names.append(identity_of(each.read(repository.tree)).name)
    return names.count(identity_of(found).name) > 1
