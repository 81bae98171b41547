"""After an edit, nothing asks for more: not the next edit, not `check`, and not the oversize alert."""

import json
import random

import pytest
import yaml

from tests.analysis.test_advice_properties import autoscaler
from tests.builders import MI, NOW, container, limit_range, manifest, merged, new_state, node, pod, scrape, with_history
from tests.builders import status as status_of
from tests.deploy.test_oversize_alert import check as check_alert
from tests.deploy.test_rules import MINUTES
from tests.gitops.cluster import runner

WORKLOADS = 40


def drawn(chance):
    """Near the edges of the band, where a disagreement would show. Container names tell the usage apart."""
    boxes, usage = {}, {}
    for name in (f"w{number}" for number in range(WORKLOADS)):
        cores, used = chance.choice([0.004, 0.04, 0.3, 2]) * chance.uniform(1, 2), chance.choice([20, 60, 400, 3000])
        cpu, memory = (
            max(round(each * chance.choice([0.6, 1.03, 1.2, 1.35, 1.5, 2.2, 6])), 1) for each in (cores * 1000, used)
        )
        box = container(name, f"{cpu}m", f"{memory}Mi")
        if factor := chance.choice([0, 0, 1, 2, 4]):
            box = container(
                name, f"{cpu}m", f"{memory}Mi", f"{cpu * factor}m" if factor == 1 else None, f"{memory * factor}Mi"
            )
        if chance.random() < 0.15:
            box["env"] = [{"name": "JAVA_TOOL_OPTIONS", "value": f"-Xms{max(memory * 3 // 4, 1)}m"}]
        boxes[name], usage[name] = box, (cores, used * MI)
    # The band's least amounts decide only for a small container.
    boxes["small"] = container("small", f"{chance.randint(24, 34)}m", f"{chance.randint(36, 47)}Mi")
    usage["small"] = 0.002, 10 * MI
    return boxes, usage


@pytest.mark.parametrize("seed", range(6))
def test_what_an_edit_wrote_or_left_is_asked_about_no_more(tmp_path, seed):
    chance = random.Random(seed)
    boxes, usage = drawn(chance)
    killed = set(chance.sample(list(boxes)[:WORKLOADS], 3))
    around = [
        merged(
            autoscaler("cpu", 70, chance.randint(1, 2)),
            {"metadata": {"name": name}, "spec": {"scaleTargetRef": {"name": name}}},
        )
        for name in chance.sample(list(boxes)[:WORKLOADS], 5)
    ]
    around += [limit_range(maxLimitRequestRatio={"memory": 4})] * (seed % 3 == 0)
    config = {"advice": {"lowerLimits": bool(seed % 2), "rules": [{"match": {"workload": "w1*"}, "minCpu": "123m"}]}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (git := tmp_path / "git").mkdir()
    for name, box in boxes.items():
        document = manifest("apps/v1", "Deployment", name, spec={"template": {"spec": {"containers": [box]}}})
        (git / f"{name}.yaml").write_text(yaml.safe_dump(document))

    def in_git():
        return {
            name: yaml.safe_load((git / f"{name}.yaml").read_text())["spec"]["template"]["spec"]["containers"][0]
            for name in boxes
        }

    def pods(live, replicas=1):
        # A kill is of the pods that ran before the edit.
        statuses = {name: [status_of(name, oom_at=NOW - 60)] for name in killed if live is boxes}
        return [
            pod(f"{name}-{at}", [box], owner=("Deployment", name), statuses=statuses.get(name, ()))
            for name, box in live.items()
            for at in range(replicas)
        ]

    def cluster(live, folder):
        (tmp_path / folder).mkdir()
        run = runner(tmp_path / folder, pods(live), usage, around=around)
        return lambda *arguments: run(*arguments, "--config", tmp_path / "config.json")

    run = cluster(boxes, "before")
    run("edit", git, "--write")
    after = in_git()
    left = [name for name in boxes if after[name] == boxes[name]]
    assert "small" in left and len(left) < WORKLOADS
    verdict = run("check", git, "--max-oversize=1")
    assert verdict.exit_code == 0, verdict.stdout

    # What was raised after a kill may fall again once that is forgotten.
    for name in killed:
        (git / f"{name}.yaml").unlink()
        del boxes[name], after[name]
    killed.clear()
    run = cluster(after, "after")
    verdict = run("check", git, "--max-oversize=1")
    assert (verdict.exit_code, run("edit", git).stdout) == (0, ""), verdict.stdout

    # So many replicas that a cut of 24m would be over the alert's half a core.
    state = new_state(config)
    for name, (cores, memory) in usage.items():
        with_history(cores, memory, days=14, state=state, key=("shop", "Deployment", name, name))
    metrics = scrape(node(cpu=9000, memory="9000Gi"), *pods(after, 60), *around, state=state, config=config)
    check_alert(tmp_path, (metrics, MINUTES + 1), fires=False)


@pytest.mark.parametrize(("drift", "moves"), [(0.96, False), (1.04, False), (0.6, True), (1.3, True)])
def test_a_drift_of_4_percent_leaves_what_the_last_edit_wrote(tmp_path, drift, moves):
    (file := tmp_path / "git/web.yaml").parent.mkdir()
    spec = {"template": {"spec": {"containers": [container("app", "4", "8Gi")]}}}
    file.write_text(yaml.safe_dump(manifest("apps/v1", "Deployment", "web", spec=spec)))

    def edited(week, factor):
        """Each has a history of its own, and knows nothing of the last one's advice."""
        (folder := tmp_path / week).mkdir()
        boxes = yaml.safe_load(file.read_text())["spec"]["template"]["spec"]["containers"]
        run = runner(folder, [pod("web-1", boxes, owner=("Deployment", "web"))], {"app": (factor, factor * 1000 * MI)})
        before = file.read_text()
        assert run("edit", file.parent, "--write").exit_code == 0
        return file.read_text() != before

    assert edited("first", 1)
    assert edited("second", drift) == moves
