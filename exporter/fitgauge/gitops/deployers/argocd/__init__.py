"""Argo CD. Each source of an Application is a chart, a folder of the checkout, or only lends its value files."""

from fitgauge.gitops.deployer import Deployer
from fitgauge.gitops.deployers.argocd import application

DEPLOYER = Deployer(kinds={("argoproj.io", "Application"): application.follow})
