import json
from pathlib import Path

import pytest

from fitgauge.errors import FitgaugeError
from fitgauge.store.output import replacing
from tests.builders import NOW, budget, cli, container, manifest, node, node_usage, pod, pod_usage, saved, stamp, status

FORMAT_1 = Path(__file__).with_name("snapshot-v1.json")
SECRET = "hunter2"
# What snapshot-v1.json was made from.
OBJECTS = [
    node(),
    node_usage(),
    pod(
        containers=[container(cpu=1, memory="1Gi", env=[{"name": "KEY", "value": SECRET}], args=[SECRET])],
        init=[container("istio-proxy", "100m", native=True)],
        statuses=[status(oom_at=NOW - 60, restarts=1)],
        annotations={"kubectl.kubernetes.io/last-applied-configuration": SECRET},
    ),
    pod_usage(app=("250m", "512Mi")),
    budget(selector={}),
    manifest(
        "apps/v1", "ReplicaSet", "web-5d4b9c7f6", metadata={"ownerReferences": [{"kind": "Rollout", "name": "web"}]}
    ),
    manifest("v1", "ResourceQuota", "q", status={"hard": {"cpu": 4}, "used": {"cpu": 1}}),
    manifest(
        "v1", "Event", "e", reason="FailedCreate", message=f"exceeded quota: q; {SECRET}", lastTimestamp=stamp(NOW)
    )
    | {"involvedObject": {"kind": "StatefulSet", "name": "db"}},
]


@pytest.fixture
def source(tmp_path):
    return saved(tmp_path / "cluster.json", *OBJECTS)


@pytest.mark.parametrize("name", ["snapshot.json", "snapshot.json.gz"])
def test_a_snapshot_gives_what_its_source_gave_and_holds_no_secret(tmp_path, source, name):
    assert cli("snapshot", "--from", source, "--output", tmp_path / name).exit_code == 0
    assert (
        cli("metrics", "--detail=pod", "--from", tmp_path / name).stdout
        == cli("metrics", "--detail=pod", "--from", source).stdout
    )
    assert SECRET not in cli("snapshot", "--from", source).stdout


def test_a_snapshot_of_format_1_opens_whole(source):
    result = cli("metrics", "--from", FORMAT_1)
    assert "NotEnoughPdb" in result.stdout
    assert result.stdout == cli("metrics", "--from", source).stdout


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"version": 2}, "has format 2"), ({"shapes": []}, "damaged"), ({"cluster": {"time": 1e308}}, "impossible")],
)
def test_a_newer_or_damaged_snapshot_is_refused(tmp_path, change, cause):
    (path := tmp_path / "s.json").write_text(json.dumps(json.loads(FORMAT_1.read_text()) | change))
    result = cli("metrics", "--from", path)
    assert result.exit_code == 1
    assert cause in result.stderr


def test_a_snapshot_is_not_mixed_with_other_files(source):
    assert "whole cluster" in cli("metrics", "--from", FORMAT_1, "--from", source).stderr


def test_a_failed_write_leaves_the_file_as_it_was(tmp_path):
    (path := tmp_path / "report.csv").write_text("before")
    with pytest.raises(FitgaugeError, match="No space left"), replacing(path) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["before"]
