"""History outlives the pod where the cluster can give a volume, and no install or upgrade waits for one in vain."""

import itertools
import json
import shutil
import time

import pytest

from tests.deploy.chart import CHART, released_chart, rule_file, template
from tests.lab.control_plane import fetch
from tests.lab.installed import InstalledPod
from tests.lab.manifests import container, deployment, manifest
from tests.lab.provisioner import DEFAULT, Provisioner, storage_class
from tests.lab.waiting import eventually
from tests.scrape import Scrape

pytestmark = pytest.mark.lab
long = pytest.mark.long
CLAIM = "state-fitgauge-0"
ON, OFF = "--set=persistence.enabled=true", "--set=persistence.enabled=false"
REMEDY = "set persistence.enabled=true"
RBAC = "rbac.authorization.k8s.io"


class Release:
    def __init__(self, sandbox, helm="helm"):
        self.sandbox, self._helm = sandbox, helm
        self.namespace = sandbox.add_namespace("monitoring", {"pod-security.kubernetes.io/enforce": "restricted"})
        sandbox.add_node()
        sandbox.start(Provisioner(sandbox))
        selector = "-lapp.kubernetes.io/instance=fitgauge"
        sandbox.defer(sandbox.lab.kubectl, "delete", "clusterrole,clusterrolebinding", selector)

    def helm(self, verb, *arguments, **options):
        release = (verb, "fitgauge", f"--namespace={self.namespace}")
        return self.sandbox.lab.helm(*release, *arguments, version=self._helm, **options)

    def sync(self, values, chart=CHART):
        """As Argo CD does: `helm template`, which has no cluster, then apply and prune."""
        text = template(values, f"--namespace={self.namespace}", chart=chart)
        prune = (f"--prune-allowlist=apps/v1/{kind}" for kind in ("Deployment", "StatefulSet"))
        apply = ("apply", "--filename=-", "--prune", "-lapp.kubernetes.io/instance=fitgauge", *prune)
        self.sandbox.lab.kubectl(f"--namespace={self.namespace}", *apply, stdin=text)

    def all(self, kind):
        return self.sandbox.api.list(kind, self.namespace)

    def claims_in_use(self):
        """Waits until the rollout is over and every pod runs. Gives the uids of the pods' claims."""

        def rolled_out():
            workloads = self.all("Deployment") + self.all("StatefulSet")
            assert len(workloads) == 1
            [workload], pods = workloads, self.all("Pod")
            status, replicas = workload["status"], workload["spec"]["replicas"]
            assert status["observedGeneration"] == workload["metadata"]["generation"]
            assert status["updatedReplicas"] == status["readyReplicas"] == replicas
            assert [pod["status"]["phase"] for pod in pods] == ["Running"] * replicas
            return pods

        volumes = [volume for pod in eventually(rolled_out, interval=0.1) for volume in pod["spec"]["volumes"]]
        names = [each["persistentVolumeClaim"]["claimName"] for each in volumes if "persistentVolumeClaim" in each]
        return [self.sandbox.get("PersistentVolumeClaim", name, self.namespace)["metadata"]["uid"] for name in names]

    def exporter(self):
        [pod] = self.all("Pod")
        return self.sandbox.start(InstalledPod(self.sandbox, pod))

    def installer(self, rules, namespace=None):
        """The kubeconfig of an account that has the `rules` in `namespace`, or everywhere."""
        account, kind = self.sandbox.account(namespace=namespace), "Role" if namespace else "ClusterRole"
        self.sandbox.api.patch(kind, account.name, {"rules": rules}, namespace)
        kubeconfig = account.kubeconfig()
        may_write = ("auth", "can-i", "create", "secrets", f"--namespace={self.namespace}")
        eventually(lambda: not self.sandbox.lab.kubectl(*may_write, kubeconfig=kubeconfig, check=False).returncode)
        return kubeconfig


@pytest.fixture
def release(sandbox):
    return Release(sandbox)


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return released_chart(tmp_path_factory.mktemp("released"))


