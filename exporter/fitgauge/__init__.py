"""What to resize in a Kubernetes cluster, which nodes that frees, and whether the change held."""

from fitgauge import old_names

__version__ = "0.2.0"

old_names.install()
