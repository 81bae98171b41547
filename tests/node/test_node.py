"""A user's first hour. The tests share one cluster, and their order lets the long waits overlap."""

import json
import re
import time
from statistics import mean

import pytest
import yaml

from tests.builders import MI
from tests.deploy.chart import CHART
from tests.lab.control_plane import fetch
from tests.lab.exporter import fitgauge
from tests.lab.manifests import container, manifest
from tests.lab.processes import Process, free_port
from tests.lab.programs import program
from tests.lab.waiting import eventually
from tests.node.cgroups import Cgroup
from tests.node.cluster import HOME, NO_WAIT_FOR_HISTORY, POD
from tests.node.machine import NODE
from tests.node.workloads import SPINNING, holding, running, workload

pytestmark = [pytest.mark.node, pytest.mark.timeout(1800, func_only=True)]
SOON, A_SLOT = 240, 480  # seconds; commands read history in slots of five minutes
GROWS_AFTER = 45


def within(seconds, check):
    return eventually(check, seconds, interval=3)


def reasons(source, metric, name):
    return set(source.scrape().by("reason", f"workload_{metric}", workload=name))


@pytest.fixture(scope="module")
def sources(cluster):
    """The chart's pod has the default source. The others run on the host, with a role that may only read."""
    flags = {"kubelet": (), "prometheus": (f"--prometheus.url={cluster.store.url}",)}
    return {"metrics-api": cluster} | {
        name: cluster.exporter(f"--usage-source={name}", *more, interval="15s", config=NO_WAIT_FOR_HISTORY)
        for name, more in flags.items()
    }


