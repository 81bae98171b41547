"""The series of kube-state-metrics and cAdvisor that tell what usage does not, and how each is asked for."""

from typing import NamedTuple

from fitgauge.model.pod import KILLED
from fitgauge.sources.prometheus.client import CONTAINERS

_COMPUTE = 'resource=~"cpu|memory"'
_OOM_KILLED = 'reason="OOMKilled"'


class Term(NamedTuple):
    """One part of a query. Its answers carry `tag`, since a function drops the series' name."""

    tag: str
    name: str
    matcher: str = ""
    expression: str = "last_over_time({})"  # of the selector with its range, or of `{before}`: its value as that begins

    def asked_as(self, expression: str) -> "Term":
        return self._replace(expression=expression)

    @property
    def of_init_containers(self) -> "Term":
        """And of native sidecars."""
        return self._replace(name=self.name.replace("kube_pod_container_", "kube_pod_init_container_"))


REQUESTS = Term("request", "kube_pod_container_resource_requests", _COMPUTE)
LIMITS = Term("limit", "kube_pod_container_resource_limits", _COMPUTE)
RESTARTS = Term("restarts", "kube_pod_container_status_restarts_total")
RESTARTED = RESTARTS._replace(tag="restarted", expression="changes({}) > 0")
# These tell of a container's previous life, for as long as the pod lasts, and so do not say when.
WAS_OOM_KILLED = Term("was_oom_killed", "kube_pod_container_status_last_terminated_reason", _OOM_KILLED)
# The kubelet makes up exit code 137 for a container that the runtime has removed.
WAS_LOST = WAS_OOM_KILLED._replace(tag="was_lost", matcher='reason="ContainerStatusUnknown"')
EXIT_CODE = Term("exit_code", "kube_pod_container_status_last_terminated_exitcode")
ENDED_AT = Term("ended_at", "kube_pod_container_status_last_terminated_timestamp")
IS_OOM_KILLED = Term("is_oom_killed", "kube_pod_container_status_terminated_reason", _OOM_KILLED)
EVICTED = Term("evicted", "kube_pod_status_reason", 'reason="Evicted"')
CHILD_KILLS = Term("child_kills", "container_oom_events_total", CONTAINERS)
WAITING = {
    resource: Term(f"{resource}_waiting", f"container_pressure_{resource}_waiting_seconds_total", CONTAINERS)
    for resource in ("cpu", "memory")
}

AMOUNTS = (REQUESTS, LIMITS)
ENDINGS = (RESTARTS, WAS_OOM_KILLED, WAS_LOST, EXIT_CODE, ENDED_AT, IS_OOM_KILLED, EVICTED, CHILD_KILLS)
GLANCE = (
    *(each.asked_as("{before}") for each in AMOUNTS),
    RESTARTED,
    ENDED_AT.asked_as("changes({}) > 0"),
    CHILD_KILLS.asked_as("max_over_time({}) > 0"),
    # These stay for as long as the pod does, so only a new one counts.
    EXIT_CODE.asked_as(f"last_over_time({{}}) == {KILLED} unless {{before}} == {KILLED}"),
    *(each.asked_as("last_over_time({}) > 0 unless {before} > 0") for each in (WAS_OOM_KILLED, IS_OOM_KILLED)),
    EVICTED.asked_as("max_over_time({}) > 0"),
)
