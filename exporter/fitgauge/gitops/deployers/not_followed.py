"""Ways of deploying that we know of and cannot read. `check` fails on them by name."""

import re
from collections.abc import Iterator
from pathlib import Path

from fitgauge.gitops.deployer import NOT_FOLLOWED, Deployer, Found, Unread
from fitgauge.gitops.listing import File
from fitgauge.gitops.reach import reach_of_object, reach_of_text
from fitgauge.gitops.repository import Repository
from fitgauge.gitops.source import SourceObject

_KINDS = (
    ("configsync.gke.io", "RepoSync"),
    ("configsync.gke.io", "RootSync"),
    ("fleet.cattle.io", "GitRepo"),
    ("fleet.cattle.io", "HelmOp"),
    ("fluxcd.controlplane.io", "ResourceSet"),
    ("helm.cattle.io", "HelmChart"),
    ("helm.cattle.io", "HelmChartConfig"),
    ("helm.crossplane.io", "Release"),
    ("helm.fluxcd.io", "HelmRelease"),
    ("kappctrl.k14s.io", "App"),
    ("template.openshift.io", "Template"),
)
_TERRAFORM = re.compile(
    r'\bresource\s+"?(helm_release|kubectl_manifest|kustomization_|argocd_application'
    r"|kubernetes_(manifest|deployment|stateful_?set|daemon_?set|cron_?job|job|pod(_v1)?\b))"
)


def _follow(repository: Repository, found: SourceObject) -> Iterator[Found]:
    yield Unread(NOT_FOLLOWED, reach_of_object(repository.tree.checkout.root, found.read(repository.tree)))


def _recognise(repository: Repository, file: File) -> Iterator[Found]:
    checkout = repository.tree.checkout
    if not file.is_kustomization and (tool := _tool(file.written, checkout.gist(file.path))):
        yield Unread(f"it is for {tool}, and {NOT_FOLLOWED}", reach_of_text(checkout, file.path))


def _tool(file: Path, text: str) -> str:
    """The one that deploys from this file, if that is not Kubernetes itself."""
    if file.suffix == ".jsonnet":
        return "Jsonnet"
    if file.suffix in (".tf", ".tofu") and _TERRAFORM.search(text):
        return "Terraform"
    if re.search(r"(?m)^apiVersion: *[\"']?skaffold/", text) and re.search(r"(?m)^[ -]+releases:", text):
        return "Skaffold"
    return "Fleet" if file.name == "fleet.yaml" and re.search(r"(?m)^(helm|kustomize):", text) else ""


DEPLOYER = Deployer(
    kinds=dict.fromkeys(_KINDS, _follow),
    suffixes=(".yaml", ".yml", ".json", ".tpl", ".jsonnet", ".tf", ".tofu"),
    recognise=_recognise,
)
