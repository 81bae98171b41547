"""Stands in for an API server that is too large to run: `python -m benchmarks.replay PORT PODS`.

It serves paged lists, quiet watches and usage over plain HTTP. GET /expire ends the pod watch with a 410.
"""

import asyncio
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime

import msgspec
from aiohttp import web

from benchmarks import population

CREATED = "2026-01-01T00:00:00Z"
encode = msgspec.json.encode


def stored(manifest: dict) -> dict:
    manifest["metadata"] |= {"uid": f"{hash(manifest['metadata']['name']) % 2**64:036x}", "resourceVersion": "1"}
    manifest["metadata"]["creationTimestamp"] = CREATED
    return manifest


def pod(number: int, pods: int) -> bytes:
    manifest = stored(population.pod(number, pods))
    containers = manifest["spec"]["containers"]
    fields = {
        f'k:{{"name":"{c["name"]}"}}': {f"f:{key}": {f"f:{e['name']}": {} for e in c["env"][:6]} for key in c}
        for c in containers
    }
    manifest["metadata"]["managedFields"] = [{"manager": "kube-controller-manager", "fieldsV1": fields}]
    kinds = ("PodScheduled", "Initialized", "PodReadyToStartContainers", "ContainersReady", "Ready")
    running = {"ready": True, "restartCount": 0, "state": {"running": {"startedAt": CREATED}}}
    manifest["status"] = {
        "phase": "Running",
        "qosClass": "Burstable",
        "startTime": CREATED,
        "conditions": [{"type": kind, "status": "True", "lastTransitionTime": CREATED} for kind in kinds],
        "containerStatuses": [
            {key: each[key] for key in ("name", "image", "resources")}
            | running
            | {"allocatedResources": each["resources"]["requests"], "containerID": f"containerd://{number:064x}"}
            for each in containers
        ],
    }
    return encode(manifest)


def node(number: int) -> bytes:
    amounts = {"cpu": "16", "memory": "64Gi", "pods": "110"}
    metadata = {"name": f"node-{number}", "labels": population.node_labels(number)}
    return encode(
        stored({"kind": "Node", "metadata": metadata, "status": {"capacity": amounts, "allocatable": amounts}})
    )


def pod_usage(pods: int) -> Iterator[bytes]:
    for index in range(pods):
        number = index // population.REPLICAS
        usage = {name: population.typical_usage(number, name) for name in population.container_names(number)}
        containers = [
            {
                "name": name,
                "usage": {"cpu": f"{int(cores * 1e9) + index}n", "memory": f"{int(memory) // 1024 + index % 999}Ki"},
            }
            for name, (cores, memory) in usage.items()
        ]
        metadata = {
            key: value
            for key, value in population.pod(index, pods)["metadata"].items()
            if key in ("name", "namespace", "labels")
        }
        yield encode({"metadata": metadata, "timestamp": "(now)", "window": "15s", "containers": containers})


def listing(items: list[bytes], kind: str = "List", more: str = "") -> bytes:
    return b'{"kind":"%s","metadata":%s,"items":[%s]}' % (
        kind.encode(),
        encode({"resourceVersion": "1", "continue": more}),
        b",".join(items),
    )


def application(pods: int, deployments: bool) -> web.Application:
    nodes, workloads = range(pods // population.PODS_A_NODE), range(pods // population.REPLICAS)
    collections = {
        "pods": [pod(number, pods) for number in range(pods)],
        "nodes": list(map(node, nodes)),
        "replicasets": [encode({"metadata": stored(population.replica_set(n))["metadata"]}) for n in workloads],
        "poddisruptionbudgets": [encode(stored(population.budget(number))) for number in workloads[::10]],
    }
    if deployments:
        collections["deployments"] = [encode(stored(population.deployment(number))) for number in workloads]
    of_nodes = [
        {"metadata": {"name": f"node-{n}"}, "timestamp": "(now)", "usage": {"cpu": "4", "memory": "12Gi"}}
        for n in nodes
    ]
    usage = {
        "pods": listing(list(pod_usage(pods)), "PodMetricsList"),
        "nodes": listing(list(map(encode, of_nodes)), "NodeMetricsList"),
    }
    expired, lists_served = asyncio.Event(), 0

    async def answer(request: web.Request) -> web.StreamResponse:
        nonlocal lists_served
        name, query = request.path.rpartition("/")[2], request.query
        if name in ("expire", "lists"):
            if name == "expire":
                expired.set()
            return web.Response(text=str(lists_served))
        if "metrics.k8s.io" in request.path:
            now = datetime.fromtimestamp(int(time.time()), UTC).isoformat()
            return web.Response(body=usage[name].replace(b"(now)", now.encode()))
        if "watch" not in query:
            items, first = collections.get(name, []), int(query.get("continue") or 0)
            last = first + int(query.get("limit") or len(items))
            lists_served += name == "pods" and last >= len(items)
            return web.Response(body=listing(items[first:last], more=str(last) if last < len(items) else ""))
        response = web.StreamResponse()
        await response.prepare(request)
        try:
            await asyncio.wait_for(
                (expired if name == "pods" else asyncio.Event()).wait(), int(query["timeoutSeconds"])
            )
        except TimeoutError:
            return response
        expired.clear()
        await response.write(b'{"type":"ERROR","object":{"code":410,"message":"too old"}}\n')
        return response

    app = web.Application()
    app.add_routes([web.get("/{path:.*}", answer)])
    return app


if __name__ == "__main__":
    web.run_app(
        application(int(sys.argv[2]), "--deployments" in sys.argv),
        host="127.0.0.1",
        port=int(sys.argv[1]),
        access_log=None,
    )
