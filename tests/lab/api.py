"""A small blocking client for any kind of Kubernetes object, as plain dictionaries."""

import json
from urllib.parse import urlencode

import urllib3

_GROUP_VERSIONS = (
    "v1",
    "apps/v1",
    "batch/v1",
    "policy/v1",
    "autoscaling/v2",
    "rbac.authorization.k8s.io/v1",
    "coordination.k8s.io/v1",
    "scheduling.k8s.io/v1",
    "networking.k8s.io/v1",
    "node.k8s.io/v1",
    "storage.k8s.io/v1",
    "apiregistration.k8s.io/v1",
    "apiextensions.k8s.io/v1",
    "authentication.k8s.io/v1",
    "authorization.k8s.io/v1",
)


class ApiError(OSError):
    """An OSError, like a refused connection, so that `eventually` tries again. Status 0 is no answer."""

    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


class Api:
    def __init__(self, url, ca_file, token):
        self.url = url
        self._headers = {"Authorization": f"Bearer {token}"}
        self._pool = urllib3.PoolManager(maxsize=32, ca_certs=str(ca_file), retries=False, timeout=120)
        self._kinds = {}

    def request(self, method, path, body=None, content_type="application/json", **query):
        try:
            response = self._pool.request(
                method,
                f"{self.url}{path}?{urlencode(query)}",
                body=None if body is None else json.dumps(body),
                headers=self._headers | {"Content-Type": content_type},
            )
        except urllib3.exceptions.HTTPError as error:
            raise ApiError(0, error) from error
        if response.status >= 400:
            raise ApiError(response.status, f"{method} {path}: {response.data.decode()[:1000]}")
        return response.json() if "json" in response.headers.get("Content-Type", "") else response.data.decode()

    def create(self, manifest, namespace=None):
        namespace = manifest.get("metadata", {}).get("namespace", namespace)
        return self.request("POST", self.path(manifest["kind"], None, namespace, manifest["apiVersion"]), manifest)

    def get(self, kind, name, namespace=None):
        return self.request("GET", self.path(kind, name, namespace))

    def list(self, kind, namespace=None, **query):
        return self.request("GET", self.path(kind, None, namespace), **query)["items"]

    def patch(self, kind, name, patch, namespace=None, subresource=None, strategic=True):
        path = self.path(kind, name, namespace) + (f"/{subresource}" if subresource else "")
        return self.request("PATCH", path, patch, f"application/{'strategic-' * strategic}merge-patch+json")

    def delete(self, kind, name=None, namespace=None, **options):
        """Deletes at once, and without a name every object of the kind. Absent already is fine."""
        options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"} | options
        try:
            self.request("DELETE", self.path(kind, name, namespace), options)
        except ApiError as error:
            if error.status != 404:
                raise

    def watch(self, kind, resource_version):
        """Yields events until the server ends the stream."""
        query = urlencode({"watch": 1, "resourceVersion": resource_version, "allowWatchBookmarks": 1})
        try:
            response = self._pool.request(
                "GET",
                f"{self.url}{self.path(kind)}?{query}",
                headers=self._headers,
                preload_content=False,
                timeout=None,
            )
            if response.status != 200:
                raise ApiError(response.status, response.data)
            yield from map(json.loads, response)
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            raise ApiError(0, error) from error

    def namespaced(self, kind):
        return self._discover(kind)[2]

    def path(self, kind, name=None, namespace=None, group_version=None):
        prefix, plural, namespaced = self._discover(kind, group_version)
        scope = f"/namespaces/{namespace}" if namespaced and namespace else ""
        return f"{prefix}{scope}/{plural}" + (f"/{name}" if name else "")

    def _discover(self, kind, group_version=None):
        for candidate in [group_version] if group_version else _GROUP_VERSIONS:
            if kind in self._kinds:
                break
            prefix = "/api/v1" if candidate == "v1" else f"/apis/{candidate}"
            for resource in self.request("GET", prefix)["resources"]:
                if "/" not in resource["name"]:
                    self._kinds.setdefault(resource["kind"], (prefix, resource["name"], resource["namespaced"]))
        return self._kinds[kind]
