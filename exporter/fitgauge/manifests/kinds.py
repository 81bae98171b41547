"""The table of kinds: where each has its containers. A kind that is not here declares none."""

from typing import NamedTuple

from fitgauge.model.settings.operators import Operator


class WorkloadKind(NamedTuple):
    api_version: str
    template: tuple[str, ...] = ("spec", "template")  # the path to its pods' metadata and spec
    patchable: bool = False  # a patch merges its containers by name, and its pods are then replaced

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]


WORKLOAD_KINDS = {
    "Deployment": WorkloadKind("apps/v1", patchable=True),
    "StatefulSet": WorkloadKind("apps/v1", patchable=True),
    "DaemonSet": WorkloadKind("apps/v1", patchable=True),
    "CronJob": WorkloadKind("batch/v1", ("spec", "jobTemplate", "spec", "template"), patchable=True),
    "Job": WorkloadKind("batch/v1"),
    "ReplicaSet": WorkloadKind("apps/v1"),
    "ReplicationController": WorkloadKind("v1"),
    "Pod": WorkloadKind("v1", ()),
    "Rollout": WorkloadKind("argoproj.io/v1alpha1"),
    "DeploymentConfig": WorkloadKind("apps.openshift.io/v1"),
}
PATCHABLE_KINDS = frozenset(name for name, kind in WORKLOAD_KINDS.items() if kind.patchable)

_PROMETHEUS, _ELASTIC = "monitoring.coreos.com", "{name}-es-{item}"
_SHARDS = "prometheus-{name} prometheus-{name}-shard-[0-9]*"
_IN_TEMPLATE = "podTemplate.spec.containers[].resources"
_MERGED_IN = "spec.containers[].resources"  # laid over the containers that the operator makes

# Of several entries for one container, the first whose field exists wins, and otherwise the last is made.
KNOWN_OPERATORS = (
    Operator(_PROMETHEUS, "Prometheus", _MERGED_IN, "StatefulSet", _SHARDS),
    Operator(_PROMETHEUS, "Prometheus", "spec.resources", "StatefulSet", _SHARDS, "prometheus"),
    Operator(_PROMETHEUS, "Prometheus", "spec.thanos.resources", "StatefulSet", _SHARDS, "thanos-sidecar"),
    Operator(_PROMETHEUS, "Alertmanager", _MERGED_IN, "StatefulSet", "alertmanager-{name}"),
    Operator(_PROMETHEUS, "Alertmanager", "spec.resources", "StatefulSet", "alertmanager-{name}", "alertmanager"),
    Operator(_PROMETHEUS, "ThanosRuler", _MERGED_IN, "StatefulSet", "thanos-ruler-{name}"),
    Operator(_PROMETHEUS, "ThanosRuler", "spec.resources", "StatefulSet", "thanos-ruler-{name}", "thanos-ruler"),
    Operator("postgresql.cnpg.io", "Cluster", "spec.resources", "Cluster", "{name}", "postgres",
             "spec.postgresql.parameters.shared_buffers"),
    Operator("kafka.strimzi.io", "KafkaNodePool", "spec.resources", "StrimziPodSet",
             "{label:strimzi.io/cluster}-{name}", "kafka"),
    Operator("kafka.strimzi.io", "Kafka", "spec.kafka.resources", "StrimziPodSet", "{name}-kafka", "kafka"),
    Operator("elasticsearch.k8s.elastic.co", "Elasticsearch", "spec.nodeSets[].resources", "StatefulSet", _ELASTIC,
             "elasticsearch"),
    Operator("elasticsearch.k8s.elastic.co", "Elasticsearch", f"spec.nodeSets[].{_IN_TEMPLATE}", "StatefulSet",
             _ELASTIC),
    Operator("kibana.k8s.elastic.co", "Kibana", "spec.resources", "Deployment", "{name}-kb", "kibana"),
    Operator("kibana.k8s.elastic.co", "Kibana", f"spec.{_IN_TEMPLATE}", "Deployment", "{name}-kb"),
    Operator("opentelemetry.io", "OpenTelemetryCollector", "spec.resources", "*", "{name}-collector", "otc-container"),
    Operator("rabbitmq.com", "RabbitmqCluster", "spec.override.statefulSet.spec.template.spec.containers[].resources",
             "StatefulSet", "{name}-server"),
    Operator("rabbitmq.com", "RabbitmqCluster", "spec.resources", "StatefulSet", "{name}-server", "rabbitmq"),
    Operator("ray.io", "RayCluster", "spec.headGroupSpec.template.spec.containers[].resources", "RayCluster"),
    Operator("ray.io", "RayCluster", "spec.workerGroupSpecs[].template.spec.containers[].resources", "RayCluster"),
    Operator("serving.knative.dev", "Service", "spec.template.spec.containers[].resources", "Deployment Revision",
             "{name}-[0-9][0-9][0-9][0-9][0-9]-deployment {name}"),
)  # fmt: skip
