"""The Applications that the controller makes of an ApplicationSet."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployers.argocd.generators import Generators, check_count, kinds_of
from fitgauge.gitops.deployers.argocd.templating import Parameters, Templates, check_filled
from fitgauge.manifests.objects import Object, identity_of, list_at, mapping_at, text_at
from fitgauge.yamltext import KeyPath, at, load_leniently

_DIRECTIVES = ("$patch", "$retainKeys", "$setElementOrder/", "$deleteFromPrimitiveList/")
_IN_A_SOURCE = {
    ("path",): "path",
    ("chart",): "chart",
    ("helm", "releaseName"): "release name",
    ("helm", "namespace"): "namespace",
    ("kustomize", "namespace"): "namespace",
}
Told = dict[int, list[Parameters]]  # the clusters of each of a set's generators, where no Secrets tell


def expand(
    checkout: Checkout,
    found: Object,
    read: Callable[[Path], Any],
    secrets: Callable[[], Sequence[Object]],
    told: Told | None = None,
) -> list[Object]:
    """`read` parses a file of a git generator, and `secrets` gives the checkout's. Names may repeat."""
    templates = Templates(checkout, found)
    generators, patch = Generators(checkout, templates, read, secrets), text_at(found, "spec", "templatePatch")
    jobs: list[tuple[Any, Parameters]] = []
    for index, generator in enumerate(list_at(found, "spec", "generators")):
        generators.selected = None if told is None else told.get(index, [])
        for kind in kinds_of(generator):
            template = template_of(found, generator, kind)
            jobs += [([template, patch], each) for each in generators.generate(kind, [generator])[0]]
            check_count(len(jobs))
    if not jobs:
        raise CannotEditError("its generators yield nothing")
    applications = []
    for ((template, _), parameters), rendered in zip(jobs, templates.render(jobs), strict=True):
        application = _application(identity_of(found).namespace, *rendered)
        for path, what in _needed(application):
            text = text_at(application, *path)
            check_filled(text, str(at(template, path)) if text == at(rendered[0], path) else patch, parameters, what)
        if not identity_of(application).name:
            raise CannotEditError("its template gives an Application no name")
        applications.append(application)
    return applications


def template_of(found: Object, generator: Any, kind: str) -> Any:
    return _overridden(mapping_at(found, "spec", "template"), mapping_at(generator, kind, "template"))


def _overridden(template: Any, own: Any) -> Any:
    """By a generator's own template, in which what is empty counts as not set. `valuesObject` is one value."""
    if not isinstance(template, dict) or not isinstance(own, dict):
        return own or template
    return template | {
        key: each if key == "valuesObject" and each is not None else _overridden(template.get(key), each)
        for key, each in own.items()
    }


def _application(namespace: str, template: Object, patch: str) -> Object:
    try:
        changes = at(load_leniently(patch), (0,)) if patch else None
    except CannotEditError as error:
        raise error.after("its templatePatch, once rendered: ") from None
    if not isinstance(changes, dict | None):
        raise CannotEditError("its templatePatch must give a mapping")
    patched = _patched(template, changes or {})
    metadata, spec = dict(mapping_at(patched, "metadata")), dict(mapping_at(patched, "spec"))
    for holder, key, value in (
        (metadata, "namespace", namespace),
        (spec, "project", at(template, ("spec", "project"))),
    ):
        holder.pop(key, None)  # these two are not a patch's to change
        holder.update({key: value} if value else {})
    return {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata, "spec": spec}


def _patched(value: Any, patch: Any) -> Any:
    """A strategic merge. No list in an Application's spec has a merge key, so each is replaced."""
    if not isinstance(patch, dict):
        return patch
    if directive := next((each for each in _DIRECTIVES for key in patch if key.startswith(each)), None):
        raise CannotEditError(f"its templatePatch uses {directive.rstrip('/')}, which fitgauge does not evaluate")
    before = value if isinstance(value, dict) else {}
    after = before | {key: _patched(before.get(key), each) for key, each in patch.items()}
    return {key: each for key, each in after.items() if each is not None}


def _needed(application: Object) -> Iterator[tuple[KeyPath, str]]:
    """The fields that decide what is deployed and where. In others, braces may be meant for the chart."""
    yield ("metadata", "name"), "name"
    yield ("spec", "destination", "namespace"), "namespace"
    sources: list[KeyPath] = [("spec", "sources", each) for each in range(len(list_at(application, "spec", "sources")))]
    for source in sources or [("spec", "source")]:
        yield from (((*source, *path), what) for path, what in _IN_A_SOURCE.items())
        files = (*source, "helm", "valueFiles")
        yield from (((*files, index), "value file") for index in range(len(list_at(application, *files))))
