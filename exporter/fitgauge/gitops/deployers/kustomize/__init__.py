"""Overlays: finds them, builds them with the user's kustomize, and edits what is their own."""

from fitgauge.gitops.deployers.kustomize.building import apply_patches
from fitgauge.gitops.deployers.kustomize.contents import KUSTOMIZATION_NAMES
from fitgauge.gitops.deployers.kustomize.finding import Kustomizations
from fitgauge.gitops.deployers.kustomize.overlay import Overlay

__all__ = ["KUSTOMIZATION_NAMES", "Kustomizations", "Overlay", "apply_patches"]
