"""Templates for `report --format patch` from kustomize overlays, with the names that an overlay's patches must use."""

from collections.abc import Collection, Sequence
from pathlib import Path

import msgspec
import structlog
from msgspec.structs import replace

from fitgauge.errors import CannotEditError, InputError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployers.kustomize.contents import KUSTOMIZATION_NAMES, kustomization_in
from fitgauge.gitops.deployers.kustomize.naming import named_objects
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import identity_of
from fitgauge.model.template import PATCHABLE_KINDS, Template
from fitgauge.model.workload import Workload
from fitgauge.report.patches import TITLE
from fitgauge.sources.files.templates import decode_template, read_templates

log = structlog.get_logger()


def given_templates(paths: Sequence[Path]) -> list[Template]:
    templates = []
    for path in paths:
        kustomization = path if path.name in KUSTOMIZATION_NAMES else kustomization_in(path)
        templates += _built(kustomization) if kustomization else read_templates([path])
    return templates


def for_overlay_of(output: Path | None, templates: list[Template], advised: Collection[Workload]) -> list[Template]:
    """A file that is written into an overlay is for that overlay, where a patch of anything else stops the build."""
    kustomization = kustomization_in(output.parent) if output else None
    if kustomization is None:
        return templates
    try:
        built = _built(kustomization)
    except InputError as error:
        log.warning("the patches may not fit the overlay, which could not be built", cause=str(error))
        return templates
    if not any(_is_same(each.workload, workload) for each in built for workload in advised):
        return templates
    chosen = []
    for each in built:
        given = [other for other in templates if _is_same(each.workload, other.workload)]
        chosen += [
            replace(
                other,
                workload=other.workload._replace(namespace=each.workload.namespace or other.workload.namespace),
                patched_as=each.patched_as,
                shares_name=each.shares_name,
            )
            for other in given or [each]
        ]
    return chosen


def _is_same(one: Workload, other: Workload) -> bool:
    return one[1:] == other[1:] and (one.namespace == other.namespace or "" in (one.namespace, other.namespace))


def _built(kustomization: Path) -> list[Template]:
    templates = []
    try:
        for found, naming in named_objects(kustomization, leave_out=_is_advice):
            if (kind := identity_of(found).kind) in PATCHABLE_KINDS:
                template = decode_template(msgspec.json.encode(found), kind, str(found.get("apiVersion")))
                patched_as = Workload(naming.identity.namespace, kind, naming.identity.name)
                templates.append(replace(template, patched_as=patched_as, shares_name=naming.is_ambiguous))
    except CannotEditError as error:
        raise InputError(f"{kustomization}: {error}: {error.detail}".removesuffix(": ")) from None
    except ValueError as error:
        raise InputError(f"{kustomization}: {error}") from None
    return templates


def _is_advice(patch: Path) -> bool:
    """The file that is about to be written may be listed already, and be absent, emptied by the shell, or stale."""
    text = Tree(Checkout(patch)).read(patch) if patch.is_file() else ""
    return not text or text.startswith(f"# {TITLE}")
