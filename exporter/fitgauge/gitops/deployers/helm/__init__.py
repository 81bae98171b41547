"""Helm. A `Release` is a chart and its layers of values, which other deployers, or the command line, put together.

There is no table of charts. `candidates.py` collects the keys that may size a container, and `probing.py` gives each a
number of its own, renders, and reads off where each number went:

    server.resources.requests.cpu: 70001m    ->    container `web` requests 70001m, so that key is its own

`planning.py` then works out the values to write, and `layers.py` in which layer each of them belongs.
"""

from fitgauge.gitops.deployer import Deployer
from fitgauge.gitops.deployers.helm.chart import Chart, Options, options_in
from fitgauge.gitops.deployers.helm.in_checkout import chart_reads, is_chart, recognise
from fitgauge.gitops.deployers.helm.layers import Layer
from fitgauge.gitops.deployers.helm.release import Release
from fitgauge.gitops.deployers.helm.set_flags import Assignment, SetFlags

__all__ = [
    "DEPLOYER",
    "Assignment",
    "Chart",
    "Layer",
    "Options",
    "Release",
    "SetFlags",
    "chart_reads",
    "is_chart",
    "options_in",
]

DEPLOYER = Deployer(suffixes=(".yaml", ".yml", ".json", ".tpl"), recognise=recognise)
