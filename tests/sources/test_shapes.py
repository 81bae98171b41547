import json

import pytest

from fitgauge.cli.config import settings_from
from fitgauge.model.settings import Settings
from fitgauge.sources.cluster.decode.pods import decode_pod
from tests.builders import container, merged, pod, status

SETTINGS = Settings()
REPLICA = pod(containers=[container(cpu=1), container("logs")], spec={"resources": {"requests": {"cpu": 2}}})
DIFFERENCES = {
    "namespace": {"metadata": {"namespace": "other"}},
    "owner": {"metadata": {"ownerReferences": [{"kind": "Job", "name": "web"}]}},
    "label": {"metadata": {"labels": {"canary": "yes"}}},
    "annotation": {"metadata": {"annotations": {"fitgauge.io/allow-oversize": "true"}}},
    "request": {"spec": {"containers": [container(cpu=2), container("logs")]}},
    "empty dir": {"spec": {"volumes": [{"name": "v", "emptyDir": {}}]}},
    "host path": {"spec": {"volumes": [{"name": "v", "hostPath": {"path": "/"}}]}},
    "claim": {"spec": {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]}},
    "in force": {"status": {"containerStatuses": [status(resources={"requests": {"cpu": 3}})]}},
    "in force for the pod": {"status": {"resources": {"requests": {"cpu": 3}}}},
    "class": {"status": {"qosClass": "Guaranteed"}},
    "infeasible": {"status": {"resize": "Infeasible"}},
}


def decoded(manifest, settings=SETTINGS):
    found = decode_pod(json.dumps(manifest).encode(), settings)
    return found.shape, found.labels


def test_replicas_hold_one_shape_between_them():
    own = {"metadata": {"name": "web-2"}, "spec": {"nodeName": "n2", "volumes": [{"name": "token-x", "projected": {}}]}}
    first, _, second = decoded(REPLICA), decoded(pod(namespace="other")), decoded(merged(REPLICA, own))
    assert first[0] is second[0]
    assert first[1] is second[1]


@pytest.mark.parametrize("difference", DIFFERENCES.values(), ids=DIFFERENCES)
def test_a_pod_that_differs_does_not_take_its_neighbours_shape(difference):
    assert decoded(REPLICA) != decoded(merged(REPLICA, difference))


def test_nor_does_one_that_is_read_under_other_settings():
    settings = settings_from({"sidecars": {"names": ["logs"]}}, "")
    assert [decoded(REPLICA, each)[0].containers[1].role for each in (SETTINGS, settings)] == ["app", "sidecar"]
