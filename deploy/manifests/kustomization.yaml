apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - fitgauge.yaml
  # With the Prometheus operator, add:
  # - monitoring.yaml
# A restart loses history and the change ledger. Where the cluster has a default StorageClass, add:
# components: [volume]
# No image is published. Name the one that you pushed:
# images:
#   - {name: fitgauge, newName: YOUR-REGISTRY/fitgauge}
