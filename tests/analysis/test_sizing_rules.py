"""The rule lists on one container: its need and its surroundings in, a size and its cautions out."""

import pytest
from msgspec.structs import replace

from fitgauge.analysis.sizing.cautions import CAUTIONS, Caution, describe
from fitgauge.analysis.sizing.heap import lowest_cut
from fitgauge.analysis.sizing.needs import Need
from fitgauge.analysis.sizing.preferences import Preferences
from fitgauge.analysis.sizing.proposal import PodFacts, Policies
from fitgauge.analysis.sizing.rules import RULES, size_pod
from fitgauge.model.pod import Amounts
from fitgauge.model.policies import ContainerPolicy, LimitRangeItem, UtilizationTarget, VerticalAutoscaler
from fitgauge.model.resources import CPU, MEMORY
from fitgauge.model.runtime import Runtime
from tests.builders import GI, MI, container, pod, snapshot

BURSTABLE = container(cpu=1, cpu_limit=2, memory="2Gi", memory_limit="4Gi")
GUARANTEED = container(cpu=1, cpu_limit=1, memory="4Gi", memory_limit="4Gi")
LOWER = Preferences(lower_limits=True)


def sized(resource, own=BURSTABLE, cpu=0.2, memory=550 * MI, peak=500 * MI, **given):
    """Further keywords are fields of Need, of Policies or of the shape; or `runtime` or `preferences`."""
    shape = snapshot(pod(containers=[own])).pods[0].shape
    runtime, preferences = given.pop("runtime", None), given.pop("preferences", Preferences())
    need = Need((cpu, memory), (None, peak), None, False, (2, 2))
    need = replace(need, **{key: given.pop(key) for key in Need.__struct_fields__ if key in given})
    policies = Policies(**{key: given.pop(key) for key in Policies.__struct_fields__ if key in given})
    shape = replace(shape, containers=(replace(shape.containers[0], runtime=runtime),), **given)
    [size] = size_pod(PodFacts(shape, [need], [preferences], policies, resource))
    assert set(size.cautions) <= CAUTIONS.keys()
    return size


def template(**amounts):
    return snapshot(pod(containers=[container(**amounts)])).pods[0].shape.containers


def limits(least=None, most=None, ratio=None):
    return (LimitRangeItem("Container", least or {}, most or {}, {}, {}, ratio or {}),)


def hpa(resource, fraction, **more):
    return {"targets": (UtilizationTarget(resource, fraction),), "max_replicas": 10} | more


def vpa(*policies):
    return {"vertical_autoscalers": (VerticalAutoscaler("v", ("shop", "Deployment", "web"), "Auto", policies),)}


@pytest.mark.parametrize(
    ("given", "request_", "cautions"),
    [
        ({}, 0.2, ""),
        ({"cpu": None}, None, ""),
        ({"cpu": 3}, 2, "Limit"),
        ({"throttled": True}, 1, "Throttled"),
        ({"own": GUARANTEED}, 1, "Guaranteed"),
        ({"crashing": True}, 1, "CrashLooping"),
        ({"template": template(cpu=2)}, 2, "TemplateAhead"),
        ({"template": template(cpu=2), "cpu": 1}, 1, ""),
        ({"idle": True}, 0.2, "NeverUnderLoad PossibleStandby"),
        ({"partial": True}, 1, "IncompleteHistory"),
        ({"partial": True, "cpu": 1.5}, 1.5, "IncompleteHistory"),
        ({"virtual_machine": True}, None, "VirtualMachine"),
        ({"variant": "small", "cpu": 30}, None, "UnlikePods"),
        ({"preferences": Preferences(oversize_allowed=True)}, 1, "OversizeAllowed"),
        ({"preferences": Preferences(bad_annotations=("x",))}, 1, "BadAnnotation"),
        ({"preferences": Preferences(least={"cpu": 0.75})}, 0.75, "UserFloor"),
        ({"preferences": Preferences(most={"cpu": 0.1})}, 0.1, "UserCap"),
        ({"limits": limits(ratio={"cpu": 4})}, 0.5, "LimitRange"),
        ({"limits": limits(most={"cpu": 0.1})}, None, "LimitRangeForbids"),
        ({"targets": None}, None, "AutoscalerUnknown"),
        (hpa("cpu", 0.5), 0.2 / 0.5, "HorizontalAutoscaler"),
        (hpa("cpu", 0.5, cpu=0.6), 1, "HorizontalAutoscaler"),
        (hpa("cpu", 0.5, cpu=0.6, at_max_replicas=True), 0.6 / 0.5, "HorizontalAutoscaler"),
        (hpa("cpu", 0.5, cpu_total=3), 3 / (0.5 * 10), "HorizontalAutoscaler MaxReplicas"),
        (hpa("cpu", 0.5, cpu_total=7), 1, "HorizontalAutoscaler MaxReplicas"),
        (hpa("cpu", 0.5, cpu_total=7, most_replicas=10), 7 / (0.5 * 10), "HorizontalAutoscaler MaxReplicas"),
        # The threshold, with the HPA's tolerance, stays under the limit: 2 / (1.5 x 1.1).
        (hpa("cpu", 1.5, cpu=2.1, at_max_replicas=True), 1.212, "HorizontalAutoscaler"),
        (hpa("cpu", 3), 0.2, ""),
        (vpa(), 1, "VerticalAutoscaler"),
        (vpa(ContainerPolicy("*"), ContainerPolicy("app", ())), 0.2, ""),
        ({"rollbacks": (("app", "cpu", Amounts(1.5, 2)),), "cpu": None}, 1.5, "Rollback"),
    ],
)
def test_cpu(given, request_, cautions):
    size = sized(CPU, **given)
    assert (size.request, " ".join(size.cautions)) == (pytest.approx(request_), cautions)


