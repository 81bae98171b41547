"""What each node's pods would request after the advice, if they stayed where they are."""

import numpy as np

from fitgauge.analysis.nodes import node_load
from fitgauge.analysis.sizing.advice import Advice
from fitgauge.analysis.tables import Tables
from fitgauge.model.arrays import floats, only, optional
from fitgauge.model.charging import charge_with
from fitgauge.model.resources import RESOURCES


def advised_on_nodes(tables: Tables, advice: Advice) -> dict[str, list[float | None]]:
    """By resource, for each node. It is unknown where no pod has advice."""
    advised = {}
    for resource in RESOURCES:
        charges, has_advice = [], []
        for shape, cohort in zip(tables.shapes, advice.by_cohort, strict=True):
            requests = {e.container.name: size for e in cohort if (size := e.size(resource).request) is not None}
            charges.append(charge_with(shape, resource, requests) if requests else shape.scheduled.of(resource))
            has_advice.append(float(bool(requests)))
        amounts, counts = (node_load.sum_on_nodes(tables, floats(c)[tables.pods.cohort]) for c in (charges, has_advice))
        advised[resource] = optional(only(amounts, np.nan_to_num(counts) > 0))
    return advised
