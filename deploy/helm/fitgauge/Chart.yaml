apiVersion: v2
name: fitgauge
description: Says what to resize in a Kubernetes cluster, which nodes that frees, and whether the change held
type: application
# `python -m scripts.generate` copies both versions from the package's __version__.
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.25.0-0"
keywords: [prometheus, exporter, rightsizing]