JVM = Runtime("jvm", max_heap=3 * GI, initial_heap=GI)
KILLED = {"oom_limit": 4096 * MI}  # 1.2 times that is 4916 Mi, and the limit is 1.25 times the request


@pytest.mark.parametrize(
    ("given", "request_mi", "limit_mi", "cautions"),
    [
        ({}, 550, 4096, ""),
        ({"own": container(memory="2Gi")}, 550, None, ""),
        ({"own": container(memory="2Gi"), "preferences": LOWER}, 550, None, ""),
        ({"preferences": LOWER}, 550, 1000, ""),
        ({"preferences": LOWER, "confidence": (2, 1)}, 550, 4096, ""),
        ({"preferences": LOWER, "leaking": True}, 2048, 4096, "MemoryLeak"),
        ({"preferences": LOWER, "oom_limit": 0}, 2048, 4096, "OomKilled"),
        ({"preferences": LOWER, "runtime": JVM}, 1127, 3840, "InitialHeap DeclaredHeap HeapOverRequest"),
        (
            {"preferences": LOWER, "runtime": Runtime("jvm", follows_limit=True)},
            550,
            4096,
            "HeapFollowsLimit HeapOverRequest",
        ),
        ({"preferences": LOWER, "runtime": Runtime(imports_environment=True)}, 550, 4096, "HeapUnknown"),
        ({"preferences": LOWER, "runtime": Runtime("jvm", unreadable=True)}, 2048, 4096, "HeapUnknown"),
        ({"runtime": Runtime("go", follows_request=True)}, 2048, 4096, "HeapFollowsRequest"),
        ({"runtime": Runtime("jvm", max_heap=5 * GI)}, 550, None, "HeapOverLimit HeapOverRequest"),
        ({"template": template(memory="6Gi", memory_limit="8Gi")}, 6144, 8192, "TemplateAhead"),
        ({"template": template(env=[{"name": "JAVA_OPTS", "value": "-Xms1g"}])}, 1127, 4096, "InitialHeap"),
        ({"preferences": LOWER, "runtime": Runtime(claimed=3 * GI)}, 2048, 3840, "InitialHeap DeclaredHeap"),
        ({"oom_limit": GI, "preferences": Preferences(most={"memory": 100 * MI})}, 2048, 4096, "UserCap OomKilled"),
        # To get from 3 replicas to 2, utilization must be under two thirds of the target.
        (hpa("memory", 0.8, memory_low=480 * MI, min_replicas=2), 480 / 0.8 * 3 / 2, 4096, "HorizontalAutoscaler"),
        # An HPA that is in control keeps the request, but not under the peak.
        (hpa("memory", 0.8, memory=2750 * MI, peak=2500 * MI), 2500, 4096, "HorizontalAutoscaler"),
        ({"crashing": True}, 2048, 4096, "CrashLooping"),
        ({"idle": True}, 550, 4096, "NeverUnderLoad PossibleStandby"),
        ({"own": GUARANTEED}, 4096, 4096, "Guaranteed"),
        ({"own": GUARANTEED, "preferences": LOWER}, 1000, 1000, "Guaranteed"),
        ({"memory": 4400 * MI, "peak": 4 * GI}, 4096, 4096, "PageCache"),
        ({"memory": 4800 * MI, "peak": 4400 * MI}, 4800, 6000, ""),
        (KILLED, 4916, 6145, "OomKilled"),
        (KILLED | {"memory": None, "peak": None}, 4916, 6145, "OomKilled"),
        (KILLED | {"own": GUARANTEED}, 6145, 6145, "OomKilled Guaranteed"),
        (KILLED | {"limits": limits(most={"memory": 5 * GI})}, 4916, 5120, "OomKilled"),
        (KILLED | vpa(ContainerPolicy(resources=("cpu",))), 4916, 6145, "OomKilled"),
        (KILLED | vpa(ContainerPolicy(sets_limits=False)), 2048, 6145, "OomKilled VerticalAutoscaler"),
        (KILLED | vpa(), 2048, None, "OomKilled VerticalAutoscaler"),
        ({"limits": limits(ratio={"memory": 4})}, 1024, 4096, "LimitRange"),
        ({"preferences": Preferences(least={"memory": 8 * GI})}, 8192, 10240, "UserFloor"),
        ({"rollbacks": (("app", "memory", Amounts(None, None, 3 * GI, 6 * GI)),)}, 3072, 6144, "Rollback"),
        ({"rollbacks": (("app", "memory", Amounts(None, None, 3 * GI, None)),)}, 3072, None, "Rollback"),
        (
            hpa("memory", 0.8, memory=1950 * MI, peak=1800 * MI, memory_low=1780 * MI, above_min_replicas=True),
            2048,
            4096,
            "HorizontalAutoscaler RequestKeepsReplicasUp",
        ),
    ],
)
def test_memory(given, request_mi, limit_mi, cautions):
    size = sized(MEMORY, **given)
    assert (size.request, size.limit, " ".join(size.cautions)) == (
        request_mi * MI,
        limit_mi and limit_mi * MI,
        cautions,
    )


