"""What holds for a whole helmfile, and the rules for what is plain enough to be read."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from fitgauge import yamltext
from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.locations import InFile
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import list_at, mapping_at, text_at
from fitgauge.yamltext import at, merged, walk

LOOKUP = re.compile(r"ref\+\w+://")  # of a value, in a file, a program or a store of secrets
_BY_HAND = "set the values by hand"
# Of a release or of helmDefaults. They say how to install, and change nothing in what is installed.
HOW_TO_INSTALL = {
    *("atomic", "cascade", "cleanupOnFail", "createNamespace", "deleteTimeout", "deleteWait", "force"),
    *("forceConflicts", "helmStuckGrace", "historyMax", "insecureSkipTLSVerify", "keyring", "plainHttp"),
    *("recreatePods", "rollbackOnFailure", "serverSide", "skipCRDs", "skipDeps", "skipRefresh", "syncReleaseLabels"),
    *("takeOwnership", "timeout", "trackMode", "updateStrategy", "verify", "wait", "waitForJobs", "waitRetries"),
    *("diffArgs", "disableAutoDetectedKubeVersionForDiff", "disableOpenAPIValidation", "disableValidation"),
    *("disableValidationOnInstall", "suppressDiff", "suppressOutputLineRegex"),
}
_FOLLOWED = {"namespace", "kubeContext", "missingFileHandler", "kubeVersion", "apiVersions"}
_CHECKED_WHERE_USED = {"releases", "repositories", "helmDefaults", "helmfiles"}
# Values reach only templates and conditions, and `templates` count through anchors or `inherit`.
_IGNORED = {"hooks", "commonLabels", "values", "environments", "templates", "missingFileHandlerConfig"}
_SWITCHES = ("condition", "conditionTemplate", "installedTemplate")  # the only fields whose false is no default


class State(NamedTuple):
    folder: Path  # where its paths start
    place: InFile  # the document that has its releases
    fields: dict[str, Any]


def read_state(tree: Tree, folder: Path, file: Path) -> State:
    """A later document's field takes the place of an earlier one's, even if it is a list."""
    text = tree.read(file)
    is_template = file.suffix == ".gotmpl"
    try:
        documents = [] if is_template else yamltext.load(text)
    except CannotEditError:
        if not (is_template := "{{" in text):
            raise
    if is_template:
        raise CannotEditError(f"it is a templated helmfile; {_BY_HAND}")
    if len(documents) > 1 and re.search(r"\n---[^\r\n]", text):  # after such a line, helmfile joins lists instead
        raise CannotEditError("a --- in this helmfile has more on its line, which changes how documents are merged")
    fields: dict[str, Any] = {}
    with_releases = 0
    for number, document in enumerate(documents):
        if not isinstance(document, dict | None):
            raise CannotEditError("a helmfile must be a mapping")
        fields = merged(fields, {key: value for key, value in (document or {}).items() if value})
        with_releases = number if at(document, ("releases",)) else with_releases
    check_plain(fields, _FOLLOWED, _CHECKED_WHERE_USED | _IGNORED)
    check_plain(mapping_at(fields, "helmDefaults"), {"kubeContext", "skipSchemaValidation"}, HOW_TO_INSTALL)
    _check_one_cluster(fields)
    return State(folder, InFile(file, with_releases), fields)


def _check_one_cluster(fields: dict[str, Any]) -> None:
    """Nothing says which context or environment is the cluster that was measured."""
    environments = mapping_at(fields, "environments")
    if len(environments) > 1:
        raise CannotEditError(f"this helmfile has several environments, which share its releases; {_BY_HAND}")
    defaults = [*environments.values(), fields.get("helmDefaults")]
    contexts = {
        next(filter(None, (text_at(each, "kubeContext") for each in (fields, release, *defaults))), "")
        for release in list_at(fields, "releases")
        if at(release, ("installed",)) is not False
    }
    if any(at(release, ("inherit",)) for release in list_at(fields, "releases")):
        contexts |= {text_at(each, "kubeContext") for each in mapping_at(fields, "templates").values()} - {""}
    if len(contexts) > 1:
        raise CannotEditError("its releases are for several kubeContexts; give each cluster a helmfile of its own")


def check_plain(fields: dict[str, Any], followed: Collection[str], ignored: Collection[str] = ()) -> None:
    """A field that is passed over could change what is deployed, and `check` would pass."""
    for key, value in fields.items():
        if key in ignored or not (value or (value is False and key in _SWITCHES)):
            continue
        if key not in followed:
            name = key if re.fullmatch(r"\w{1,40}", str(key)) else "one of its fields"
            raise CannotEditError(f"helmfile's {name} is not followed; {_BY_HAND}", "" if name == key else str(key))
        texts = [str(each) for path, item in walk(value) for each in (*path[-1:], item) if isinstance(each, str)]
        if any("{{" in each or LOOKUP.search(each) for each in texts):
            raise CannotEditError(f"it has a template or a ref+ lookup in {key}; {_BY_HAND}")


def local_path(checkout: Checkout, folder: Path, name: str) -> Path:
    if not name or name.startswith("/") or ":" in name:
        raise CannotEditError("it names a file by a URL, or by no path in this repository", name)
    return checkout.resolve(name, folder)


def skips_missing(*settings: dict[str, Any]) -> bool:
    """The first that has a handler decides."""
    handlers = (text_at(each, "missingFileHandler") for each in settings)
    return next(filter(None, handlers), "Error") in ("Warn", "Info", "Debug")
