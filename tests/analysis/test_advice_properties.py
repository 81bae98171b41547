"""What must hold of the advice for any workload, however its facts combine."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fitgauge.analysis.steps import Brakes, next_step
from fitgauge.model.pod import Amounts
from tests.builders import (
    GI,
    MI,
    NOW,
    assess,
    container,
    limit_range,
    manifest,
    new_state,
    node,
    pod,
    status,
    with_history,
)

DAY = 86400


@st.composite
def containers(draw):
    cpu, memory = draw(st.integers(10, 3000)) / 1000, draw(st.integers(32, 3000)) * MI
    cpu_factor, memory_factor = draw(st.sampled_from([None, 1, 3])), draw(st.sampled_from([None, 1, 2, 4]))
    return {
        "amounts": Amounts(
            cpu, cpu_factor and round(cpu * cpu_factor, 3), memory, memory_factor and memory * memory_factor
        ),
        "cpu": draw(st.integers(1, 4000)) / 1000,
        "peak": draw(st.integers(1, 7000)) * MI,
        "heap": draw(st.sampled_from([None, None, 256, 3072])),
        "killed": draw(st.sampled_from([False, False, True])),
    }


def objects(boxes, amounts, node_sizes, around):
    specs, statuses = [], []
    for (name, box), own in zip(boxes.items(), amounts, strict=True):
        env = [{"name": "JAVA_TOOL_OPTIONS", "value": f"-Xmx{box['heap']}m"}] if box["heap"] else []
        specs.append(container(name, own.cpu_request, own.memory_request, own.cpu_limit, own.memory_limit, env=env))
        statuses.append(status(name, oom_at=NOW - 60 if box["killed"] else None))
    nodes = [node(f"n{at}", cpu, f"{memory}Gi") for at, (cpu, memory) in enumerate(node_sizes)]
    return [pod(containers=specs, statuses=statuses, node="n0"), *nodes, *around]


def autoscaler(resource, percent, current):
    metrics = [{"resource": {"name": resource, "target": {"averageUtilization": percent}}}]
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 2, "metrics": metrics}
    return manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec, status={"currentReplicas": current})


@settings(max_examples=300)
@given(
    boxes=st.dictionaries(st.sampled_from(["app", "helper"]), containers(), min_size=1),
    guaranteed=st.booleans(),
    node_sizes=st.lists(st.sampled_from([(6, 6), (8, 7), (6, 16)]), min_size=1, max_size=2),
    days=st.sampled_from([2, 9]),
    rule=st.fixed_dictionaries(
        {"lowerLimits": st.booleans()},
        optional={"minMemory": st.just("1Gi"), "minCpu": st.just("300m"), "profile": st.just("aggressive")},
    ),
    around=st.lists(
        st.builds(autoscaler, st.sampled_from(["cpu", "memory"]), st.sampled_from([50, 80, 200]), st.integers(1, 2))
        | st.just(limit_range(min={"memory": "32Mi"}, maxLimitRequestRatio={"memory": 4})),
        max_size=2,
    ),
)
def test_advice_is_safe_admissible_and_settled(boxes, guaranteed, node_sizes, days, rule, around):
    config = {"advice": {"rules": [rule]}}
    state, before = new_state(config), [box["amounts"] for box in boxes.values()]
    if guaranteed:
        before = [Amounts.of(each.requests(), each.requests()) for each in before]
    for name, box in boxes.items():
        cpu = lambda seconds, box=box: box["cpu"] * (0.7 + 0.3 * np.sin(seconds * 2 * np.pi / DAY))  # noqa: E731
        with_history(cpu, box["peak"], days=days, state=state, key=("shop", "Deployment", "web", name))

    def advise(amounts):
        records = list(assess(*objects(boxes, amounts, node_sizes, around), state=state, config=config).containers())
        return records, [next_step(each, Brakes(max_cut=1)).applied_to(each.container.in_force) for each in records]

    records, after = advise(before)
    for box, record, old, new in zip(boxes.values(), records, before, after, strict=True):
        if limit := record.advice("memory").limit:
            assert limit >= max(box["peak"] * 0.999, (box["heap"] or 0) * MI)
        if old.memory_limit and new.memory_limit < old.memory_limit:
            assert rule["lowerLimits"] and days >= 8 and not box["killed"]
            assert new.memory_limit >= 2 * box["peak"]
        assert (new.cpu_limit, bool(new.memory_limit)) == (old.cpu_limit, bool(old.memory_limit))
        assert all(new.request(name) <= limit for name, limit in new.limits().items())
        assert not guaranteed or new.requests() == new.limits()
    cores, memory = (sum(each.request(name) for each in after) for name in ("cpu", "memory"))
    assert any(cores <= size[0] + 1e-9 and memory <= size[1] * GI for size in node_sizes)
    for first, second in zip(after, advise(after)[1], strict=True):
        assert all(second.request(name) >= amount for name, amount in first.requests().items())
        assert all(second.limit(name) >= amount for name, amount in first.limits().items())
