"""Containers that really do what the other tests only report. Each is a line of busybox."""

from tests.lab.manifests import container, deployment
from tests.node.images import BUSYBOX

_SPIN = "while :; do :; done"


def holding(mebibytes):
    """dd fills its buffer, and then waits for a reader that never reads."""
    return f"dd if=/dev/zero bs={mebibytes}M count=1 | sleep inf"


def running(script, name="app", **amounts):
    return container(name, **amounts) | {"image": BUSYBOX, "command": ["sh", "-c", script]}


def workload(name, *containers, **options):
    return deployment(name, *containers, terminationGracePeriodSeconds=1, **options)


def growing(name, after_seconds, **amounts):
    """It needs 20Mi at first, and then 70Mi."""
    script = f"{holding(20)} & sleep {after_seconds}; {holding(50)} & sleep inf"
    return workload(name, running(script, cpu="10m", **amounts))


STEADY = [
    workload("throttled", running(f"{holding(40)} & {_SPIN}", cpu="100m", cpu_limit="100m", memory="64Mi")),
    workload("nearly-full", running(holding(120), cpu="10m", memory="128Mi", memory_limit="128Mi")),
    workload("resized", running(holding(30), cpu="200m", memory="100Mi", memory_limit="200Mi")),
    workload(
        "meshed",
        running(holding(48), cpu="300m", memory="96Mi"),
        initContainers=[
            running("true", "setup", cpu="10m", memory="16Mi"),
            running(holding(16), "proxy", cpu="100m", memory="32Mi", restartPolicy="Always"),
        ],
    ),
]
