"""Argo CD. Each source of an Application is a chart, a folder of the checkout, or only lends its value files.

An ApplicationSet is expanded to its Applications, which are then followed like any other.
"""

from fitgauge.gitops.deployer import Deployer
from fitgauge.gitops.deployers.argocd import application, application_set

DEPLOYER = Deployer(
    kinds={
        ("argoproj.io", "Application"): application.follow,
        ("argoproj.io", "ApplicationSet"): application_set.follow,
    }
)
