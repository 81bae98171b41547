"""Live usage, from the metrics API or from the kubelets."""
