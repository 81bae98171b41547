"""A small API server, kubelet and Prometheus in one, on loopback and in the test's own event loop.

It serves every kind in KINDS with paged lists and watches, and follows "Kubernetes API Concepts" on resource versions.
"""

import asyncio
import json
from collections import defaultdict
from typing import NamedTuple

from aiohttp import web

from fitgauge.sources.cluster.kinds import KINDS

TOKEN = "the-token"
POD_METRICS, NODE_METRICS = (f"/apis/metrics.k8s.io/v1beta1/{plural}" for plural in ("pods", "nodes"))
HANG, GARBAGE = "hang", "garbage"
_KINDS = {(kind.api_version, kind.plural): kind.kind for kind in KINDS}


class Call(NamedTuple):
    verb: str  # list or watch; get for any other page
    resource: str  # a plural, or the path of any other page
    namespace: str | None
    query: dict
    headers: dict


class Fault(NamedTuple):
    answer: int | str  # a status, HANG or GARBAGE
    applies: object
    headers: dict


def _status(code, message="refused by the test"):
    return {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": message}


def _collection(path):
    """The API version, namespace and plural that a path names."""
    root, *parts = path.strip("/").split("/")
    length = 1 if root == "api" else 2
    scope = parts[length:]
    return "/".join(parts[:length]), scope[1] if len(scope) == 3 else None, scope[-1] if scope else ""


def _selected(manifest, kind, call):
    field, _, value = call.query.get("fieldSelector", "").partition("=")
    in_namespace = call.namespace in (None, manifest["metadata"].get("namespace"))
    return manifest["kind"] == kind and in_namespace and (not field or manifest.get(field) == value)


class Server:
    def __init__(self):
        self.version = 100
        self.page_size = 500
        self.calls = []
        self.pages = {POD_METRICS: {"metadata": {}, "items": []}, NODE_METRICS: {"metadata": {}, "items": []}}
        """By path: text, JSON, or a function from the query to JSON."""
        self._objects, self._changes, self._faults = {}, [], []
        self._oldest_version = 0
        self._watchers = defaultdict(list)

    def put(self, *manifests):
        for manifest in manifests:
            key = manifest["kind"], manifest["metadata"].get("namespace"), manifest["metadata"]["name"]
            self._objects[key] = self._changed("MODIFIED" if key in self._objects else "ADDED", manifest)

    def delete(self, kind, name, namespace="shop"):
        self._changed("DELETED", self._objects.pop((kind, namespace, name)))

    def compact(self):
        """A watch from any version so far is answered with 410."""
        self._oldest_version = self.version = self.version + 1

    def send(self, plural, event_type, content):
        for queue in self._watchers[plural]:
            queue.put_nowait({"type": event_type, "object": content})

    def end_watches(self, plural=None):
        for name in [plural] if plural else list(self._watchers):
            for queue in self._watchers.pop(name, []):
                queue.put_nowait(None)

    def watching(self, plural):
        return len(self._watchers[plural])

    def fail(self, answer, resource=None, verb=None, when=lambda call: True, times=None, headers=None):
        """Until `recover`, or for so many `times`. Watches that are open go on."""
        left = iter(range(times or 10**9))

        def applies(call):
            matches = resource in (None, call.resource) and verb in (None, call.verb) and when(call)
            return matches and next(left, None) is not None

        self._faults.append(Fault(answer, applies, headers or {}))

    def recover(self):
        self._faults.clear()

    def asked(self, verb, resource):
        return [call for call in self.calls if (call.verb, call.resource) == (verb, resource)]

    async def answer(self, request):
        api_version, namespace, plural = _collection(request.path)
        query, kind = dict(request.query), _KINDS.get((api_version, plural))
        if kind:
            call = Call("watch" if "watch" in query else "list", plural, namespace, query, request.headers)
        else:
            call = Call("get", request.path, None, query, request.headers)
        self.calls.append(call)
        if request.secure and request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return web.json_response(_status(401), status=401)
        if fault := next((each for each in self._faults if each.applies(call)), None):
            if fault.answer == HANG:
                await asyncio.Event().wait()
            if fault.answer == GARBAGE:
                return web.Response(text="<html>Please sign in</html>\n")
            return web.json_response(_status(fault.answer), status=fault.answer, headers=fault.headers)
        if call.verb == "watch":
            return await self._watch(request, kind, call)
        return self._list(kind, call) if kind else self._page(call)

    def _changed(self, event_type, manifest):
        self.version += 1
        stored = manifest | {"metadata": manifest["metadata"] | {"resourceVersion": str(self.version)}}
        self._changes.append((self.version, {"type": event_type, "object": stored}))
        for plural in {kind.plural for kind in KINDS if kind.kind == manifest["kind"]}:
            self.send(plural, event_type, stored)
        return stored

    def _page(self, call):
        page = self.pages.get(call.resource)
        if page is None:
            return web.json_response(_status(404), status=404)
        if isinstance(page, str):
            return web.Response(text=page)
        return web.json_response(page(call.query) if callable(page) else page)

    def _list(self, kind, call):
        items = [each for each in self._objects.values() if _selected(each, kind, call)]
        first = int(call.query.get("continue", 0))
        last = first + min(int(call.query["limit"]), self.page_size)
        metadata = {"resourceVersion": str(self.version), "continue": str(last) if last < len(items) else ""}
        return web.json_response({"kind": f"{kind}List", "metadata": metadata, "items": items[first:last]})

    async def _watch(self, request, kind, call):
        queue, since = asyncio.Queue(), int(call.query["resourceVersion"])
        if since < self._oldest_version:  # the status is 200, and the refusal is an event
            queue.put_nowait({"type": "ERROR", "object": _status(410, "too old resource version")})
        for version, event in self._changes:
            if version > since:
                queue.put_nowait(event)
        watchers = self._watchers[call.resource]
        watchers.append(queue)
        response = web.StreamResponse()
        try:
            await response.prepare(request)
            while event := await queue.get():
                if event["type"] in ("ERROR", "BOOKMARK") or _selected(event["object"], kind, call):
                    await response.write(json.dumps(event).encode() + b"\n")
                if event["type"] == "ERROR":
                    break
        finally:
            watchers.remove(queue)
        return response
