"""What a pod's name says of the object that made it."""

import re
from collections.abc import Iterator

from fitgauge.model.workload import GENERATED, HASH

# The API server cuts a generateName at 58 characters, then adds five.
_STEM, _LONGEST = 58, 63
_RANDOM = f"-{GENERATED}{{5}}"
_REVISED = f"-{HASH}-[a-z0-9]{{5}}"
_SCHEDULED = "-[0-9]{8,10}"
# What each kind adds to its own name to name a pod.
_SUFFIXES = (
    ("Deployment", _REVISED),
    ("Rollout", _REVISED),
    ("DeploymentConfig", f"-[0-9]+{_RANDOM}"),
    ("CronJob", f"{_SCHEDULED}-[a-z0-9]{{5}}"),
    ("CronJob", f"{_SCHEDULED}-[0-9]+-[a-z0-9]{{5}}"),
    ("Job", f"-[0-9]+{_RANDOM}"),
    ("StatefulSet", "-[0-9]+"),
)
_WHOLE_NAMES = [(kind, re.compile(f"(.+){suffix}")) for kind, suffix in _SUFFIXES]
_GENERATED_NAME = re.compile(f"(.+){_RANDOM}")
_NOT_BY_OWN_NAME = ("Deployment", "Rollout", "DeploymentConfig", "CronJob", "StatefulSet", "StaticPod", "Pod")
# What may be left of that suffix, after the first hyphen, in a name that was cut.
_CUT_HASH = re.compile(f"{GENERATED}{{0,10}}")
_CUT_SUFFIXES = {
    "Deployment": _CUT_HASH,
    "Rollout": _CUT_HASH,
    "DeploymentConfig": re.compile("[0-9]*"),
    "CronJob": re.compile("[0-9]{0,10}"),
}
_INDEXED_STEM = re.compile("(.+)-[0-9]+-")
_VARYING_WORD = re.compile(rf"\b(?:[a-z]*[0-9][a-z0-9]*|{GENERATED}{{5,}})\b")


def possible_makers(pod: str) -> Iterator[tuple[str, str | None]]:
    """Names, each with its kind. None stands for any kind that `names_pods_directly`."""
    for kind, pattern in _WHOLE_NAMES:
        if match := pattern.fullmatch(pod):
            yield match[1], kind
    if match := _GENERATED_NAME.fullmatch(pod):
        yield match[1], None


def names_pods_directly(kind: str) -> bool:
    return kind not in _NOT_BY_OWN_NAME


def may_be_cut(pod: str) -> bool:
    return len(pod) == _LONGEST and re.fullmatch(f"{GENERATED}{{5}}", pod[_STEM:]) is not None


def fits_cut_name(pod: str, kind: str, name: str) -> bool:
    if kind in ("StatefulSet", "StaticPod", "Pod"):
        return False
    stems = [pod[:_STEM]]
    # An indexed Job cuts its own name, to keep the index.
    if kind in ("Job", "CronJob") and (indexed := _INDEXED_STEM.fullmatch(stems[0])):
        stems.append(indexed[1])
    prefix, rest = f"{name}-", _CUT_SUFFIXES.get(kind)
    return any(
        prefix.startswith(stem) or (rest and stem.startswith(prefix) and rest.fullmatch(stem, len(prefix)))
        for stem in stems
    )


def outline(pod: str) -> str:
    """The name less what differs from run to run."""
    return _VARYING_WORD.sub("*", pod)