NOTHING_TO_SIZE = [
    ({"preferences": Preferences(ignore=True)}, "Ignored"),
    ({"placeholder": True}, "Placeholder"),
    ({"pod_level": Amounts(1, None, 2 * GI, None)}, "PodLevelResources"),
    ({"unlike_pods": True}, "UnlikePods"),
    ({"cpu": None, "memory": None}, "TooLittleHistory"),
]


@pytest.mark.parametrize("resource", [CPU, MEMORY], ids=["cpu", "memory"])
@pytest.mark.parametrize(("given", "withheld"), NOTHING_TO_SIZE)
def test_what_withholds_advice_on_each_resource(resource, given, withheld):
    assert sized(resource, **given).withheld == withheld


@pytest.mark.parametrize(
    ("given", "outcome"),
    [
        *NOTHING_TO_SIZE,
        ({}, 550 * MI),
        ({"peak": 600 * MI}, 600 * MI),
        ({"crashing": True}, 2 * GI),
        ({"rollbacks": (("app", "memory", Amounts(None, None, 3 * GI, 6 * GI)),)}, 3 * GI),
    ],
)
def test_a_resource_without_a_list_of_its_own(monkeypatch, given, outcome):
    monkeypatch.delitem(RULES, "memory")
    size = sized(MEMORY, **given)
    assert (size.withheld or size.request) == outcome


@pytest.mark.parametrize(("init_cpu", "advised"), [(1, 0.2), (0.5, None)], ids=["alike", "sized-apart"])
def test_an_injected_init_container_gets_its_proxys_size(init_cpu, advised):
    given = pod(containers=[container("istio-proxy", cpu=1)], init=[container("istio-init", cpu=init_cpu)])
    shape = snapshot(given).pods[0].shape
    shape = replace(shape, containers=tuple(replace(each, injected=True) for each in shape.containers))
    needs = [Need((cpu, None), (None, None), None, False, (2, 2)) for cpu in (None, 0.2)]
    init, proxy = size_pod(PodFacts(shape, needs, [Preferences()] * 2, Policies(), CPU))
    assert (init.request, proxy.request) == (advised, 0.2)


