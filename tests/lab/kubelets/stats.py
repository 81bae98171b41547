"""The three usage endpoints of a kubelet, in the shapes that Kubernetes 1.34 gives them."""

import json

from tests.lab.kubelets.pods import rfc3339


def resource_metrics(node, pods, now):
    rows = [
        ("node_cpu_usage_seconds_total", {}, node.cpu_seconds),
        ("node_memory_working_set_bytes", {}, _node_memory(node, pods)),
    ]
    for pod, containers in pods:
        of_pod = {"namespace": pod.namespace, "pod": pod.name}
        rows.append(("pod_cpu_usage_seconds_total", of_pod, sum(each.cpu_seconds for each in containers)))
        rows.append(("pod_memory_working_set_bytes", of_pod, sum(each.usage.memory for each in containers)))
        for container in containers:
            labels = {"container": container.name} | of_pod
            rows.append(("container_cpu_usage_seconds_total", labels, container.cpu_seconds))
            rows.append(("container_memory_working_set_bytes", labels, container.usage.memory))
            rows.append(("container_start_time_seconds", labels, container.started))
    return _exposition(rows, now) + "# TYPE resource_scrape_error gauge\nresource_scrape_error 0\n"


def cadvisor_metrics(node, pods, now):
    """With the rows for the machine, the pod and its sandbox, which a reader must not count as containers."""
    blank = dict.fromkeys(("container", "id", "image", "name", "namespace", "pod"), "")
    memory = _node_memory(node, pods)
    rows = _cgroup_rows(blank | {"id": "/"}, node.cpu_seconds, memory, memory, node.started)
    for pod, containers in pods:
        of_pod = blank | {"id": f"/kubepods/burstable/pod{pod.uid}", "namespace": pod.namespace, "pod": pod.name}
        memory = sum(each.usage.memory for each in containers)
        rows += _cgroup_rows(of_pod, sum(each.cpu_seconds for each in containers), memory, memory, pod.started)
        sandbox = of_pod | {"id": f"{of_pod['id']}/sandbox", "image": "pause:3.10", "name": "sandbox"}
        rows += _cgroup_rows(sandbox, 0.01, 2**18, 2**16, pod.started)
        for each in containers:
            name = pod.container_id(each)
            labels = of_pod | {"container": each.name, "id": f"{of_pod['id']}/{name}", "name": name}
            labels["image"] = each.spec["image"]
            rows += _cgroup_rows(labels, each.cpu_seconds, each.usage.memory, _rss(each), each.started)
            rows.append(("container_oom_events_total", labels, 0))  # one that is killed whole takes its series along
            rows.append(("container_pressure_cpu_waiting_seconds_total", labels, each.waited_seconds))
            if "cpu" in each.resources.get("limits", {}):
                rows.append(("container_cpu_cfs_periods_total", labels, int(each.periods)))
                rows.append(("container_cpu_cfs_throttled_periods_total", labels, int(each.throttled_periods)))
    return _exposition(rows, now)


def summary(node, pods, now):
    def stats(cores, cpu_seconds, working_set, rss):
        cpu = {"usageNanoCores": round(cores * 1e9), "usageCoreNanoSeconds": round(cpu_seconds * 1e9)}
        memory = {"usageBytes": working_set, "workingSetBytes": working_set, "rssBytes": rss}
        return {"cpu": {"time": rfc3339(now)} | cpu, "memory": {"time": rfc3339(now)} | memory}

    def of_container(each):
        # Times here are whole seconds, so give the counter as it stood at that second.
        cpu_seconds = max(each.cpu_seconds - each.usage.cpu * (now % 1), 0)
        identity = {"name": each.name, "startTime": rfc3339(each.started)}
        found = stats(each.usage.cpu, cpu_seconds, each.usage.memory, _rss(each))
        found["cpu"]["psi"], found["memory"]["psi"] = _psi(each.waited_seconds, each.usage.waiting), _psi(0, 0)
        return identity | found

    cores = node.system.cpu + sum(each.usage.cpu for _, containers in pods for each in containers)
    memory = _node_memory(node, pods)
    of_node = stats(cores, max(node.cpu_seconds - cores * (now % 1), 0), memory, memory)
    of_pods = [
        {
            "podRef": {"name": pod.name, "namespace": pod.namespace, "uid": pod.uid},
            "startTime": rfc3339(pod.started),
            "containers": [of_container(each) for each in containers],
        }
        for pod, containers in pods
    ]
    return json.dumps({"node": {"nodeName": node.name, "startTime": rfc3339(node.started)} | of_node, "pods": of_pods})


def _psi(seconds, share):
    """The total is in microseconds, and the averages are percentages."""
    stall = {"total": round(seconds * 1e6)} | dict.fromkeys(("avg10", "avg60", "avg300"), share * 100)
    return {"some": stall, "full": stall}


def _rss(container):
    return container.usage.memory - container.usage.page_cache


def _node_memory(node, pods):
    return node.system.memory + sum(each.usage.memory for _, containers in pods for each in containers)


def _cgroup_rows(labels, cpu_seconds, working_set, rss, started):
    return [
        ("container_cpu_usage_seconds_total", labels | {"cpu": "total"}, cpu_seconds),
        ("container_memory_working_set_bytes", labels, working_set),
        ("container_memory_rss", labels, rss),
        ("container_start_time_seconds", labels, int(started)),
    ]


def _exposition(rows, now):
    families = {}
    for name, labels, value in rows:
        text = ",".join(f'{key}="{labels[key]}"' for key in sorted(labels))
        timestamp = "" if name == "container_start_time_seconds" and "id" in labels else f" {round(now * 1000)}"
        families.setdefault(name, []).append(f"{name}{text and '{' + text + '}'} {value}{timestamp}\n")
    return "".join(
        f"# TYPE {name} {'counter' if name.endswith('_total') else 'gauge'}\n" + "".join(lines)
        for name, lines in sorted(families.items())
    )
