"""Where containers and their resources are in a Kubernetes object, operators' resources included."""
