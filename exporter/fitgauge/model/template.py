"""What a workload's manifest says about its pods."""

from collections.abc import Mapping

from fitgauge.model.pod import Amounts
from fitgauge.model.record import Record
from fitgauge.model.workload import Workload

# The kinds whose container lists kustomize and kubectl merge by name.
PATCHABLE_KINDS = {
    "Deployment": "apps/v1",
    "StatefulSet": "apps/v1",
    "DaemonSet": "apps/v1",
    "CronJob": "batch/v1",
}
# A comment in a patch file, for a workload that runs under another name than its patch has.
RENAMED = "{kind} {written} is deployed as {live}."


class Template(Record, frozen=True):
    workload: Workload  # the namespace is empty where the manifest names none
    api_version: str
    containers: Mapping[str, Amounts]
    init_containers: Mapping[str, Amounts]
    annotated: Mapping[str, Amounts]  # injected sidecars, as the template's annotations size them
    controller: str = ""  # the kind of an operator's resource that owns the workload
    patched_as: Workload | None = None  # in an overlay: before its own namespace, prefix and suffix
    shares_name: bool = False  # there, with another copy of its base
