"""Guesses which files a deployer that we cannot read may reach, so that `edit` keeps away from them.

It goes by the paths that the deployer mentions, with a wildcard for each variable: too much only holds an edit back,
and too little would let one through.
"""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fitgauge.gitops.checkout import Checkout, real
from fitgauge.gitops.graph import Reach
from fitgauge.manifests.objects import Object
from fitgauge.yamltext import at, walk

# Each ends at the next opening, so that a file of nothing else takes no longer than any other.
TEMPLATE_ACTION = re.compile(
    r"\{\{(?:(?!\{\{).)*?\}\}|\{%(?:(?!\{%).)*?%\}|<%(?:(?!<%).)*?%>|\$\{[^{}\n]*\}", re.DOTALL
)
_PATH_KEY = re.compile(r"""\b(?:paths?|dir|chart)["']?\s*[:=][\s\["'-]*([\w./*@$+-]+)""", re.IGNORECASE)
_WORD = re.compile(r"[\w./*@$+-]+")
# A `path` under these is not in the repository, or is deployed only where a template uses it.
_NO_SOURCES = ("directories", "files", "elements", "patches", "values", "valuesObject", "ignoreDifferences")
_MOST_PATHS = 1000  # that one template expands to


def reach_of_text(checkout: Checkout, file: Path, *, any_word: bool = False) -> Reach:
    """`any_word` is for a chart's values, where a mere name may become a path."""
    text = re.sub(r"(?m)(^|\s)#.*", "", checkout.gist(file))
    text = text.replace("${path.module}", ".").replace("${path.root}", ".")
    inside_actions = re.findall(r'"([^"\s]+)"', " ".join(TEMPLATE_ACTION.findall(text)))  # as in readFile "values.yaml"
    text = TEMPLATE_ACTION.sub("*", text).replace("%s", "*")
    words = [each for each in _WORD.findall(text) + inside_actions if any_word or "/" in each or "." in each]
    return _reach(checkout.root, file.parent, filter(_says_where, {*words, *_PATH_KEY.findall(text)}))


def reach_of_object(root: Path, found: Object) -> Reach:
    names = []
    generators = at(found, ("spec", "generators"))
    for path, text in walk(found.get("spec")):
        if not isinstance(text, str) or any(each in _NO_SOURCES for each in path):
            continue
        key = next((each for each in reversed(path) if isinstance(each, str)), "")
        if key in ("path", "paths", "dir", "from", "valueFiles", "valuesFiles"):
            names += [
                each for each in _expanded(text, generators) if key != "valueFiles" or each.startswith(("$", "/", ".."))
            ]
        elif key in ("templatePatch", "resourcesTemplate"):
            names += [TEMPLATE_ACTION.sub("*", each) for each in re.findall(r"\bpath: *['\"]?([^'\"\n]+)", text)]
    return _reach(root, root, names)


def _says_where(word: str) -> bool:
    """A bare variable or a slash would stand for everything, and is far more often no path at all."""
    return bool(re.search(r"[^\W_]", word)) and ("*" not in word or "/" in word or word.endswith((".yaml", ".yml")))


def _reach(root: Path, folder: Path, names: Iterable[str]) -> Reach:
    reach: list[Path | str] = []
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


def _expanded(template: str, generators: Any) -> list[str]:
    """With each value that an ApplicationSet's generators give its variables, or a wildcard where Git does not say."""
    fixed = TEMPLATE_ACTION.split(template)
    choices = [_values_of(action.strip("{}-. "), generators) for action in TEMPLATE_ACTION.findall(template)]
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
    return list(dict.fromkeys(TEMPLATE_ACTION.sub("*", str(each)) for each in values if each is not None)) or ["*"]


def _leaves(generators: Any) -> Iterator[tuple[str, Any]]:
    for each in generators if isinstance(generators, list) else ():
        for kind, generator in each.items() if isinstance(each, dict) else ():
            if kind in ("matrix", "merge"):
                yield from _leaves(at(generator, ("generators",)))
            elif kind != "selector":
                yield kind, generator


def _items(generator: Any, key: str) -> list[Any]:
    return found if isinstance(found := at(generator, (key,)), list) else []
