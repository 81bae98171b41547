"""Edits the values of any Helm chart. Which key sizes which container is found by rendering with probe values."""

from fitgauge.gitops.deployers.helm.chart import Chart
from fitgauge.gitops.deployers.helm.release import Release

__all__ = ["Chart", "Release"]