def scrape(exporter):
    return Scrape(fetch(f"http://{exporter.address}/metrics").data.decode())


def no_longer_default(sandbox):
    sandbox.patch("StorageClass", "standard", {"metadata": {"annotations": dict.fromkeys(DEFAULT, "false")}})


def test_after_an_upgrade_from_the_released_chart_history_and_the_ledger_outlive_the_pod(sandbox, release, released):
    sandbox.create(storage_class())
    sandbox.create(deployment("web", container(cpu=1, memory="1Gi")))
    quick = "--set=interval=1s,usageSource=kubelet"  # the kubelet's usage is there at once
    release.helm("install", released, quick)
    assert release.claims_in_use() == []

    notes = release.helm("upgrade", CHART)
    assert CLAIM in notes and REMEDY not in notes
    [claim] = release.claims_in_use()
    first = release.exporter()

    def of_web(exporter, metric):
        return scrape(exporter).value(f"workload_{metric}", workload="web") or 0

    eventually(lambda: of_web(first, "history_seconds") > 0)
    sandbox.kubectl("set", "resources", "deployment/web", "--requests=cpu=500m")
    eventually(lambda: of_web(first, "request_change_timestamp_seconds") > 0)
    history, changed_at = (of_web(first, name) for name in ("history_seconds", "request_change_timestamp_seconds"))
    first.stop()
    sandbox.delete("Pod", "fitgauge-0", release.namespace)

    assert release.claims_in_use() == [claim]
    second = release.exporter()
    assert second.root != first.root
    assert of_web(second, "history_seconds") >= history
    assert of_web(second, "request_change_timestamp_seconds") == changed_at
    assert scrape(second).value("source_up", source="state_file") == 1


def test_a_rollback_to_the_released_chart_runs_and_leaves_the_claim(sandbox, release, released):
    sandbox.create(storage_class())
    release.helm("install", released)
    release.helm("upgrade", CHART)
    [claim] = release.claims_in_use()
    release.helm("rollback")
    assert release.claims_in_use() == []
    release.helm("upgrade", CHART)
    assert release.claims_in_use() == [claim]


@pytest.mark.parametrize("helm", ["helm", pytest.param("helm4", marks=long)])
def test_without_a_default_class_the_upgrade_runs_and_the_value_in_its_notes_works(sandbox, released, helm):
    release = Release(sandbox, helm)
    sandbox.create(storage_class(annotations={}))
    release.helm("install", released)
    notes = release.helm("upgrade", CHART)
    assert "no default StorageClass" in notes and REMEDY in notes
    assert release.claims_in_use() == release.all("PersistentVolumeClaim") == []

    sandbox.patch("StorageClass", "standard", {"metadata": {"annotations": DEFAULT}})
    release.helm("upgrade", CHART, ON)
    assert len(release.claims_in_use()) == 1


@pytest.mark.parametrize("helm", ["helm", pytest.param("helm4", marks=long)])
def test_a_claim_stays_in_use_when_its_class_is_no_longer_the_default(sandbox, helm):
    release = Release(sandbox, helm)
    sandbox.create(storage_class())
    release.helm("install", CHART, "--wait")
    [claim] = release.claims_in_use()
    no_longer_default(sandbox)

    release.helm("upgrade", CHART, "--set=logLevel=debug")
    assert release.claims_in_use() == [claim]
    release.helm("upgrade", CHART, "--set=namespaces={default},rbac.readNodes=false")
    assert release.claims_in_use() == [claim]

    refused = release.helm("upgrade", CHART, "--set=replicas=2", check=False)
    assert refused.returncode and "the other might get none: no default StorageClass" in refused.stderr
    assert release.claims_in_use() == [claim]

    release.helm("uninstall")
    release.helm("install", CHART)
    assert release.claims_in_use() == [claim]


