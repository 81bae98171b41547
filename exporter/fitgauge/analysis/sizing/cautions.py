"""The closed list of what can hold advice back or make it a risk, and its words. The docs' table is made from it."""

from collections.abc import Iterable
from datetime import UTC, datetime

from fitgauge.model.record import Record
from fitgauge.model.resources import DECLARED, Resource

# With these there is no advice on the resource.
WITHHELD = {
    "LimitRangeForbids": "the namespace's LimitRange forbids a safe value",
    "PodLevelResources": "the pod sets this resource for all its containers together",
    "AutoscalerUnknown": "an HPA may target it, but HPAs or the workload's owners can't be read",
    "Ignored": "a rule in the config ignores it",
    "Placeholder": "it is a placeholder, which reserves room on purpose",
    "VirtualMachine": "it runs a virtual machine, whose size is set on the machine",
    "UnlikePods": "its owner runs pods from unlike templates, which share one history",
    "StartupBoost": "a VPA has raised its CPU for its start, so that is not its own request",
    "NoNodeFits": "it needs more, but would then fit no node that it may run on",
    "CrowdsSmallestNode": "it needs more, but that would crowd a node that this DaemonSet must run on",
    "QuotaForbids": "it needs more, but the namespace's ResourceQuota would refuse its pods",
    "PlatformForbids": "it needs more, but its pod can't then be a size that Fargate or Autopilot has",
    "FirstRequest": "it has no request, and its runtime would take its threads or its heap anew once it had one",
}
NO_ROOM = ("LimitRangeForbids", "NoNodeFits", "CrowdsSmallestNode", "QuotaForbids", "PlatformForbids")
CAUTIONS = WITHHELD | {
    "OversizeAllowed": "it is annotated as idle by design, so nothing is cut",
    "Standby": "a rule in the config says that it is a standby, so nothing is cut",
    "BadAnnotation": "one of its fitgauge.io annotations can't be read, so nothing is cut",
    "IncompleteHistory": "Prometheus gave only a part of its history, so nothing is cut",
    "CrashLooping": "a pod keeps crashing, so its usage is not that of a working one and nothing is cut",
    "TemplateAhead": "its template has more than its pods, mid-rollout or cut in place, which is not taken back",
    "Rollback": "a cut in the last 14 days did harm, so it gets at least what it had before",
    "UserFloor": "it is raised to the floor in your rule or annotation",
    "UserCap": "it needs more than the cap in your rule",
    "Guaranteed": "the pod stays Guaranteed",
    "EqualByPolicy": "memory requests equal limits all around it, as under a policy, so both move or neither",
    "EqualForRabbitMq": "RabbitMQ's operator wants the memory request to equal the limit, so both move or neither",
    "EqualOnFargate": "on Fargate a request must equal its limit, so both move or neither",
    "FargateCeiling": "on Fargate it can't borrow beyond its pod's size, so the request leaves room over its peak",
    "FargateSize": "it gets all of the Fargate size that its pod pays for",
    "AutopilotSize": "Autopilot would not admit its pod unchanged with less",
    "Threads": "a variable such as GOMAXPROCS follows the CPU request, so its count stays until you set that yourself",
    "RayTasks": "Ray takes its count of tasks from its CPU, so that count stays unless num-cpus sets another",
    "LimitRange": "it is raised to what the LimitRange allows",
    "HorizontalAutoscaler": "an HPA targets its utilization, so the request follows the HPA's arithmetic",
    "MaxReplicas": "with less, its highest total load would not fit in the HPA's maxReplicas",
    "RequestKeepsReplicasUp": "even idle replicas are at the HPA's memory target, so the request keeps replicas up",
    "AutoscalerPaused": "its autoscaler is paused, so its usage is not what it will be, and the request stays",
    "VerticalAutoscaler": "a VPA sets this request",
    "Throttled": "it is throttled, so usage is only a lower bound and CPU is not cut",
    "WaitsForCpu": "it waited for CPU, so usage is only a lower bound and CPU is not cut",
    "StartUp": "with less CPU, its start would outlast its probes on a full node",
    "EarlierLoad": "it was busier before the last 14 days, so CPU is not cut under 55% of that, on Fargate 100%",
    "PeakOverRequest": "it is cut to under its busiest hours, in which it will rely on its node's spare CPU",
    "Limit": "it is held at its CPU limit, which must rise",
    "NeverUnderLoad": "it was never seen under load, so it may be a standby that needs more when it takes over",
    "PossibleStandby": "a core or more may be held for a failover, so confidence is at most medium until you say",
    "OomKilled": "it was OOM-killed, so memory is not cut, and is at least 20% over the limit of that time",
    "ChildKilled": "one of its processes was OOM-killed, so memory is not cut",
    "Killed": "it ended with exit code 137, which may be an OOM kill, so memory is not cut",
    "Evicted": "a pod was evicted for memory, or for an unknown cause, so memory is not cut",
    "WaitsForMemory": "it waited for memory, so memory is not cut",
    "EarlierPeak": "it used more before the last 14 days, so memory is not cut under that",
    "StartUnseen": "none of its starts is in its history, and a start can take the most memory, so the limit stays",
    "MemoryLeak": "its memory keeps growing, or did before a restart, so that is not cut",
    "PageCache": "it is held at the limit: there was no OOM kill, and what fills it may be page cache",
    "InitialHeap": "it is set to take a heap of about this size, whatever it has touched so far",
    "DeclaredHeap": "the limit must leave room for its declared heap",
    "DeclaredCache": "the limit must leave room for its cache, which may not be full yet",
    "HeapOverRequest": "its heap may outgrow the advised request, and a node short of memory evicts such pods first",
    "CacheOverRequest": "its cache may outgrow the advised request, and a node short of memory evicts such pods first",
    "HeapOverLimit": "its declared heap is larger than its limit, so one of the two is wrong",
    "HeapFollowsLimit": "its runtime takes its heap from the limit, so the limit stays",
    "HeapFollowsRequest": "its runtime takes its heap from the request, so the request stays",
    "HeapFollowsNode": "without a limit its runtime takes its heap from the node's memory, so the request is not cut",
    "HeapUnknown": "its runtime's memory settings may come from a ConfigMap, a Secret or a file",
    "InitContainer": "it is too brief to measure, so it gets the CPU that the pod reserves anyway",
    "InitContainerMemory": "an init container that is too brief to measure requests more, which blocks the saving",
}
WITHHELD_REASONS = ("TooLittleHistory", *WITHHELD)
CONFIDENCE = ("low", "medium", "high")
MEDIUM, HIGH = CONFIDENCE.index("medium"), CONFIDENCE.index("high")

