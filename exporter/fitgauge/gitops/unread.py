"""Ways of deploying that we know of and cannot read, and which files each of them may reach.

`check` fails on them by name, and `edit` keeps away from what they reach. That is guessed from the paths that they
mention, with a wildcard for each variable: too much only holds an edit back, and too little would let one through.
"""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fitgauge import yamltext
from fitgauge.errors import CannotEditError
from fitgauge.gitops.paths import real
from fitgauge.manifests.objects import Object, group_of
from fitgauge.yamltext import InvalidYamlError, at

Reach = list[Path | str]  # as for `Readers.add_unread`

NOT_FOLLOWED = "what it deploys is not followed"
_KINDS = {
    "argoproj.io": ("ApplicationSet",),
    "configsync.gke.io": ("RootSync", "RepoSync"),
    "fleet.cattle.io": ("GitRepo", "HelmOp"),
    "fluxcd.controlplane.io": ("ResourceSet",),
    "helm.cattle.io": ("HelmChart", "HelmChartConfig"),
    "helm.crossplane.io": ("Release",),
    "helm.fluxcd.io": ("HelmRelease",),
    "kappctrl.k14s.io": ("App",),
    "source.extensions.fluxcd.io": ("ArtifactGenerator",),
    "template.openshift.io": ("Template",),
}
DEPLOYER_GROUPS = re.compile("|".join(map(re.escape, [*_KINDS, "toolkit.fluxcd.io"])))
_DEPLOYER = re.compile(r"""(?m)^ *kind: *["']?(Application|ApplicationSet|HelmRelease|Kustomization)\b""")
_TERRAFORM = re.compile(
    r'\bresource\s+"?(helm_release|kubectl_manifest|kustomization_|argocd_application'
    r"|kubernetes_(manifest|deployment|stateful_?set|daemon_?set|cron_?job|job|pod(_v1)?\b))"
)
_HELMFILE = re.compile(r"(^|/)helmfile[^/]*\.(ya?ml|gotmpl)$|/helmfile\.d/")
_RELEASES = re.compile(r"^releases:.*?^[ -]+chart:", re.MULTILINE | re.DOTALL)
# Each ends at the next opening, so that a file of nothing else takes no longer than any other.
_ACTION = re.compile(r"\{\{(?:(?!\{\{).)*?\}\}|\{%(?:(?!\{%).)*?%\}|<%(?:(?!<%).)*?%>|\$\{[^{}\n]*\}", re.DOTALL)
_OPENS_LINE = re.compile(r"^( *)\0", re.MULTILINE)
_PATH_KEY = re.compile(r"""\b(?:paths?|dir|chart)["']?\s*[:=][\s\["'-]*([\w./*@$+-]+)""", re.IGNORECASE)
_WORD = re.compile(r"[\w./*@$+-]+")
# A `path` under these is not in the repository, or is deployed only where a template uses it.
_NO_SOURCES = ("directories", "files", "elements", "patches", "values", "valuesObject", "ignoreDifferences")
_MANIFEST = re.compile(rb"apiVersion|\0|\\[xuU]0*[46]|!!binary")
_MOST_PATHS = 1000  # that one template expands to


def is_unread_kind(found: Object) -> bool:
    return found["kind"] in _KINDS.get(group_of(found), ())


def declares_deployers(template: str) -> bool:
    """Of a chart's template. Argo CD's and Flux's own charts name these kinds too, in their CRDs."""
    is_about_them = "CustomResourceDefinition" in template
    return bool(_DEPLOYER.search(template) and DEPLOYER_GROUPS.search(template)) and not is_about_them


def other_tool(file: Path, text: str) -> str:
    """The tool that deploys from this file, if that is not Kubernetes itself."""
    if _HELMFILE.search(file.as_posix()) or ("\nreleases:" in f"\n{text}" and _has_releases(text)):
        return "helmfile"
    if file.suffix == ".jsonnet":
        return "Jsonnet"
    if file.suffix in (".tf", ".tofu") and _TERRAFORM.search(text):
        return "Terraform"
    if re.search(r"(?m)^apiVersion: *[\"']?skaffold/", text) and re.search(r"(?m)^[ -]+releases:", text):
        return "Skaffold"
    return "Fleet" if file.name == "fleet.yaml" and re.search(r"(?m)^(helm|kustomize):", text) else ""


def _has_releases(text: str) -> bool:
    return bool(_RELEASES.match(text, f"\n{text}".index("\nreleases:")))


def may_be_manifest(data: bytes) -> bool:
    """Of a file that does not parse. In UTF-16, or with escapes, the words need not show."""
    return bool(_MANIFEST.search(data)) or (b"kind" in data and b"metadata" in data)


def is_template(text: str, error: CannotEditError) -> bool:
    """Whether it is its template actions that keep it from parsing. A manifest may just have some in its strings."""
    if not isinstance(error, InvalidYamlError) or "\0" in text:
        return False
    # Each action becomes a word, or a comment where it starts a line, and the lines keep their numbers.
    masked = _ACTION.sub(lambda action: "\0" + "\n#" * action[0].count("\n"), text)
    try:
        yamltext.load(_OPENS_LINE.sub(r"\1#", masked).replace("\0", "x"))
    except CannotEditError as without_actions:
        return str(without_actions) != str(error) or bool(re.search(r"(?m)^#@", text))  # the last is ytt
    return True


