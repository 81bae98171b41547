"""An injected sidecar is sized by its pod's annotations, so by the key that reaches those and nothing else."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployers.helm.layers import dotted
from fitgauge.gitops.deployers.helm.planning import Plan
from fitgauge.gitops.deployers.helm.probing import Render, found_again, render_most
from fitgauge.gitops.wishes import Wish
from fitgauge.manifests.containers import Declared
from fitgauge.manifests.objects import Object
from fitgauge.yamltext import KeyPath, at

_PROBE = re.compile(r"fitgauge-probe-\d+")


def plan_sidecars(
    render: Render, candidates: Sequence[KeyPath], objects: Sequence[Object], wishes: Mapping[Declared, Wish]
) -> tuple[list[Plan], dict[Declared, str]]:
    """With the reason for each that has no plan."""
    probes = {f"fitgauge-probe-{number}": path for number, path in enumerate(candidates)}

    def attempt(names: Sequence[str]) -> list[Object] | None:
        try:
            probed = render({(*probes[name], name): "probe" for name in names})
        except CannotEditError:
            return None
        return probed if len(found_again(probed, list(wishes))) == len(wishes) else None

    probed = render_most(list(probes), attempt) or []
    reach = Counter(_PROBE.findall(json.dumps(probed, default=str)))
    found = found_again(probed, list(wishes))
    plans, refused = [], {}
    for declared, wish in wishes.items():
        annotations = found[declared] if isinstance(found.get(declared), dict) else {}
        reaching = [name for name in probes if name in annotations]
        if own := [probes[name] for name in reaching if reach[name] == 1]:
            # What is gone came from a fallback, which no longer applies once the pod's own key is set.
            before = at(objects[declared.position], declared.path) or {}
            lost = {name: value for name, value in before.items() if name not in annotations}
            values = {(*own[0], name): value for name, value in {**lost, **wish.annotations}.items()}
            plans.append(Plan({declared: wish.values}, values))
        elif reaching:
            refused[declared] = f"annotations size it, and {dotted(probes[reaching[0]])} reaches more than its pod"
        else:
            refused[declared] = "annotations size it, and none of the chart's values reaches those of its pod"
    return plans, refused
