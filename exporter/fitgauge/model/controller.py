"""A Deployment, StatefulSet, DaemonSet or CronJob, and a Namespace."""

from fitgauge.model.pod import Container, Labels, PodShape
from fitgauge.model.record import Record
from fitgauge.model.workload import Workload


class Controller(Record, frozen=True, omit_defaults=True):
    identity: Workload
    parent: Workload | None = None  # an operator's resource, as a rule
    labels: Labels = Labels()
    # The pod that its template would make. Kept only for a CronJob, and for a workload that has no pod.
    shape: PodShape | None = None
    pod_labels: Labels = Labels()
    uid: str = ""
    template: tuple[Container, ...] = ()  # empty if it can't be read


class Namespace(Record, frozen=True):
    name: str
    uid: str
    labels: Labels = Labels()
