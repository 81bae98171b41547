"""Whether a path of `compare --expect` is rendered, as `edit` does it, or read as it is written."""

import contextlib
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

from fitgauge.cli.git_files import GitFiles, GitFlags
from fitgauge.errors import ConfigError, InputError
from fitgauge.gitops.checkout import checkout_above, real
from fitgauge.gitops.deployers import DEPLOYERS
from fitgauge.manifests.kinds import KNOWN_OPERATORS
from fitgauge.manifests.workloads import Manifest
from fitgauge.report.formats.patch import TITLE
from fitgauge.sources.files.folders import contents_of
from fitgauge.sources.files.templates import UNRENDERED, read_templates

# Our patches, what Helm prints above its manifests, and UTF-16. No controller would deploy from these.
_PRINTED = re.compile(rf"^(# {TITLE}|Pulled: |REVISION: \d)|\0".encode(), re.MULTILINE)


def read_expected(paths: Sequence[Path], flags: GitFlags, sides: Sequence[Path]) -> GitFiles | list[Manifest] | None:
    """`sides` are the saved clusters. They may lie in the checkout, and are not deployed from it."""
    if flags.fleet:
        raise ConfigError(
            "compare is for one cluster, so it takes no --fleet; run it for each, with that cluster's own BEFORE, "
            "--entry, --destination and source flags"
        )
    given = asdict(flags)
    if any(given.values()):
        if len(paths) != 1:
            raise ConfigError("--entry, --chart and the other flags of `edit` go with one --expect PATH")
    elif not paths:
        return None
    elif folder := next((each for each in paths if each.is_dir() and _is_rendered(each, len(paths) == 1)), None):
        if len(paths) > 1:
            raise ConfigError(
                f"--expect: {folder} must be rendered, so it can't be one of several paths; give a folder above "
                "them, with --entry for each"
            )
    elif manifests := read_templates(paths):
        return manifests
    elif len(paths) > 1 or not (paths[0].is_file() or paths[0].is_dir()):
        raise InputError(f"--expect: no workload's manifest is in {', '.join(map(str, paths))}")
    given["excluded"] += tuple(os.path.relpath(real(each), real(paths[0])) for each in sides)
    return GitFiles(path=paths[0], **given)


def _is_rendered(folder: Path, is_alone: bool) -> bool:
    """Plain manifests could be read either way. In a checkout they are what is deployed, and so must match exactly."""
    root = checkout_above(real(folder))
    if is_alone and root == real(folder):
        return True
    deployers = [kind for each in DEPLOYERS for kind in each.kinds]
    operators = [(each.group, each.kind) for each in KNOWN_OPERATORS]
    is_deployed, is_printed = root is not None, False
    with contextlib.suppress(InputError):  # whichever reads it next says so
        for file in contents_of([folder]):
            name = file.parts[-1].lower()
            if name.startswith((*UNRENDERED, "helmfile")) or _has_one_of(deployers, file.content):
                return True
            is_deployed = is_deployed or _has_one_of(operators, file.content)
            is_printed = is_printed or name.endswith(".gz") or bool(_PRINTED.search(file.content))
    return is_alone and is_deployed and not is_printed


def _has_one_of(kinds: Iterable[tuple[str, str]], content: bytes) -> bool:
    """An object at the top of a YAML document, or anywhere in JSON. A mere reference to one is indented."""

    def has(key: str, value: str) -> bool:
        return bool(re.search(rf"""(?m)(^{key}|"{key}"): *["']?{value}\b""".encode(), content))

    return any(
        group.encode() in content and has("apiVersion", re.escape(group)) and has("kind", kind) for group, kind in kinds
    )
