"""The clusters that Argo CD knows, as far as the Secrets in a checkout tell."""

import base64
from collections.abc import Iterable, Mapping
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployers.argocd.templating import as_go_prints
from fitgauge.gitops.entries import IN_CLUSTER
from fitgauge.manifests.objects import Object, identity_of, list_at, mapping_at, text_at
from fitgauge.yamltext import at, walk

SECRET_TYPE = "argocd.argoproj.io/secret-type"
_ENCRYPTED = "ENC["
_LOCAL = {"name": IN_CLUSTER, "server": "https://kubernetes.default.svc", "project": ""}


def clusters_in(secrets: Iterable[Object]) -> list[dict[str, Any]]:
    """Each has a name, server, project and metadata. A Secret's `config`, with the credentials, is never read."""
    clusters = []
    for secret in secrets:
        kind = str(at(secret, ("metadata", "labels", SECRET_TYPE)))
        if kind != "cluster" and not kind.startswith(_ENCRYPTED):
            continue
        metadata = {part: _texts(mapping_at(secret, "metadata", part)) for part in ("annotations", "labels")}
        metadata["annotations"].pop("kubectl.kubernetes.io/last-applied-configuration", None)  # a copy of it all
        cluster: dict[str, Any] = {key: _field(secret, key) for key in _LOCAL}
        cluster["metadata"] = {part: texts for part, texts in metadata.items() if texts}
        if any(isinstance(each, str) and each.startswith(_ENCRYPTED) for _, each in walk(cluster)):
            raise CannotEditError("its clusters generator needs a cluster Secret that is encrypted with SOPS")
        clusters.append(cluster)
    if not clusters:
        raise CannotEditError("its clusters generator needs Argo CD's cluster Secrets, and this repository has none")
    return clusters


def selected_clusters(clusters: list[dict[str, Any]], selector: dict[str, Any]) -> list[dict[str, Any]]:
    """Argo CD's own cluster needs no Secret, but without one no selector finds it."""
    by_name: dict[str, dict[str, Any]] = {}
    for each in clusters:
        if selects(selector, each["metadata"]["labels"]) and by_name.setdefault(each["name"], each) != each:
            raise CannotEditError("its clusters generator finds two different Secrets for one cluster's name")
    found = [by_name[name] for name in sorted(by_name)]
    has_selector = selector.get("matchLabels") or selector.get("matchExpressions")
    return found if has_selector or any(each["server"] == _LOCAL["server"] for each in found) else [*found, _LOCAL]


def selects(selector: dict[str, Any], labels: Mapping[str, str]) -> bool:
    results = [labels.get(key) == value for key, value in _texts(mapping_at(selector, "matchLabels")).items()]
    for each in list_at(selector, "matchExpressions"):
        label = labels.get(text_at(each, "key"))
        is_in = label in [as_go_prints(value) for value in list_at(each, "values")]
        outcomes = {"In": is_in, "NotIn": not is_in, "Exists": label is not None, "DoesNotExist": label is None}
        if (operator := text_at(each, "operator")) not in outcomes:
            raise CannotEditError("a selector's operator must be In, NotIn, Exists or DoesNotExist")
        results.append(outcomes[operator])
    return all(results)


def _texts(mapping: dict[str, Any]) -> dict[str, str]:
    return {key: "" if value is None else as_go_prints(value) for key, value in mapping.items()}


def _field(secret: Object, key: str) -> str:
    if at(secret, ("stringData", key)) is not None:
        return text_at(secret, "stringData", key)
    text = "".join(text_at(secret, "data", key).split())
    try:
        return text if text.startswith(_ENCRYPTED) else base64.b64decode(text, validate=True).decode()
    except ValueError:
        raise CannotEditError(f"data.{key} of the cluster Secret {identity_of(secret).name} is not base64") from None
