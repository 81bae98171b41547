"""Node thresholds from the descheduler's own policy file."""

from pathlib import Path
from typing import Any

import msgspec

from fitgauge.cli.config import config_documents, settings_from, with_booleans
from fitgauge.errors import ConfigError
from fitgauge.model.settings import Settings
from fitgauge.model.settings.classification import ClassificationSettings

_PLUGIN = "LowNodeUtilization"


def with_policy(settings: Settings, policy: Path, config: Path | None) -> Settings:
    own = settings.classification
    if own.preset or own.thresholds or own.target_thresholds or own.use_deviation_thresholds:
        raise ConfigError(f"{config}: classification sets thresholds, and so does --descheduler-policy; keep one")
    classification = msgspec.structs.replace(_read_policy(policy), smooth_usage=own.smooth_usage)
    return msgspec.structs.replace(settings, classification=classification)


class _Plugin(msgspec.Struct):
    name: str = ""
    args: dict[str, Any] = {}


class _Profile(msgspec.Struct, rename="camel"):
    plugin_config: list[_Plugin] = []
    plugins: dict[str, dict[str, list[str]]] = {}


class _Strategy(msgspec.Struct):
    enabled: bool = False
    params: dict[str, Any] = {}


class _Policy(msgspec.Struct, rename="camel"):
    kind: str = ""
    node_selector: str = ""
    profiles: list[_Profile] = []
    strategies: dict[str, _Strategy] = {}  # v1alpha1
    data: dict[str, str] = {}  # the ConfigMap that holds a policy

    def arguments(self) -> list[dict[str, Any]]:
        configured = [
            (plugin.args, _PLUGIN in profile.plugins.get("balance", {}).get("enabled", ()))
            for profile in self.profiles
            for plugin in profile.plugin_config
            if plugin.name == _PLUGIN
        ]
        if old := self.strategies.get(_PLUGIN):
            configured.append((old.params.get("nodeResourceUtilizationThresholds", {}), old.enabled))
        return [args for args, enabled in configured if enabled] or [args for args, _ in configured]


def _as_policy(document: object) -> _Policy:
    return msgspec.convert(with_booleans(document, msgspec.inspect.type_info(_Policy)), _Policy)


def _candidates(document: object) -> list[object]:
    """A rendered chart, or `kubectl get -o yaml`, has the policy among other objects."""
    if isinstance(document, list):
        return [each for item in document for each in _candidates(item)]
    kind = document.get("kind", "") if isinstance(document, dict) else ""
    if isinstance(document, dict) and str(kind).endswith("List"):
        return _candidates(document.get("items", []))
    return [document] if kind in ("", "DeschedulerPolicy") or (kind == "ConfigMap" and _PLUGIN in str(document)) else []


def _read_policy(path: Path) -> ClassificationSettings:
    from fitgauge.sources.files.yaml_documents import yaml_documents

    try:
        policies = [_as_policy(document) for document in _candidates(config_documents(path))]
        held = [text for p in policies if p.kind in ("", "ConfigMap") for text in p.data.values() if _PLUGIN in text]
        policies += [_as_policy(inner) for text in held for _, inner in yaml_documents(text.encode())]
    except ValueError as error:
        raise ConfigError(f"{path}: not a DeschedulerPolicy: {error}") from None
    found = [(policy, arguments) for policy in policies for arguments in policy.arguments()]
    if len(found) != 1:
        raise ConfigError(f"{path}: expected one profile that configures {_PLUGIN}, found {len(found)}")
    [(policy, arguments)] = found
    if not isinstance(arguments, dict) or not {"thresholds", "targetThresholds"} <= arguments.keys():
        raise ConfigError(f"{path}: {_PLUGIN} needs both thresholds and targetThresholds")
    if "MetricResource" in str(arguments["thresholds"]):
        raise ConfigError(
            f"{path}: its thresholds apply to a Prometheus query (MetricResource), which fitgauge does not run; "
            "set classification.preset, or thresholds for cpu and memory, in --config"
        )
    keys = ("thresholds", "targetThresholds", "useDeviationThresholds")
    section = {key: arguments[key] for key in keys if key in arguments} | {"nodeSelector": policy.node_selector}
    return settings_from({"classification": section}, str(path)).classification
