"""Where an operator's resource holds a container's resources, and which workload it makes of it."""

import re

from fitgauge.model.settings.section import Section

_FIELD = re.compile(r"[\w-]+(\[\])?(\.[\w-]+(\[\])?)*")


class Operator(Section, frozen=True):
    group: str
    kind: str
    field: str  # dotted; `[]` stands for each item of a list
    workload_kind: str  # this and the next are glob patterns, with spaces between alternatives
    # {name} is the resource's name, {item} the first list item's, and {label:KEY} one of its labels.
    workload: str = "{name}"
    container: str = ""  # by default the name of the last list item in `field`
    least_memory_field: str = ""  # a setting that the memory request must not be under

    def __post_init__(self) -> None:
        for text in filter(None, (self.field or "?", self.least_memory_field)):
            if not _FIELD.fullmatch(text):
                raise ValueError(f"{text!r} is not a field's path (such as spec.nodeSets[].resources)")
        if not self.container and "[" not in self.field:
            raise ValueError("container is needed where field goes through no list")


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
