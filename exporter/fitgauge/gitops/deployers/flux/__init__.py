"""Flux. A Kustomization deploys a folder of the checkout, and a HelmRelease a chart."""

from fitgauge.gitops.deployer import Deployer
from fitgauge.gitops.deployers.flux import artifacts, charts, helm_release, kustomization
from fitgauge.gitops.deployers.flux.references import HELM_RELEASE, KUSTOMIZATION, SOURCES

DEPLOYER = Deployer(
    kinds={
        KUSTOMIZATION: kustomization.follow,
        HELM_RELEASE: helm_release.follow,
        (SOURCES, "HelmChart"): charts.follow,
        artifacts.GENERATOR: artifacts.follow,
    }
)
