"""Dumps in the layouts of the tools that write them. A partial one must leave node sums unknown."""

import io
import json
import tarfile

import pytest
import yaml
from click.testing import CliRunner

from fitgauge.cli.main import fitgauge
from fitgauge.model.settings import Settings
from fitgauge.sources.files import read_files
from fitgauge.store.snapshots import decode_snapshot
from tests.builders import NOW, cli, container, manifest, node, pod, pod_usage, saved, stamp
from tests.scrape import Scrape

NODES = [node(name, status={"nodeInfo": {"containerRuntimeVersion": "containerd://2.0"}}) for name in ("n1", "n2")]
WEB = pod(containers=[container(cpu="500m")])
DNS = pod("dns-1", [container(cpu="100m")], namespace="kube-system", owner=("Deployment", "dns"))
PODS = {"kube-public": [], "kube-system": [DNS], "shop": [WEB]}
NAMESPACES = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in PODS]
SCALED = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 3}
HPA = manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=SCALED)


def bare(items):
    return [{key: value for key, value in each.items() if key not in ("kind", "apiVersion")} for each in items]


def typed(kind, items=(), **more):
    return {"kind": f"{kind}List", "items": bare(items)} | more


def bundle(pods=PODS, listed=typed):
    files = {f"cluster-resources/pods/{name}.json": listed("Pod", own) for name, own in pods.items()}
    return files | {
        "version.yaml": {"apiVersion": "troubleshoot.sh/v1beta2", "kind": "SupportBundle"},
        "analysis.json": [{"name": "a.check"}],
        "cluster-resources/nodes.json": listed("Node", NODES),
        "cluster-resources/namespaces.json": listed("Namespace", NAMESPACES),
        "cluster-resources/auth-cani-list/shop.json": [{"Verbs": ["get"]}],
        "cluster-resources/custom-resources/nodes.longhorn.io/a.json": [manifest("longhorn.io/v1", "Node", "n9")],
        "cluster-resources/pods/logs/shop/web-1/app.log": "{listening",
    }


def must_gather(pods=PODS):
    files = {f"image/cluster-scoped-resources/core/nodes/{each['metadata']['name']}.yaml": each for each in NODES}
    for name, own in pods.items():
        files[f"image/namespaces/{name}/core/pods.yaml"] = typed("Pod", own) if own else ""
        files |= {"image/namespaces/{0}/pods/{1}/{1}.yaml".format(name, each["metadata"]["name"]): each for each in own}
    return files | {"image/etcd_info/members.json": "", "image/host/odd.yaml": "a: b: c"}


def cluster_info_lists(pods):
    yield "nodes", typed("Node", NODES)
    for name, own in pods.items():
        yield f"{name}/events", typed("Event")
        yield f"{name}/replication-controllers", typed("ReplicationController")
        yield f"{name}/services", typed("Service")
        yield f"{name}/pods", typed("Pod", own)


def cluster_info_folder(pods=PODS):
    return {f"{name}.json": each for name, each in cluster_info_lists(pods)} | {"shop/web-1/logs.txt": "{"}


def cluster_info_stream(pods=PODS):
    text = ""
    for name, each in cluster_info_lists(pods):
        text += json.dumps(each, indent=4) + "\n"
        if name.endswith("pods") and each["items"]:
            title = f"logs for container app of pod {name} ====\n"
            text += f"==== START {title}{json.dumps(pod('logged', [container(cpu='9')]))}\n{{cut==== END {title}"
    return text


