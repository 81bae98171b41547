"""Argo CD's Applications and Flux's HelmReleases, as Helm releases whose values come in layers."""

from fitgauge.gitops.releases.finding import find_releases
from fitgauge.gitops.releases.sources import Source

__all__ = ["Source", "find_releases"]
