"""What the series of NVIDIA's and AMD's exporters say: which device, whose it is, and how busy."""

from typing import NamedTuple

from fitgauge.sources.prometheus.client import Series

UTILIZATION = "DCGM_FI_DEV_GPU_UTIL"
ENGINE = "DCGM_FI_PROF_GR_ENGINE_ACTIVE"
AMD_ACTIVITY = "gpu_gfx_activity"  # after any prefix

# The first that a series has counts. A scrape that has labels of these names moves the exporter's to `exported_`.
_NAMESPACE = ("exported_namespace", "pod_namespace", "namespace")
_POD = ("exported_pod", "pod_name", "pod")
_CONTAINER = ("exported_container", "container_name", "container")
_HOST = ("exported_hostname", "Hostname", "hostname", "instance")
_UUID = ("UUID", "gpu_uuid")
_INDEX = ("gpu", "gpu_id")
_SLICE, _PARTITION, _PARTITIONING, _REPLICA = "GPU_I_ID", "gpu_partition_id", "gpu_compute_partition_type", "vgpu"
LABELS = ", ".join(
    (*_NAMESPACE, *_POD, *_CONTAINER, *_HOST, *_UUID, *_INDEX, _SLICE, _PARTITION, _PARTITIONING, _REPLICA)
)


class Device(NamedTuple):
    card: str
    part: str  # MIG slices have their card's UUID


class Reading(NamedTuple):
    """One series. For a device that nobody holds, the user is blank or the exporter itself."""

    metric: str
    device: Device
    host: str
    user: tuple[str, str, str]  # namespace, pod and container
    pod_label: str
    is_slice: bool
    is_shared: bool
    is_partition: bool | None  # None where the series does not tell


def reading_of(metric: str, series: Series) -> Reading:
    def first(labels: tuple[str, ...]) -> str:
        return next(filter(None, map(series.name, labels)), "")

    host, mig, partition = first(_HOST), series.name(_SLICE), series.name(_PARTITION)
    mode, is_later_partition = series.name(_PARTITIONING), partition not in ("", "0", "na")
    return Reading(
        metric,
        Device(first(_UUID) or f"{host}/{first(_INDEX)}", mig or partition),
        host,
        (first(_NAMESPACE), first(_POD), first(_CONTAINER)),
        next(filter(series.name, _POD), ""),
        is_slice=bool(mig),
        is_shared=bool(series.name(_REPLICA)),
        is_partition=True if is_later_partition else mode != "spx" if mode.endswith("px") else None,
    )


def ratio_of(metric: str, value: float) -> float | None:
    """None for NaN, and for the huge numbers by which a driver says that it has no value."""
    ratio = value if metric == ENGINE else value / 100
    return ratio if 0 <= ratio <= 1 else None
