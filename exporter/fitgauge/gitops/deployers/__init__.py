"""The ways of deploying. Each is a module or a folder here, with one `Deployer`."""

from fitgauge.gitops.deployers import argocd, flux, helm, helmfile, kustomize, not_followed, plain

# The first that recognises a file, or names a kind, has it.
DEPLOYERS = (
    argocd.DEPLOYER,
    flux.DEPLOYER,
    helmfile.DEPLOYER,
    not_followed.DEPLOYER,
    kustomize.DEPLOYER,
    helm.DEPLOYER,
    plain.DEPLOYER,
)