@pytest.mark.parametrize(
    ("resource", "given", "name", "figures"),
    [
        (CPU, {"cpu": 3}, "Limit", " (3 needed, a CPU limit of 2)"),
        (CPU, {"throttled": True}, "Throttled", " (a CPU limit of 2)"),
        (CPU, {"preferences": Preferences(least={"cpu": 0.75})}, "UserFloor", " (a floor of 750m)"),
        (CPU, {"preferences": Preferences(most={"cpu": 0.1})}, "UserCap", " (200m needed, 100m allowed)"),
        (CPU, hpa("cpu", 0.5), "HorizontalAutoscaler", " (a CPU target of 50%)"),
        (CPU, hpa("cpu", 0.5, cpu_total=3), "MaxReplicas", " (at most 10 replicas)"),
        (CPU, {"limits": limits(most={"cpu": 1.5})}, "LimitRangeForbids", " (2 needed, 1500m allowed)"),
        (CPU, {"template": template(cpu=2)}, "TemplateAhead", " (a CPU request of 2)"),
        (
            CPU,
            {"rollbacks": (("app", "cpu", Amounts(1.5, 3)),)},
            "Rollback",
            " (a CPU request of 1500m, a CPU limit of 3)",
        ),
        (MEMORY, KILLED, "OomKilled", " (killed at 4Gi)"),
        (MEMORY, {"oom_limit": 0}, "OomKilled", ""),  # it had no limit
        (MEMORY, {"runtime": JVM}, "InitialHeap", " (a heap of 1Gi)"),
        (MEMORY, {"runtime": JVM, "preferences": LOWER}, "DeclaredHeap", " (a heap of 3Gi)"),
        (MEMORY, {"runtime": Runtime(max_heap=5 * GI)}, "HeapOverLimit", " (a heap of 5Gi, a memory limit of 4Gi)"),
    ],
)
def test_a_caution_is_worded_with_its_figures(resource, given, name, figures):
    assert describe(sized(resource, **given).caution_records)[name] == CAUTIONS[name] + figures


def test_a_caution_on_both_resources_is_worded_once():
    both = [Caution("Rollback", "cpu", {"request": 0.5}), Caution("Rollback", "memory", {"request": GI})]
    assert describe(both) == {"Rollback": f"{CAUTIONS['Rollback']} (a CPU request of 500m, a memory request of 1Gi)"}


def test_a_newer_exporters_caution_is_shown_by_its_name():
    assert describe([Caution("Novel", "cpu", {"novel": 1, "limit": 2})]) == {"Novel": "Novel (a CPU limit of 2)"}


NO_CUT = ("no cut", "limits", 0)


def floor(amount):
    return "floor", "requests", amount


@pytest.mark.parametrize(
    ("resource", "given", "bounds"),
    [
        (CPU, {}, []),
        (CPU, {"throttled": True}, [floor(1), NO_CUT]),
        (CPU, hpa("cpu", 0.5, cpu_total=3), [floor(0.2 / 0.5), floor(3 / (0.5 * 10))]),
        (CPU, {"limits": limits(least={"cpu": 0.1})}, [floor(0.1)]),
        (CPU, {"limits": limits(ratio={"cpu": 4})}, [floor(2 / 4)]),
        (CPU, {"limits": limits(ratio={"cpu": 20})}, []),
        (CPU, {"rollbacks": (("app", "cpu", Amounts(1.5, 2)),)}, [floor(1.5), NO_CUT]),
        (MEMORY, KILLED, [floor(4916 * MI), NO_CUT]),
        (MEMORY, {"leaking": True}, [floor(2 * GI), NO_CUT]),
        (MEMORY, {"runtime": Runtime("go", follows_request=True)}, [floor(2 * GI)]),
        # These hold the advice back out of doubt.
        (CPU, {"partial": True}, []),
        (CPU, {"template": template(cpu=2)}, []),
        (MEMORY, {"own": GUARANTEED}, []),
        (MEMORY, {"runtime": Runtime("jvm", unreadable=True)}, []),
    ],
)
def test_what_a_rule_demands_of_pull_requests(resource, given, bounds):
    assert [(each.kind, each.side, each.amount) for each in sized(resource, **given).bounds] == bounds


@pytest.mark.parametrize(
    ("runtime", "side", "least_mi"),
    [
        (Runtime(initial_heap=1000 * MI), "requests", 1000 + 100),
        (Runtime(follows_request=True), "requests", 4096),
        (Runtime(max_heap=2000 * MI), "limits", 2000 + 500),
        (Runtime(claimed=500 * MI), "limits", 500 + 256),
        (Runtime(follows_limit=True), "limits", 4096),
        (Runtime(follows_limit=True), "requests", 0),
    ],
)
def test_how_far_a_heap_lets_4gi_fall(runtime, side, least_mi):
    assert lowest_cut(runtime, side, 4 * GI)[0] == least_mi * MI
