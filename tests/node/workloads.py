"""Containers that really do what simulated kubelets only report. Each is a line of busybox."""

from tests.lab.manifests import container, deployment
from tests.node.images import BUSYBOX

SPINNING = "while :; do :; done"
_PART_TIME = "while :; do n=1500; while [ $n -gt 0 ]; do n=$((n - 1)); done; usleep 500000; done"


def holding(mebibytes):
    """dd fills its buffer, and then waits for a reader that never reads."""
    return f"dd if=/dev/zero bs={mebibytes}M count=1 | sleep inf"


def running(script, name="app", **fields):
    return container(name, **fields) | {"image": BUSYBOX, "command": ["sh", "-c", script]}


def workload(name, *containers, **options):
    return deployment(name, *containers, terminationGracePeriodSeconds=1, **options)


# These run from the start, so that history has them by the time that a test asks.
AT_THE_START = [
    workload("throttled", running(f"{holding(40)} & {SPINNING}", cpu="100m", cpu_limit="100m", memory="64Mi")),
    workload("nearly-full", running(holding(120), cpu="10m", memory="128Mi", memory_limit="128Mi")),
    workload("resized", running(holding(30), cpu="200m", memory="100Mi", memory_limit="200Mi")),
    workload("parent", running(holding(20), cpu="10m", memory="60Mi", memory_limit="64Mi")),
    workload("evicted", running(holding(400), cpu="10m", memory="32Mi")),
    workload(
        "meshed",
        running(f"{holding(48)} & {_PART_TIME}", cpu="300m", memory="96Mi"),
        initContainers=[
            running("true", "setup", cpu="10m", memory="16Mi"),
            running(holding(16), "proxy", cpu="100m", memory="32Mi", restartPolicy="Always"),
        ],
    ),
]
