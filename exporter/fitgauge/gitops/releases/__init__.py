"""Argo CD's Applications and Flux's objects: the folders that they point at, and their Helm releases."""

from fitgauge.gitops.releases.catalog import Catalog
from fitgauge.gitops.releases.finding import find_releases
from fitgauge.gitops.releases.following import Following, is_deployer
from fitgauge.gitops.releases.sources import Source, as_deployed

__all__ = ["Catalog", "Following", "Source", "as_deployed", "find_releases", "is_deployer"]