def test_the_image_runs_as_no_root_on_a_root_that_it_cannot_write(cluster):
    process = f"/proc/{cluster.machine.shell('busybox pidof fitgauge').strip()}"
    status = dict(line.split(":\t", 1) for line in cluster.machine.shell(f"cat {process}/status").splitlines())
    assert {*status["Uid"].split(), *status["Gid"].split()} == {"65532"}
    assert (int(status["CapBnd"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    # Anyone may write there, so only the mount can refuse.
    touched = cluster.lab.kubectl("exec", f"--namespace={HOME}", POD, "--", "touch", "/var/tmp/x", check=False)
    assert "Read-only file system" in touched.stderr


def test_the_chart_finds_all_that_it_reads_and_its_report_opens_through_a_port_forward(cluster, tmp_path):
    within(SOON, lambda: cluster.scrape().value("backfill_progress_ratio") == 1)
    within(SOON, lambda: set(cluster.scrape().by("source", "source_up").values()) == {1})
    assert "History is from service:monitoring/prometheus" in cluster.log()

    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [program("kubectl"), f"--kubeconfig={cluster.lab.kubeconfig}", f"--cache-dir={tmp_path}"]
    command += ["-n", HOME, "port-forward", "service/fitgauge", f"{port}:10093"]
    with Process(command, tmp_path / "port-forward.log", lambda: fetch(f"{url}/readyz").status == 200):
        assert f"{cluster.namespace}/meshed/proxy" in fitgauge("report", "--exporter", url)
        assert fetch(f"{url}/report").data.lower().startswith(b"<!doctype html>")
        assert fetch(f"{url}/report?format=xlsx").data.startswith(b"PK")  # it is built in /tmp


def test_each_usage_source_agrees_with_the_cgroup_files(cluster, sources):
    cluster.wait_running(6)
    subjects = [("throttled", "app"), ("nearly-full", "app"), ("meshed", "app"), ("meshed", "proxy")]
    cgroups = {each: Cgroup.of(cluster, *each) for each in subjects} | {NODE: Cgroup(cluster.machine)}
    for source in sources.values():
        within(SOON, lambda s=source: len(s.scrape().select("workload_cpu_usage_cores")) == 8)
    time.sleep(60)  # for the starts to leave every source's window

    def used(scrape, subject, amount):
        if subject == NODE:
            return scrape.value(f"node_{amount}", node=NODE)
        return scrape.value(f"workload_{amount}", workload=subject[0], container=subject[1])

    before = {subject: (time.monotonic(), each.cpu_seconds()) for subject, each in cgroups.items()}
    scrapes = {name: [] for name in sources}
    for _ in range(8):
        time.sleep(15)
        for name, source in sources.items():
            scrapes[name].append(source.scrape())
    for subject, cgroup in cgroups.items():
        cores = (cgroup.cpu_seconds() - before[subject][1]) / (time.monotonic() - before[subject][0])
        memory = cgroup.working_set()
        # The node's load moves, and a source's window lags ours by up to a minute.
        # The kernel charges memory in batches of 256Ki for each CPU, so a busy container's moves by 1%.
        cpu_within, memory_within = (0.3, 0.05) if subject == NODE else (0.15, 0.02)
        for name, own in scrapes.items():
            told = (
                mean(used(each, subject, "cpu_usage_cores") for each in own),
                used(own[-1], subject, "memory_usage_bytes"),
            )
            print(f"{subject} by {name}: {told[0]:.4f} of {cores:.4f} cores, {told[1] / memory:.4f} of the memory")
            assert told[0] == pytest.approx(cores, rel=cpu_within, abs=0.002), (name, subject)
            assert told[1] == pytest.approx(memory, rel=memory_within), (name, subject)


def test_a_throttled_container_is_named(cluster, sources):
    counts = Cgroup.of(cluster, "throttled").counts("cpu.stat")
    assert counts["nr_throttled"] / counts["nr_periods"] > 0.25
    for name in ("kubelet", "prometheus"):
        within(SOON, lambda s=sources[name]: reasons(s, "finding", "throttled") == {"CpuThrottled"})
        assert set(sources[name].scrape().by("workload", "workload_cpu_throttled_ratio")) == {"throttled"}


def test_a_native_sidecar_is_one_and_counts_as_the_scheduler_does(cluster):
    metrics = cluster.scrape()
    roles = {e.labels["container"]: e.labels["role"] for e in metrics.select("workload_replicas", workload="meshed")}
    assert roles == {"setup": "init", "proxy": "sidecar", "app": "app"}
    assert metrics.value("workload_cpu_scheduled_cores", workload="meshed") == 0.3 + 0.1
    overhead = metrics.by("basis", "sidecar_overhead_ratio", workload="meshed", resource="memory")
    assert overhead == pytest.approx({"requests": 32 / (32 + 96), "usage": 16 / (16 + 48)}, abs=0.01)


@pytest.fixture(scope="module")
def trouble(cluster, sources):
    """Starts what takes minutes to count. The two share one CPU, at weights of 1 to 32."""
    for name, cpu in {"starved": "10m", "neighbour": "800m"}.items():
        cluster.create(workload(name, running(f"taskset 2 sh -c '{SPINNING}'", cpu=cpu, memory="32Mi")))
    cluster.wait_running(1, "starved")


def test_a_resize_in_place_is_a_change_and_no_restart(cluster, trouble):
    resize(cluster, container(cpu="100m", memory="64Mi", memory_limit="128Mi"))
    assert int(Cgroup.of(cluster, "resized").read("memory.max")) == 128 * MI
    metrics = cluster.scrape()
    amounts = ("cpu_request_cores", "memory_request_bytes", "memory_limit_bytes")
    assert [metrics.value(f"workload_{each}", workload="resized") for each in amounts] == [0.1, 64 * MI, 128 * MI]
    assert cluster.restarts("resized") == 0
    assert cluster.changes("resized") == {"cpu 200m to 100m", "memory 100Mi to 64Mi"}


def resize(cluster, to):
    before = cluster.changes("resized")
    cluster.resize(*cluster.wait_running(1, "resized"), to)
    within(SOON, lambda: cluster.changes("resized") > before)


def test_a_container_that_loses_only_a_child_is_named(cluster, trouble):
    cgroup = Cgroup.of(cluster, "parent")
    assert cgroup.read("memory.oom.group") == "1"
    cgroup.write("memory.oom.group", 0)  # as under the kubelet's singleProcessOOMKill
    child = cluster.kubectl(
        "exec", "deploy/parent", "--", "sh", "-c", "exec dd if=/dev/zero bs=99M count=1", check=False
    )
    assert (child.returncode, cgroup.counts("memory.events")["oom_kill"]) == (137, 1)

    within(A_SLOT, lambda: cluster.advice("parent")["cautions"] == "ChildKilled")
    assert cluster.advice("parent")["memory_recommended_bytes"] == 60 * MI  # its request, at a use of 20Mi
    assert (cluster.restarts("parent"), reasons(cluster, "finding", "parent")) == (0, set())

    cgroup.write("cgroup.kill", 1)  # containerd remembers the child, and gives that as the cause of any later ending
    within(SOON, lambda: reasons(cluster, "finding", "parent") == {"OomKilled"})


def test_a_limit_that_kills_is_raised_in_git_and_the_kills_stop(cluster, tmp_path):
    script = f"{holding(20)} & sleep {GROWS_AFTER}; {holding(50)} & sleep inf"
    growing = workload("growing", running(script, cpu="10m", memory="64Mi", memory_limit="64Mi"))
    growing["metadata"]["namespace"] = cluster.namespace
    (repository := tmp_path / "repository").mkdir()
    (file := repository / "growing.yaml").write_text(yaml.safe_dump(growing))
    cluster.kubectl("apply", "--filename", file)
    within(A_SLOT, lambda: reasons(cluster, "finding", "growing") == {"OomKilled"})
    within(SOON, lambda: cluster.alerts.delivered("FitgaugeOomKilled", workload="growing"))

    cluster.command("snapshot", "--output", before := tmp_path / "before.json")
    within(A_SLOT, lambda: cluster.advice("growing")["memory_recommended_bytes"] is not None)
    print(cluster.command("edit", repository, "--write"))
    [edited] = yaml.safe_load(file.read_text())["spec"]["template"]["spec"]["containers"]
    assert int(edited["resources"]["limits"]["memory"].removesuffix("Mi")) >= 64 * 1.2

    def compared():
        return cluster.command("compare", before, "--expect", repository, "--strict", check=False)

    assert compared().returncode == 3
    cluster.kubectl("apply", "--filename", file)
    cluster.kubectl("rollout", "status", "deployment/growing")
    within(SOON, lambda: compared().returncode == 0)

    cgroup = Cgroup.of(cluster, "growing")
    within(SOON, lambda: cgroup.working_set() > 70 * MI)
    time.sleep(2 * GROWS_AFTER)
    assert (cluster.restarts("growing"), cgroup.counts("memory.events")["oom_kill"]) == (0, 0)
    assert cluster.advice("growing")["memory_limit_recommended_bytes"] == int(cgroup.read("memory.max"))


def test_a_container_that_waits_for_cpu_is_named(cluster, sources, trouble):
    """That takes 6 minutes of waiting within one hour of the clock."""
    within(1200, lambda: "WaitsForCpu" in reasons(sources["kubelet"], "advice_caution", "starved"))
    # Prometheus is asked only for hours that have ended, so this command's clock is an hour ahead.
    ahead = {"LD_PRELOAD": program("libfaketime"), "FAKETIME": "+65m", "FAKETIME_DONT_FAKE_MONOTONIC": 1}
    within(SOON, lambda: "WaitsForCpu" in str(cluster.advice("starved", "--no-cache", env=ahead)["cautions"]))
    assert cluster.advice("nearly-full", "--no-cache", env=ahead)["evidence"] is None
    for name in ("starved", "neighbour"):
        cluster.delete("Deployment", name)


def test_the_alert_for_oom_risk_reaches_alertmanager(cluster):
    alerts = within(A_SLOT, lambda: cluster.alerts.delivered("FitgaugeOomRisk"))
    assert {each["labels"]["workload"] for each in alerts} == {"nearly-full"}
    assert f"pod {cluster.wait_running(1, 'nearly-full')[0]} on {NODE}" in alerts[0]["annotations"]["description"]


def test_a_pod_that_is_evicted_is_named_with_what_it_used(cluster, sources):
    summary = json.loads(cluster.lab.kubectl("get", "--raw", f"/api/v1/nodes/{NODE}/proxy/stats/summary"))
    # Until 200Mi under the kubelet's threshold, so that this pod's 400Mi are enough to free.
    ballast = summary["node"]["memory"]["availableBytes"] - (1024 - 200) * MI
    cluster.machine.shell(f"mount -t tmpfs -o size=2g ballast /mnt; fallocate -l {ballast} /mnt/ballast")
    try:
        within(SOON, lambda: any(each["status"].get("reason") == "Evicted" for each in cluster.pods("evicted")))
    finally:
        cluster.machine.shell("umount /mnt")

    within(SOON, lambda: "Evicted" in reasons(cluster, "finding", "evicted"))
    within(SOON, lambda: cluster.wait_running(1, "evicted"))
    assert re.match(r"evicted using 40[0-2]Mi", cluster.advice("evicted")["evidence"])
    assert set(cluster.scrape().by("workload", "workload_finding", reason="Evicted")) == {"evicted"}


def test_a_sidecar_that_is_stopped_with_its_job_was_not_killed(cluster, sources):
    proxy = running("sleep inf", "proxy", cpu="10m", memory="64Mi", restartPolicy="Always")
    template = workload("job", running("sleep 60; false", cpu="10m"), initContainers=[proxy], restartPolicy="Never")
    spec = {"backoffLimit": 0, "template": template["spec"]["template"]}
    cron = manifest("batch/v1", "CronJob", "job", spec={"schedule": "0 0 30 2 *", "jobTemplate": {"spec": spec}})
    cluster.create(cron)
    cluster.kubectl("create", "job", "run", "--from=cronjob/job")
    within(SOON, lambda: cluster.pods("job")[0]["status"]["phase"] == "Failed")
    assert cluster.pods("job")[0]["status"]["initContainerStatuses"][0]["state"]["terminated"]["exitCode"] == 137
    row = cluster.advice("job", container="proxy")
    assert (row["role"], row["evidence"]) == ("sidecar", None)


def test_a_restart_of_its_pod_loses_nothing(cluster):
    def kept():
        metrics = cluster.scrape()
        peaks = metrics.by("workload", "workload_memory_peak_bytes", namespace=cluster.namespace)
        return peaks, cluster.changes("resized"), metrics.value("workload_history_seconds", workload="nearly-full")

    within(A_SLOT, lambda: cluster.alerts.delivered("FitgaugeOomRisk"))
    cluster.delete("Service", "prometheus", "monitoring")  # or that would give it all back
    resize(cluster, container(cpu="50m", memory="64Mi", memory_limit="128Mi"))  # too late for a periodic save
    peaks, changes, seconds = kept()
    cluster.lab.kubectl("delete", "pod", f"--namespace={HOME}", POD)
    cluster.wait_ready()

    assert "History is from" not in cluster.log()
    after = kept()
    assert (after[0], after[1]) == (pytest.approx(peaks, rel=0.01), changes)
    assert after[2] >= seconds > 300
    assert "OomKilled" in reasons(cluster, "advice_caution", "growing")  # the pod that was killed is long gone
    time.sleep(60)
    assert not cluster.alerts.delivered("FitgaugeOomRisk", status="resolved")


def test_the_charts_role_and_the_clusters_ca_suit_a_real_kubelet(cluster):
    cluster.lab.helm("upgrade", "fitgauge", CHART, f"--namespace={HOME}", "--set=usageSource=kubelet")
    anonymous = Cgroup.of(cluster, "nearly-full").counts("memory.stat")["anon"]
    within(A_SLOT, lambda: cluster.scrape().value("workload_memory_rss_max_bytes", workload="nearly-full") == anonymous)
    within(SOON, lambda: "CpuThrottled" in reasons(cluster, "finding", "throttled"))
