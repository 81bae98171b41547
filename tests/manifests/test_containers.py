import pytest

from fitgauge.manifests.containers import UNREADABLE, Field, amounts_in, declared_in, in_template, with_values
from fitgauge.model.pod import Amounts
from fitgauge.model.settings.operators import Operator
from tests.builders import GI, MI, container, manifest

APP = container(cpu="250m", memory_limit="1Gi")
POD = {"spec": {"containers": [APP]}}
IN_TEMPLATE = {"spec": {"template": POD}}


def own(*objects, operators=()):
    return [each for each in declared_in(objects, operators) if not each.annotated]


def dotted(declared):
    return ".".join(map(str, declared.path))


@pytest.mark.parametrize(
    ("resource", "fields", "template"),
    [
        ("apps/v1 Deployment", IN_TEMPLATE, "spec.template."),
        ("apps/v1 StatefulSet", IN_TEMPLATE, "spec.template."),
        ("apps/v1 DaemonSet", IN_TEMPLATE, "spec.template."),
        ("apps/v1 ReplicaSet", IN_TEMPLATE, "spec.template."),
        ("v1 ReplicationController", IN_TEMPLATE, "spec.template."),
        ("batch/v1 Job", IN_TEMPLATE, "spec.template."),
        ("batch/v1beta1 CronJob", {"spec": {"jobTemplate": IN_TEMPLATE}}, "spec.jobTemplate.spec.template."),
        ("v1 Pod", POD, ""),
        ("argoproj.io/v1alpha1 Rollout", IN_TEMPLATE, "spec.template."),
        ("apps.openshift.io/v1 DeploymentConfig", IN_TEMPLATE, "spec.template."),
    ],
)
def test_each_kinds_pod_template(resource, fields, template):
    [app] = own(manifest(*resource.split(), "web", **fields))
    assert dotted(app) == f"{template}spec.containers.0.resources"
    assert (app.workload_kind, app.workload, app.container) == (resource.split()[1], "web", "app")
    assert app.amounts == Amounts(cpu_request=0.25, memory_limit=GI)


@pytest.mark.parametrize(
    "found",
    [
        manifest("example.com/v1", "Deployment", "web", **IN_TEMPLATE),
        manifest("v1", "ConfigMap", "web", **IN_TEMPLATE),
        manifest("apps/v1", "Deployment", "web", spec={"template": {"spec": {"containers": "app"}}}),
        manifest("apps/v1", "Deployment", "web", spec={"template": {"spec": {"containers": ["app", None]}}}),
        {"kind": "Pod"},
    ],
)
def test_what_makes_no_pod_declares_nothing(found):
    assert declared_in([found]) == []


def test_an_init_container_runs_once_unless_it_is_a_sidecar():
    spec = {"containers": [APP], "initContainers": [container("setup"), container("log", native=True)]}
    declared = own(manifest("v1", "Pod", "web", spec=spec))
    assert [(each.container, each.runs_once) for each in declared] == [("setup", True), ("log", False), ("app", False)]


def test_a_rollout_runs_the_template_that_it_borrows():
    rollout = manifest("argoproj.io/v1alpha1", "Rollout", "canary", spec={"workloadRef": {"name": "web"}})
    [app] = own(rollout, manifest("apps/v1", "Deployment", "web", **IN_TEMPLATE))
    assert (app.owner.name, app.position, app.workload_kind, app.workload) == ("web", 1, "Rollout", "canary")


def test_annotations_size_a_sidecar_that_the_template_does_not_list():
    annotations = {"sidecar.istio.io/proxyCPU": "20m", "dapr.io/sidecar-cpu-limit": "${CPU}"}
    found = manifest(
        "v1", "Pod", "web", metadata={"annotations": annotations}, spec={"containers": [container("vault-agent")]}
    )
    sidecars = {each.container: each for each in declared_in([found]) if each.annotated}
    assert "vault-agent" not in sidecars
    assert dotted(sidecars["istio-proxy"]) == "metadata.annotations"
    assert [sidecars[name].amounts for name in ("istio-proxy", "daprd", "linkerd-proxy")] == [
        Amounts(cpu_request=0.02),
        UNREADABLE,
        Amounts(),
    ]
    assert [each.container for each in in_template(found, sidecars=["daprd"])] == ["vault-agent", "daprd"]


@pytest.mark.parametrize(
    ("spec", "path"),
    [
        ({"resources": {}, "containers": [container("prometheus")]}, "spec.containers.0.resources"),
        ({"containers": [{"name": "prometheus"}]}, "spec.resources"),
        ({}, "spec.resources"),
    ],
)
def test_of_an_operators_fields_the_first_that_exists_wins_and_else_the_last(spec, path):
    [prometheus] = own(manifest("monitoring.coreos.com/v1", "Prometheus", "k8s", spec=spec))
    assert (dotted(prometheus), prometheus.container, prometheus.by_operator) == (path, "prometheus", True)


def test_an_operators_workloads_are_named_from_its_labels_and_list_items():
    pool = manifest(
        "kafka.strimzi.io/v1", "KafkaNodePool", "a", metadata={"labels": {"strimzi.io/cluster": "bus"}}, spec={}
    )
    search = manifest(
        "elasticsearch.k8s.elastic.co/v1",
        "Elasticsearch",
        "logs",
        spec={"nodeSets": [{"name": "hot"}, {"name": "cold"}]},
    )
    assert [each.workload for each in own(pool, search)] == ["bus-a", "logs-es-hot", "logs-es-cold"]


def test_the_configs_entries_for_a_kind_replace_ours():
    entry = Operator("postgresql.cnpg.io", "Cluster", "spec.size", "StatefulSet", container="db")
    [db] = own(manifest("postgresql.cnpg.io/v1", "Cluster", "main", spec={"resources": {}}), operators=[entry])
    assert (dotted(db), db.container) == ("spec.size", "db")


# PostgreSQL's MB is binary, and CloudNativePG's webhook takes a bare number for MB.
@pytest.mark.parametrize(("setting", "least"), [("512MB", 512 * MI), (1024, GI), ("1Gi", GI), ("lots", float("inf"))])
def test_the_least_memory_that_an_operator_accepts(setting, least):
    spec = {"resources": {"requests": {"memory": "2Gi"}}, "postgresql": {"parameters": {"shared_buffers": setting}}}
    assert own(manifest("postgresql.cnpg.io/v1", "Cluster", "db", spec=spec))[0].terms.least_memory == least


@pytest.mark.parametrize(
    ("resources", "amounts"),
    [
        (None, Amounts()),
        ({"requests": None, "limits": {"cpu": None, "nvidia.com/gpu": "${GPUS}"}}, Amounts()),
        ({"requests": {"cpu": 0.5, "memory": "1e3"}}, Amounts(cpu_request=0.5, memory_request=1000)),
        ({"limits": {"memory": "${MEMORY}"}}, UNREADABLE),
        ({"limits": ["memory"]}, UNREADABLE),
    ],
)
def test_amounts(resources, amounts):
    assert amounts_in(resources) == amounts


def test_values_are_set_or_removed_and_the_rest_stays():
    values = {Field("requests", "memory"): GI, Field("limits", "cpu"): None}
    assert with_values(Amounts(1, 2, MI, 2 * GI), values) == Amounts(1, None, GI, 2 * GI)