@pytest.mark.parametrize(
    ("before", "upgrade", "claims"),
    [
        pytest.param((), ("--reuse-values",), 0, id="reused values hold the old default"),
        pytest.param((ON,), (), 1, id="on", marks=long),
        pytest.param((OFF,), (), 0, id="off", marks=long),
        pytest.param((ON,), ("--reuse-values",), 1, id="on and reused", marks=long),
        pytest.param((ON,), ("--reset-values",), 1, id="on and reset", marks=long),
        pytest.param(("--set=replicas=2",), ("--reset-then-reuse-values",), 2, id="two replicas", marks=long),
    ],
)
def test_released_values_keep_their_meaning(sandbox, release, released, before, upgrade, claims):
    sandbox.create(storage_class())
    release.helm("install", released, *before)
    old = release.claims_in_use()
    notes = release.helm("upgrade", CHART, *upgrade)
    new = release.claims_in_use()
    assert len(set(new)) == claims and set(old) <= set(new)
    assert (REMEDY in notes) == (not claims)


@long
def test_an_upgrade_replaces_a_pod_that_never_ran(sandbox, release):
    """A StatefulSet that starts its pods in order would wait for that pod for ever."""
    sandbox.create(storage_class())
    release.helm("install", CHART, "--set=resources.requests.cpu=100")
    eventually(lambda: release.all("Pod")[0]["status"]["conditions"][0]["reason"] == "Unschedulable")
    release.helm("upgrade", CHART, "--reset-values")
    assert len(release.claims_in_use()) == 1


@long
def test_another_size_needs_a_new_stateful_set_and_keeps_the_claim(sandbox, release):
    sandbox.create(storage_class())
    release.helm("install", CHART)
    [claim] = release.claims_in_use()
    larger = ("upgrade", CHART, "--set=persistence.size=2Gi")
    assert "Forbidden" in release.helm(*larger, check=False).stderr
    sandbox.delete("StatefulSet", "fitgauge", release.namespace)
    release.helm(*larger)
    assert release.claims_in_use() == [claim]