def written(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        dump = yaml.safe_dump if name.endswith(".yaml") else json.dumps
        path.write_text(content if isinstance(content, str) else dump(content))
    return folder


def packed(folder):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        archive.add(folder, "dump")
    return content.getvalue()


def read(*paths, now=None):
    return read_files(paths, Settings(), (), now, decode_snapshot)


def objects(*items):
    return {"all.json": {"kind": "List", "items": items}}


WHOLE = {
    "bundle": bundle(),
    "old-bundle": bundle(listed=lambda _, items: bare(items) or None),
    "must-gather": must_gather() | {"namespaces.json": typed("Namespace", NAMESPACES)},
    "cluster-info": cluster_info_folder(),
    "cluster-info-stream": {"dump.json": cluster_info_stream()},
    "pages": objects(*NODES, typed("Pod", [WEB], metadata={"continue": "x"}), typed("Pod", [DNS])),
}


@pytest.mark.parametrize("files", WHOLE.values(), ids=WHOLE)
def test_a_whole_dump_as_a_folder_an_archive_or_a_pipe(tmp_path, files):
    folder = written(tmp_path / "dump", files)
    (archive := tmp_path / "dump.tar.gz").write_bytes(packed(folder))
    piped = CliRunner().invoke(fitgauge, ["metrics", "--from", "-"], input=packed(folder))
    for result in (cli("metrics", "--from", folder), cli("metrics", "--from", archive), piped):
        metrics = Scrape(result.stdout)
        assert metrics.by("node", "node_cpu_request_cores") == pytest.approx({"n1": 0.6, "n2": 0})


BUSY = manifest("apps/v1", "Deployment", "db", "data", spec={"template": {}}, status={"readyReplicas": 2})
ODD = [pod(f"odd-{number}", [container(cpu="lots")]) for number in range(11)]
CHOSEN = {"kube-system": [DNS], "shop": [WEB]}
PARTIAL = {
    "one-namespace": (objects(*NODES, WEB), "only the pods of shop"),
    "kube-system": (objects(*NODES, DNS), "only the pods of kube-system"),
    "usage-of-others": (objects(*NODES, WEB, DNS, pod_usage("db", "data", app=("1", "1Gi"))), "no pods of data"),
    "workloads-of-others": (objects(*NODES, WEB, DNS, BUSY), "no pods of data"),
    "first-page": (objects(*NODES, typed("Pod", [WEB, DNS], metadata={"continue": "x"})), "last page"),
    "unreadable": (objects(*NODES, WEB, DNS, *ODD), "11 pods can't be read"),
    "bundle": (bundle({"kube-public": [], "kube-system": [DNS]}), "pods of shop were not saved"),
    "bundle-errors": (bundle() | {"cluster-resources/pods-errors.json": {"a": "forbidden"}}, "could not list"),
    "hidden-nodes": (bundle(PODS | {"shop": [pod(node="***HIDDEN***")]}), "names of nodes are hidden"),
    "must-gather": (must_gather(), "only the pods of kube-system, shop"),
    "cluster-info": (cluster_info_folder(CHOSEN), "only the pods of kube-system, shop"),
    "cluster-info-stream": ({"dump.json": cluster_info_stream(CHOSEN)}, "only the pods of kube-system, shop"),
    "cut-stream": ({"dump.json": cluster_info_stream() + json.dumps(typed("Event"))}, "ends before the pods"),
}


@pytest.mark.parametrize(("files", "cause"), PARTIAL.values(), ids=PARTIAL)
def test_a_partial_dump_says_so_and_gives_no_node_sums(tmp_path, files, cause):
    folder = written(tmp_path / "dump", files)
    metrics = Scrape(cli("metrics", "--from", folder).stdout)
    assert metrics.select("workload_replicas")
    for name in ("node_cpu_request_cores", "node_scale_down_candidate", "node_pool_nodes_needed"):
        assert not metrics.select(name)
    assert cause in " ".join(cli("report", "--from", folder).stdout.split())
    cli("snapshot", "--from", folder, "-o", tmp_path / "snapshot.json")
    assert not read(tmp_path / "snapshot.json").all_pods_visible


def test_without_evidence_one_namespace_is_a_doubt(tmp_path):
    snapshot = read(saved(tmp_path / "a.json", node(), WEB, pod("web-2", node="n7")))
    assert snapshot.all_pods_visible
    assert "only pods of the namespace shop" in snapshot.gaps[0]
    assert "nodes that are not in the files (n7)" in snapshot.gaps[1]


def test_autoscalers_that_a_tool_did_not_save_are_unknown_until_they_are_added(tmp_path):
    one_namespace = {"image/namespaces/shop/autoscaling/horizontalpodautoscalers.yaml": HPA}
    autoscalers = saved(tmp_path / "hpa.json", HPA)
    for number, files in enumerate((bundle(), cluster_info_folder(), must_gather() | one_namespace)):
        folder = written(tmp_path / str(number), files)
        assert read(folder).horizontal_autoscalers is None
        assert len(read(folder, autoscalers).horizontal_autoscalers) == 1


def test_a_cluster_without_autoscalers_says_so_with_kubectls_empty_list(tmp_path):
    empty = saved(tmp_path / "horizontalpodautoscalers.json")
    assert read(written(tmp_path / "dump", bundle()), empty).horizontal_autoscalers == []


def test_foreign_files_are_counted_and_a_damaged_list_of_pods_is_refused(tmp_path):
    folder = written(tmp_path / "dump", bundle())
    assert "files=4" in cli("metrics", "--from", folder).stderr
    (path := folder / "cluster-resources/pods/shop.json").write_text(path.read_text()[:-9])
    result = cli("metrics", "--from", folder)
    assert (result.exit_code, result.stdout) == (1, "")
    assert f"{path}: line 1" in result.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"NAME    CPU(cores)   MEMORY(bytes)\nweb-1   3m   20Mi\n", "kubectl get --raw /apis/metrics.k8s.io"),
        (cluster_info_stream().rpartition("{cut")[0].encode(), "the dump ends within this log"),
        (b"PK\x03\x04", "unpack it"),
    ],
    ids=["top", "cut", "zip"],
)
def test_what_is_no_dump_gets_a_hint(content, cause):
    result = CliRunner().invoke(fitgauge, ["metrics", "--from", "-"], input=content)
    assert result.exit_code == 1
    assert result.stderr.startswith("fitgauge: standard input: ")
    assert cause in result.stderr


def test_usage_saved_too_long_before_the_pods_is_named(tmp_path):
    old = pod_usage(time=NOW - 360, app=("1", "1Gi"))
    path = saved(tmp_path / "a.json", WEB, pod("dns", namespace="kube-system", created=NOW), old)
    [gap] = read(path).gaps
    assert "1 of 1 pods is left out: it is 6 minutes older" in gap
    assert f"--now {stamp(NOW - 360)}" in gap
    assert read(path, now=NOW - 360).gaps == ()


def test_a_hidden_time_costs_no_pod(tmp_path):
    hidden = pod(containers=[container(cpu="500m")], metadata={"creationTimestamp": "***HIDDEN***"})
    folder = written(tmp_path / "dump", bundle(PODS | {"shop": [hidden]}))
    assert {each.name for each in read(folder).pods} == {"web-1", "dns-1"}
