"""Gives `edit` and `check` each cluster's Argo CD Applications: once, and only if an ApplicationSet needs them."""

from collections.abc import Sequence
from functools import cache

from fitgauge.cli.fleet import Cluster
from fitgauge.cli.running import result_of
from fitgauge.errors import CannotEditError, FitgaugeError
from fitgauge.gitops.live import Live, LiveCluster
from fitgauge.kube.client import ApiClient
from fitgauge.manifests.objects import Object
from fitgauge.sources.files.applications import list_applications, read_applications

_CAUSES = {403: "the cluster does not let us list Applications", 404: "the cluster has no Argo CD Applications"}


def live_of(clusters: Sequence[Cluster]) -> Live:
    return Live(list(map(_lazy, clusters)), has_entries=bool(clusters[0].entries))


def _lazy(cluster: Cluster) -> LiveCluster:
    answer = cache(lambda: _read(cluster))

    def applications() -> list[Object]:
        if isinstance(found := answer(), CannotEditError):
            raise found
        return found

    return LiveCluster(cluster.name, bool(cluster.destination), applications)


def _read(cluster: Cluster) -> list[Object] | CannotEditError:
    options = cluster.options
    if cluster.exporter or options.demo:
        return CannotEditError(f"{'an exporter' if cluster.exporter else 'the demo'} gives no live Applications")
    # A pipe can be read only once, and the report needs it.
    if any(str(each) == "-" or each.is_fifo() for each in options.files):
        return CannotEditError("live Applications are not read where --from names a pipe")
    try:
        if options.files:
            return read_applications(options.files)
        return result_of(list_applications(ApiClient.discover(options.kubeconfig, options.context)))
    except FitgaugeError as error:
        cause = _CAUSES.get(getattr(error, "status", 0), "the live Applications could not be read")
        return CannotEditError(cause, str(error))
