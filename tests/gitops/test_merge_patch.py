from fitgauge.gitops.merge_patch import merge_patch
from fitgauge.manifests.objects import Identity
from tests.builders import container, manifest

CONTAINERS = ("spec", "template", "spec", "containers")
WEB = manifest(
    "apps/v1", "Deployment", "web", spec={"template": {"spec": {"containers": list(map(container, "abcd"))}}}
)


def test_the_containers_before_a_changed_one_are_named_and_those_after_it_are_not():
    values = {
        (*CONTAINERS, 2, "resources", "limits", "cpu"): None,
        (*CONTAINERS, 0, "resources", "requests", "cpu"): "1",
        (*CONTAINERS, 0, "resources", "requests", "memory"): "1Gi",
    }
    containers = [
        {"name": "a", "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}},
        {"name": "b"},
        {"name": "c", "resources": {"limits": {"cpu": None}}},
    ]
    assert merge_patch(WEB, Identity("Deployment", "", "front"), values) == {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "front"},
        "spec": {"template": {"spec": {"containers": containers}}},
    }


def test_a_custom_resources_field_need_not_exist_yet():
    cluster = manifest("postgresql.cnpg.io/v1", "Cluster", "db", spec={"instances": 3})
    assert merge_patch(cluster, Identity("Cluster", "shop", "db"), {("spec", "resources", "requests", "cpu"): "2"}) == {
        "apiVersion": "postgresql.cnpg.io/v1",
        "kind": "Cluster",
        "metadata": {"name": "db", "namespace": "shop"},
        "spec": {"resources": {"requests": {"cpu": "2"}}},
    }
