"""The pod annotations through which an injector is told its sidecar's resources."""

from collections.abc import Mapping
from functools import lru_cache

import msgspec

from fitgauge.model.pod import Amounts
from fitgauge.model.quantity import parse_quantity
from fitgauge.model.resources import DECLARED

_FIELDS = ("cpu_request", "cpu_limit", "memory_request", "memory_limit")
# Product: the container, a prefix, and the names for those fields of Amounts in their order.
RESOURCE_ANNOTATIONS = {
    "istio": ("istio-proxy", "sidecar.istio.io/proxy", ("CPU", "CPULimit", "Memory", "MemoryLimit")),
    "linkerd": (
        "linkerd-proxy",
        "config.linkerd.io/proxy-",
        ("cpu-request", "cpu-limit", "memory-request", "memory-limit"),
    ),
    "vault": (
        "vault-agent",
        "vault.hashicorp.com/agent-",
        ("requests-cpu", "limits-cpu", "requests-mem", "limits-mem"),
    ),
    "dapr": ("daprd", "dapr.io/sidecar-", ("cpu-request", "cpu-limit", "memory-request", "memory-limit")),
    "consul": (
        "consul-dataplane",
        "consul.hashicorp.com/sidecar-proxy-",
        ("cpu-request", "cpu-limit", "memory-request", "memory-limit"),
    ),
    "gcsfuse": ("gke-gcsfuse-sidecar", "gke-gcsfuse/", ("cpu-request", "cpu-limit", "memory-request", "memory-limit")),
}


# Init containers that their injector gives a sidecar's resources. Older Linkerd releases size theirs apart.
FOLLOWERS = {
    "istio-init": "istio-proxy",
    "istio-validation": "istio-proxy",
    "linkerd-init": "linkerd-proxy",
    "linkerd-network-validator": "linkerd-proxy",
    "vault-agent-init": "vault-agent",
}

_GCS_FUSE = "gke-gcsfuse-sidecar"
# How to say "none" where an absent annotation means a default. Linkerd and Consul have no way to say it.
_NONE = {"vault-agent": "", _GCS_FUSE: "0"}


@lru_cache(maxsize=64)
def annotation_keys(container: str) -> Mapping[str, str]:
    """By field of Amounts; empty for a container that no annotation sizes."""
    for name, prefix, suffixes in RESOURCE_ANNOTATIONS.values():
        if name == container:
            return {field: prefix + suffix for field, suffix in zip(_FIELDS, suffixes, strict=True)}
    return {}


def annotations_for(container: str, amounts: Amounts) -> dict[str, str]:
    """All that are set, together: given any one of its four, Istio drops its defaults for the other three."""
    annotations = {}
    for field, key in annotation_keys(container).items():
        value = getattr(amounts, field)
        if value is not None:
            annotations[key] = DECLARED[field.partition("_")[0]].format(value) if value else "0"
        elif container in _NONE:
            annotations[key] = _NONE[container]
    return annotations


def annotated_amounts(container: str, annotations: Mapping[str, str | float | None]) -> Amounts:
    """What the injector makes of them, apart from the defaults that it is configured with."""
    given = {
        field: parse_quantity(value)
        for field, key in annotation_keys(container).items()
        if (value := annotations.get(key)) is not None and value != ""
    }
    if container != _GCS_FUSE:
        return msgspec.convert(given, Amounts)
    # It copies a request to an absent limit and the other way round, and then drops what is 0.
    for request, limit in (_FIELDS[:2], _FIELDS[2:]):
        given.setdefault(request, given.get(limit, 0))
        given.setdefault(limit, given[request])
    return msgspec.convert({field: value for field, value in given.items() if value}, Amounts)
