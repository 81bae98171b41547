"""What a container's process is told about its resources. Only numbers: the text they come from can hold secrets."""

from fitgauge.model.record import Record


class Runtime(Record, frozen=True, omit_defaults=True):
    name: str = ""  # jvm, go, node or dotnet; empty where it is none of them
    max_heap: float | None = None  # bytes, where it is a fixed amount
    initial_heap: float | None = None  # bytes; a share of the limit is worked out at today's limit
    follows_limit: bool = False  # it takes its heap from the container's limit
    follows_request: bool = False  # or from its request, through the downward API
    unreadable: bool = False  # one of its settings comes from a ConfigMap, a Secret or a file
    imports_environment: bool = False  # envFrom, which may bring any setting
    claimed: float | None = None  # bytes that a setting such as SOLR_HEAP names, which it may or may not take at once
    follows_node: bool = False  # with a request and no limit, it takes its heap from the node's memory
    cache: float | None = None  # bytes that a database's cache may grow to
    cpu_divisor: float | None = None  # a variable is the CPU request over this many cores, rounded up
    ray_cpus: float | None = None  # the `--num-cpus` that Ray is started with
    heap_share: float | None = None  # of the limit, that the heap may grow to, where its flags say