def reach_of_text(root: Path, file: Path, text: str, *, any_word: bool = False) -> Reach:
    """`any_word` is for a chart's values, where a mere name may become a path."""
    text = re.sub(r"(?m)(^|\s)#.*", "", text).replace("${path.module}", ".").replace("${path.root}", ".")
    inside_actions = re.findall(r'"([^"\s]+)"', " ".join(_ACTION.findall(text)))  # as in readFile "values.yaml"
    text = _ACTION.sub("*", text).replace("%s", "*")
    words = [each for each in _WORD.findall(text) + inside_actions if any_word or "/" in each or "." in each]
    return _reach(root, file.parent, (each for each in {*words, *_PATH_KEY.findall(text)} if _says_where(each)))


def reach_of_object(root: Path, found: Object) -> Reach:
    names = []
    generators = at(found, ("spec", "generators"))
    for key, text in _texts(found.get("spec")):
        if key in ("path", "paths", "dir", "from", "valueFiles", "valuesFiles"):
            names += [
                each for each in _expanded(text, generators) if key != "valueFiles" or each.startswith(("$", "/", ".."))
            ]
        elif key in ("templatePatch", "resourcesTemplate"):
            names += [_ACTION.sub("*", each) for each in re.findall(r"\bpath: *['\"]?([^'\"\n]+)", text)]
    return _reach(root, root, names)


def _says_where(word: str) -> bool:
    """A bare variable or a slash would stand for everything, and is far more often no path at all."""
    return bool(re.search(r"[^\W_]", word)) and ("*" not in word or "/" in word or word.endswith((".yaml", ".yml")))


def _reach(root: Path, folder: Path, names: Iterable[str]) -> Reach:
    reach: Reach = []
    for name in names:
        name = re.sub(r"^[$@][\w-]+/", "/", name)  # Argo CD's ref, or Flux's alias, for a source
        name = re.sub(r"\*\*/|\{\w+\}", "*", name)
        if len(name) > 1000 or "\0" in name:
            continue
        # Where a path that climbs starts from is not always known.
        bare = re.sub(r"^([.]{0,2}/)+", "", name)
        anywhere = [(root, f"*/{bare}")] if name.startswith("../") and folder == root else []
        for start, rest in [(folder, name.lstrip("/")), (root, bare), *anywhere]:
            path = os.path.normpath(start / rest)
            if re.search(r"[*?]", rest):
                reach += [path.replace("[", "[[]")] if path.startswith(f"{root}/") else []
            elif (place := real(Path(path))).is_relative_to(root) and (place != root or not name.strip("./")):
                reach.append(place)
    return reach


def _texts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each with the nearest key above it."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, key)
    elif isinstance(value, dict):
        for name, item in value.items():
            if name not in _NO_SOURCES:
                yield from _texts(item, name)


def _expanded(template: str, generators: Any) -> list[str]:
    """With each value that an ApplicationSet's generators give its variables, or a wildcard where Git does not say."""
    fixed = _ACTION.split(template)
    choices = [_values_of(action.strip("{}-. "), generators) for action in _ACTION.findall(template)]
    combinations = list(itertools.islice(itertools.product(*choices), _MOST_PATHS + 1))
    if len(combinations) > _MOST_PATHS:
        return ["*".join(fixed)]
    return ["".join(itertools.chain(*zip(fixed, (*values, ""), strict=True))) for values in combinations]


def _values_of(variable: str, generators: Any) -> list[str]:
    values: list[Any] = []
    for kind, generator in _leaves(generators):
        if kind == "list" and not at(generator, ("elementsYaml",)):
            values += [at(each, tuple(variable.split("."))) for each in _items(generator, "elements")]
        elif kind == "git" and variable in ("path", "path.path"):
            values += [at(each, ("path",)) for each in _items(generator, "directories") if not at(each, ("exclude",))]
            values += [os.path.dirname(str(at(each, ("path",)))) or "." for each in _items(generator, "files")]
        elif kind == "git" and not _items(generator, "files"):
            values += ["*"] if variable.startswith(("path", "values")) else []
        elif kind != "clusters" or variable.startswith(("name", "server", "project", "metadata", "values")):
            values.append("*")
    return list(dict.fromkeys(_ACTION.sub("*", str(each)) for each in values if each is not None)) or ["*"]


def _leaves(generators: Any) -> Iterator[tuple[str, Any]]:
    for each in generators if isinstance(generators, list) else ():
        for kind, generator in each.items() if isinstance(each, dict) else ():
            if kind in ("matrix", "merge"):
                yield from _leaves(at(generator, ("generators",)))
            elif kind != "selector":
                yield kind, generator


def _items(generator: Any, key: str) -> list[Any]:
    return found if isinstance(found := at(generator, (key,)), list) else []
