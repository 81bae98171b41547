"""Which of its owner's templates a pod was made from, for owners that are known to have several."""

import re
from collections.abc import Mapping

from fitgauge.model.workload import HASH

_LABELS = (
    "ray.io/group",
    "spark-role",
    "training.kubeflow.org/replica-type",
    "training.kubeflow.org/job-role",  # MPIJob
    "jobset.sigs.k8s.io/replicatedjob-name",
    "volcano.sh/task-spec",
    "dask.org/workergroup-name",
    "dask.org/component",
)
_VCLUSTER = "vcluster.loft.sh/"
# A ReplicaSet's hash, or the minute of a CronJob's run.
_REVISION = re.compile(rf"-{HASH}$")


def variant_of(labels: Mapping[str, str], annotations: Mapping[str, str]) -> str:
    own = next((labels[key] for key in _LABELS if labels.get(key)), "")
    if labels.get("type") == "flink-native-kubernetes":  # the job manager's Deployment owns the task managers too
        own = labels.get("component", "")
    if own == "executor" and (profile := labels.get("spark-exec-resourceprofile-id", "0")) != "0":
        own = f"executor-{profile}"
    if f"{_VCLUSTER}managed-by" in labels:
        return "/".join(filter(None, (*_virtual_workload(labels, annotations), own)))
    return own


def _virtual_workload(labels: Mapping[str, str], annotations: Mapping[str, str]) -> tuple[str, str]:
    """On the host, one Service owns every pod of a virtual cluster."""

    def noted(*keys: str) -> str:
        return next((annotations[_VCLUSTER + key][:253] for key in keys if _VCLUSTER + key in annotations), "")

    namespace = noted("object-namespace", "namespace") or labels.get(f"{_VCLUSTER}namespace", "")
    name = noted("owner-set-name", "object-name", "name")
    if noted("owner-set-kind") in ("ReplicaSet", "Job"):
        name = _REVISION.sub("", name)
    return namespace, name
