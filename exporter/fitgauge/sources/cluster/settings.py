"""The flags of the live source."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from fitgauge.net.endpoint import EndpointSettings


@dataclass(frozen=True)
class PrometheusSettings:
    endpoint: EndpointSettings
    selector: str = ""  # narrows every query to this cluster


class KubeletSettings(msgspec.Struct, frozen=True, kw_only=True):
    ca_file: Path | None = None  # by default the cluster's CA
    insecure_skip_tls_verify: bool = False
    concurrency: int = 32
    timeout_seconds: float = 5.0  # for each request to a node
    address_types: tuple[str, ...] = ("InternalIP", "InternalDNS", "Hostname", "ExternalIP", "ExternalDNS")


class ClusterSettings(msgspec.Struct, frozen=True, kw_only=True):
    namespaces: tuple[str, ...] = ()
    usage_source: Literal["metrics-api", "kubelet", "prometheus", "none"] = "metrics-api"
    kubelet: KubeletSettings = KubeletSettings()
    prometheus: PrometheusSettings | None = None
    interval_seconds: float = 30.0
    watch_seconds: float = 60.0  # about how long one watch lasts, and so how soon a silent one is noticed
    skipped_sources: tuple[str, ...] = ()  # never asked for, and treated as unknown

    @property
    def usage_deadline_seconds(self) -> float:
        return min(max(self.interval_seconds * 2 / 3, 5.0), 60.0)
