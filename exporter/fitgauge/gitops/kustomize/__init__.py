"""Overlays: finds them, builds them with the user's kustomize, and edits what is their own."""

from fitgauge.gitops.kustomize.building import apply_patches
from fitgauge.gitops.kustomize.contents import KUSTOMIZATION_NAMES
from fitgauge.gitops.kustomize.finding import Kustomizations
from fitgauge.gitops.kustomize.overlay import Overlay

__all__ = ["KUSTOMIZATION_NAMES", "Kustomizations", "Overlay", "apply_patches"]