# What a rule can attach to a caution, by keyword. `amount` is the figure as a manifest has it, and `number` is bare.
_FIGURES = {
    "allowed": "{amount} allowed",
    "cache": "a cache of {amount}",
    "count": "a count of {number:.0f}",
    "floor": "a floor of {amount}",
    "heap": "a heap of {amount}",
    "held": "{amount} for four hours",
    "hour": "it used {amount} for an hour",
    "killed_at": "killed at {amount}",
    "largest_node": "the largest has {amount}",
    "last_on": "last on {day}",
    "limit": "a {resource} limit of {amount}",
    "max_replicas": "at most {number:.0f} replicas",
    "more": "{amount} more needed",
    "needed": "{amount} needed",
    "node_room": "room for at most {amount} on a node",
    "on": "on {day}",  # of the figure before it
    "peak": "a peak of {amount}",
    "pod": "{amount} for the pod",
    "probes_allow": "the probes allow {number:.0f} s",
    "quota_left": "{amount} left in the quota",
    "replicas": "replicas: {number:.0f}",
    "request": "a {resource} request of {amount}",
    "share": "{number:.0%} of the limit",
    "share_of_node": "{number:.0%} of its node's memory",
    "smallest_node": "a node of {amount}",
    "start_took": "a start took {number:.0f} s of CPU",
    "target": "a {resource} target of {number:.0%}",
    "using": "using {amount}",
    "waited": "{number:.0%} of the time",
}


class Caution(Record, frozen=True):
    name: str  # from CAUTIONS
    resource: str
    figures: dict[str, float]  # what the rule decided by. Zero is unknown or unset, and is not shown


def describe(cautions: Iterable[Caution]) -> dict[str, str]:
    """By name, a clause with the figures: `the limit must leave room for its declared heap (a heap of 3Gi)`."""
    figures: dict[str, list[str]] = {}
    for caution in cautions:
        own = figures.setdefault(caution.name, [])
        if words := _in_words(caution.figures, DECLARED[caution.resource]):
            own.append(words)
    return {name: CAUTIONS.get(name, name) + (f" ({', '.join(own)})" if own else "") for name, own in figures.items()}


def day_of(seconds: float) -> str:
    """`29 May`, in UTC."""
    day = datetime.fromtimestamp(seconds, UTC)
    return f"{day.day} {day:%b}"


def _in_words(figures: dict[str, float], resource: Resource) -> str:
    text = ""
    for key, number in figures.items():
        if number and key in _FIGURES:  # a newer exporter may send figures and names that are not known here
            amount, day = resource.format(resource.round_up(number)), day_of(number) if "{day}" in _FIGURES[key] else ""
            text += " " if key == "on" else ", "
            text += _FIGURES[key].format(amount=amount, day=day, number=number, resource=resource.word)
    return text.lstrip(", ")