@long
def test_reused_values_get_the_alert(release, released):
    release.helm("install", released)
    rules = ("--reuse-values", "--set=prometheus.rules.enabled=true", "--set=alerts.historyNotKept.for=1h")
    crd = manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "prometheusrules.monitoring.coreos.com")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    crd["spec"] = {
        "group": "monitoring.coreos.com",
        "names": {"kind": "PrometheusRule", "plural": "prometheusrules"},
        "scope": "Namespaced",
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    release.sandbox.defer(
        eventually, lambda: "monitoring.coreos" not in str(release.sandbox.api.request("GET", "/apis"))
    )
    release.sandbox.create(crd)
    eventually(lambda: release.sandbox.api.path("PrometheusRule", group_version="monitoring.coreos.com/v1"))
    release.helm("upgrade", CHART, *rules, "--set=prometheus.monitor.enabled=false")
    [made] = release.all("PrometheusRule")
    [alert] = (each for each in made["spec"]["groups"][0]["rules"] if each.get("alert") == "FitgaugeHistoryNotKept")
    assert (alert["for"], alert["labels"]) == ("1h", {"severity": "warning"})


@pytest.mark.parametrize("has_default", [False, True], ids=["no class", "default class"])
def test_under_argo_cd_nothing_is_claimed_until_the_value_is_set(sandbox, release, released, has_default):
    if has_default:
        sandbox.create(storage_class())
    release.sync({}, released)
    release.sync({})
    assert release.claims_in_use() == release.all("PersistentVolumeClaim") == []
    if has_default:
        release.sync({"persistence": {"enabled": True}})
        assert len(release.claims_in_use()) == 1


@long
def test_the_alert_is_raised_by_a_pod_without_a_volume_and_ended_by_one_with(sandbox, release, tmp_path):
    sandbox.create(storage_class())
    values = {"interval": "1s", "alerts": {"historyNotKept": {"for": "1s"}}}
    release.sync(values)
    assert release.claims_in_use() == []

    (targets := tmp_path / "targets.json").write_text("[]")
    job = {"job_name": "fitgauge", "file_sd_configs": [{"files": [str(targets)], "refresh_interval": "1s"}]}
    prometheus = sandbox.prometheus(rule_files=[rule_file(tmp_path, values)], config={"scrape_configs": [job]})
    firing = 'ALERTS{alertname="FitgaugeHistoryNotKept",alertstate="firing"}'
    forgetful = release.exporter()
    targets.write_text(json.dumps([{"targets": [forgetful.address]}]))
    eventually(lambda: prometheus.value(firing) == 1)

    forgetful.stop()
    release.sync(values | {"persistence": {"enabled": True}})
    assert len(release.claims_in_use()) == 1
    targets.write_text(json.dumps([{"targets": [release.exporter().address]}]))
    eventually(
        lambda: prometheus.value('fitgauge_source_up{source="state_file"}') == 1 and not prometheus.query(firing)
    )


@long
def test_the_plain_manifests_take_a_volume_with_the_line_that_their_comment_gives(sandbox, release, tmp_path):
    sandbox.create(storage_class())
    folder = shutil.copytree(CHART.parents[1] / "manifests", tmp_path / "manifests")
    file = folder / "kustomization.yaml"
    file.write_text(f"{file.read_text()}namespace: {release.namespace}\n")
    sandbox.lab.kubectl("apply", "--kustomize", folder)
    assert release.claims_in_use() == []

    file.write_text(file.read_text().replace("# components:", "components:"))
    sandbox.lab.kubectl("apply", "--kustomize", folder)
    assert len(release.claims_in_use()) == 1
    assert scrape(release.exporter()).value("source_up", source="state_file") == 1


def rules(*groups_and_resources):
    return [{"apiGroups": [group], "resources": each.split(), "verbs": ["*"]} for group, each in groups_and_resources]


# What the released chart needs of whoever installs it.
LEAST = rules(("", "secrets configmaps services serviceaccounts"), ("apps", "deployments"), (RBAC, "*"))


def test_an_installer_with_one_namespace_and_no_access_to_storage_installs_and_upgrades(sandbox, release):
    sandbox.create(storage_class())
    installer = release.installer(LEAST, release.namespace)
    scoped = f"--set=namespaces={{{release.namespace}}},rbac.readNodes=false"
    for verb, values in (("install", scoped), ("upgrade", scoped), ("upgrade", "--set=rbac.create=false")):
        assert REMEDY in release.helm(verb, CHART, values, kubeconfig=installer)
    assert release.claims_in_use() == []


def test_one_who_makes_cluster_roles_but_may_not_read_storage_is_told_the_value_and_nothing_changes(release):
    installer = release.installer(LEAST)
    refused = release.helm("install", CHART, kubeconfig=installer, check=False)
    assert refused.returncode and "set persistence.enabled to true or false" in refused.stderr
    assert release.all("Secret") == []
    release.helm("install", CHART, OFF, kubeconfig=installer)
    assert release.claims_in_use() == []


def quota(resource, hard):
    return manifest("v1", "ResourceQuota", "storage", spec={"hard": {resource: hard}})


def limit_range(**bounds):
    limits = {"type": "PersistentVolumeClaim"} | {key: {"storage": size} for key, size in bounds.items()}
    return manifest("v1", "LimitRange", "claims", spec={"limits": [limits]})


def claim(name, storage_class, size="1Gi"):
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": storage_class}
    return manifest("v1", "PersistentVolumeClaim", name, spec=spec | {"resources": {"requests": {"storage": size}}})


STANDARD = storage_class()
GP2 = storage_class("gp2", provisioner="kubernetes.io/aws-ebs")
BY_HAND = storage_class("local", provisioner="kubernetes.io/no-provisioner")
EBS = manifest("storage.k8s.io/v1", "CSIDriver", "ebs.csi.aws.com", spec={})
OF_STANDARD = "standard.storageclass.storage.k8s.io/"
# The cluster, values, and the reason in the notes; None where there is a volume.
CLUSTERS = {
    "no class": ([], "", "no default StorageClass"),
    "beta": ([storage_class(annotations={"storageclass.beta.kubernetes.io/is-default-class": "true"})], "", None),
    "not default": ([storage_class(annotations=dict.fromkeys(DEFAULT, "false"))], "", "no default StorageClass"),
    "named": ([storage_class("fast", {})], "persistence.storageClass=fast", None),
    "named and absent": ([STANDARD], "persistence.storageClass=fast", "no StorageClass fast"),
    "by hand": ([BY_HAND], "", "local makes no volumes"),
    "no driver": ([GP2], "", "needs the CSI driver ebs.csi.aws.com"),
    "driver": ([GP2, EBS], "", None),
    # 1Gi is 1,073,741,824 bytes.
    "just room": ([STANDARD, quota("requests.storage", "1074M")], "", None),
    "just no room": ([STANDARD, quota("requests.storage", "1073M")], "", "too little requests.storage"),
    "room for one": ([STANDARD, quota("requests.storage", "1.5Gi")], "replicas=2", "too little requests.storage"),
    "room taken": ([STANDARD, claim("db", "", "9.5Gi"), quota("requests.storage", "10Gi")], "", "too little"),
    "no claims": ([STANDARD, quota("persistentvolumeclaims", "0")], "", "too little persistentvolumeclaims"),
    "none of the class": ([STANDARD, quota(f"{OF_STANDARD}requests.storage", "0")], "", "too little standard."),
    "none of another": ([STANDARD, quota("gold.storageclass.storage.k8s.io/requests.storage", "0")], "", None),
    "no stateful sets": ([STANDARD, quota("count/statefulsets.apps", "0")], "", "too little count/statefulsets"),
    "own claim waits": ([STANDARD, claim(CLAIM, "standard"), quota("persistentvolumeclaims", "1")], "", None),
    "own claim is stuck": ([STANDARD, claim(CLAIM, "typo")], "", f"{CLAIM} has no volume"),
    "too small": ([STANDARD, limit_range(min="2Gi")], "", "LimitRange claims"),
    "too large": ([STANDARD, limit_range(max="500Mi")], "", "LimitRange claims"),
    "in range": ([STANDARD, limit_range(min="1Gi", max="1Gi")], "", None),
    "no group": ([STANDARD], "podSecurityContext.fsGroup=null", "fsGroup"),
    "openshift": ([STANDARD], "podSecurityContext.fsGroup=null,openshift=true", None),
}


def dry_run(sandbox, *flags):
    command = "install", "fitgauge", CHART, f"--namespace={sandbox.namespace}", "--dry-run=server", "--output=json"
    result = json.loads(sandbox.lab.helm(*command, "--disable-openapi-validation", *flags))
    return "kind: StatefulSet" in result["manifest"].splitlines(), result["info"]["notes"]


@pytest.mark.parametrize(("objects", "values", "reason"), CLUSTERS.values(), ids=CLUSTERS)
def test_a_volume_is_claimed_only_where_it_will_come(sandbox, objects, values, reason):
    for each in objects:
        sandbox.create(each)
    eventually(lambda: all(each["status"].get("used") for each in sandbox.api.list("ResourceQuota", sandbox.namespace)))
    claimed, notes = dry_run(sandbox, f"--set={values}")
    assert claimed == (reason is None)
    assert (reason in notes and REMEDY in notes) if reason else (CLAIM in notes and REMEDY not in notes)


@long
@pytest.mark.parametrize("classes", [(BY_HAND, STANDARD), (STANDARD, BY_HAND)], ids=["standard last", "local last"])
def test_of_two_defaults_the_one_counts_that_the_api_server_takes(sandbox, classes):
    for each in classes:
        time.sleep(1 - time.time() % 1)  # creation times are in whole seconds
        sandbox.create(each)
    newest = classes[-1]["metadata"]["name"]
    probes = (sandbox.create(claim(f"probe-{number}", None)) for number in itertools.count())
    eventually(lambda: next(probes)["spec"].get("storageClassName") == newest)
    assert dry_run(sandbox)[0] == (newest == "standard")


def test_values_that_bring_their_own_state_folder_are_left_alone(sandbox):
    sandbox.create(STANDARD)
    claimed, notes = dry_run(sandbox, "--set=extraArgs={--state-dir=/data}")
    assert not claimed and "volume" not in notes
