"""Kustomize. An `Overlay` is a kustomization that is deployed, and is built with the user's own kustomize.

To find where a value comes from, `tracing.py` builds a copy in which marks stand for the values, and reads the marks:

    base/web.yaml      cpu: 2   ->   cpu: fitgauge-mark-0
    prod/large.yaml    cpu: 4   ->   cpu: fitgauge-mark-1      the build has mark 1, so the value is set in large.yaml

If that file is the overlay's own, the value is edited there. Otherwise `patching.py` adds a patch to the overlay.
"""

from fitgauge.gitops.deployer import Deployer
from fitgauge.gitops.deployers.kustomize.building import apply_patches
from fitgauge.gitops.deployers.kustomize.recognising import recognise

__all__ = ["DEPLOYER", "apply_patches"]

DEPLOYER = Deployer(suffixes=("kustomization.yaml", "kustomization.yml", "kustomization"), recognise=recognise)
