"""Which cluster gets what, where one entry deploys to several, as a hub's Argo CD does."""

from collections.abc import Sequence
from contextlib import suppress

from fitgauge.errors import CannotEditError, ConfigError
from fitgauge.gitops.deployer import Unread, Workloads
from fitgauge.gitops.deployers.argocd.clusters import clusters_in
from fitgauge.gitops.entries import IN_CLUSTER, Target, destination_named
from fitgauge.gitops.source import Source
from fitgauge.gitops.walk import Walk
from fitgauge.model.wording import some


class Destinations:
    def __init__(self, walk: Walk, sources: Sequence[Source], targets: Sequence[Target]) -> None:
        self._has_entries = bool(walk.entries)
        self._chosen: dict[str, set[str]] = {}  # by cluster. Empty for any that no other cluster has
        self.in_doubt: set[str] = set()  # servers that were passed over for a name, or names for a server
        for target in targets:
            own = [each for each in sources if target.name in each.route.clusters or not walk.entries]
            found = [said.found for each in own for said in walk.said_of(each)]
            releases = [each for each in found if isinstance(each, Workloads)]
            is_unread = any(isinstance(each, Unread) and each.reason for each in found)  # which may be what has it
            named = {*(each.route.destination for each in own), *(each.destination for each in releases)} - {""}
            aliases = _aliases(walk, own) if named - {IN_CLUSTER} else {}
            # A cluster of a fleet that has a destination's name is that destination.
            wanted = target.destinations or [each for each in [target.name] if {each, aliases.get(each)} & named]
            for each in wanted:
                if not {each, aliases.get(each)} & {*named, IN_CLUSTER} and not is_unread:
                    raise ConfigError(
                        f"nothing there has the destination {each}; it has {some(sorted(named or [IN_CLUSTER]))}"
                    )
            self._chosen[target.name] = {*wanted, *(aliases[each] for each in wanted if each in aliases)}
            spellings = {"://" in each for each in self._chosen[target.name]}
            if wanted and IN_CLUSTER not in wanted:
                self.in_doubt |= {
                    each for each in named - aliases.keys() - {IN_CLUSTER} if ("://" in each) not in spellings
                }
        self._taken = {each for own in self._chosen.values() for each in own}
        self.in_doubt -= self._taken

    def clusters(self, entered_by: frozenset[str], destination: str) -> frozenset[str]:
        destination = destination or IN_CLUSTER
        return frozenset(
            name
            for name, own in self._chosen.items()
            if name in entered_by or not self._has_entries
            if (destination in own if own else destination == IN_CLUSTER or destination not in self._taken)
        )


def _aliases(walk: Walk, sources: Sequence[Source]) -> dict[str, str]:
    """Each cluster's name by its server, and the other way round, as far as their Secrets are in Git."""
    repository = walk.repository
    with suppress(CannotEditError):
        secrets = [
            found.read(repository.tree) for each in sources for found, _ in repository.of_kind(("", "Secret"), each)
        ]
        pairs = [(each["name"], destination_named(each["server"])) for each in clusters_in(secrets)]
        return {**dict(pairs), **{server: name for name, server in pairs}}
    return {}
