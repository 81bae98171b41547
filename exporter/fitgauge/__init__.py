"""What to resize in a Kubernetes cluster, which nodes that frees, and whether the change held."""

__version__ = "0.2.0"
