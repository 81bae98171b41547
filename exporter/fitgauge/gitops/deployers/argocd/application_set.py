"""An ApplicationSet is a source of Applications. One of those is changed through its own element or file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployer import Deploys, Found
from fitgauge.gitops.deployers.argocd.clusters import SECRET_TYPE
from fitgauge.gitops.deployers.argocd.expansion import Told, expand
from fitgauge.gitops.deployers.argocd.generators import NoSecretsError
from fitgauge.gitops.deployers.argocd.live_clusters import infer_clusters
from fitgauge.gitops.deployers.argocd.live_sets import owned_by
from fitgauge.gitops.deployers.helm import Layer
from fitgauge.gitops.deployers.helm.templated import Templated
from fitgauge.gitops.listing import kustomization_in
from fitgauge.gitops.locations import InFile
from fitgauge.gitops.repository import Repository
from fitgauge.gitops.source import Controller, SourceObject
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, kind_and_name, mapping_at, text_at
from fitgauge.yamltext import KeyPath, walk

_KEY = re.compile(r"\.(\w*(?:[Vv]alues|[Rr]esources)\w*)")


def follow(repository: Repository, application_set: SourceObject) -> Iterator[Found]:
    tree = repository.tree
    found, files = application_set.read(tree), dict[Path, int]()

    def secrets() -> list[Object]:
        if other := tree.checkout.once("made cluster Secrets", partial(_maker_of_cluster_secrets, repository)):
            raise CannotEditError(
                f"its clusters generator also finds the cluster of {other}, whose Secret Git does not have"
            )
        return [each.read(tree) for each in repository.in_cluster(("", "Secret"), application_set.source)]

    def read_and_note(file: Path) -> Any:
        files.setdefault(file, len(files) + 1)
        return InFile(file).read(tree)

    def applications(_: Tree, held: list[Any]) -> list[Object]:
        def read(file: Path) -> Any:
            return held[files[file]] if file in files else InFile(file).read(tree)

        return expand(tree.checkout, found | {"spec": held[0]}, read, secrets, told)

    told = None
    try:
        made = expand(tree.checkout, found, read_and_note, secrets)
    except NoSecretsError as error:
        told = _told_by_the_live(repository, application_set, error)
        made = expand(tree.checkout, found, read_and_note, secrets, told)
    take_patches = cache(partial(_take_patches, tree.checkout, made))
    varies = cache(partial(_varies, found))
    name, holder = kind_and_name(found), application_set.source.file
    yield Deploys(
        Templated(
            holder,
            Controller(
                name,
                application_set,
                holder / name,
                is_set=True,
                rollout_blockers=lambda: application_set.rollout_blockers(tree, ()),
            ),
            maker=name,
            inputs=[Layer(application_set, ("spec",)), *(Layer(InFile(each)) for each in files)],
            files=list(files),
            expand=applications,
            may_mark=_may_mark,
            # Where each Application has another chart or path, a size in the template would be the next one's too.
            is_fixed=lambda site: site.input == 0 and "template" in site.path and varies(),
            for_all=lambda path: path[:4] == ("spec", "source", "kustomize", "patches") and take_patches(),
            names=lambda: sorted(set(_KEY.findall(repr(found["spec"])))),
        )
    )


def _told_by_the_live(repository: Repository, application_set: SourceObject, why: NoSecretsError) -> Told:
    tree = repository.tree
    try:
        told, *others = (
            infer_clusters(tree.checkout, application_set.read(tree), lambda file: InFile(file).read(tree), each)
            for each in owned_by(repository, application_set)
        )
        if any(each != told for each in others):
            raise CannotEditError("several clusters run it from the same entry, with different parameters")
    except CannotEditError as error:
        raise error.after(f"{why}; ") from None
    return told


def _maker_of_cluster_secrets(repository: Repository) -> str:
    """Such as an ExternalSecret or a SealedSecret."""
    for file, source in repository.sources.items():
        if SECRET_TYPE in repository.tree.checkout.gist(file):
            with suppress(CannotEditError):
                for found in source.objects(repository.tree):
                    has_label = any(
                        path[-2:] == ("labels", SECRET_TYPE) and value == "cluster" for path, value in walk(found)
                    )
                    if has_label and found["kind"] != "Secret":
                        return kind_and_name(found)
    return ""


def _take_patches(checkout: Checkout, applications: list[Object]) -> bool:
    """A patch in the template goes to each of them, and would turn any that is no overlay into one."""
    sources = [mapping_at(each, "spec", "source") for each in applications]
    folders = [checkout.resolve(text_at(each, "path")) for each in sources]
    return (
        len({text_at(each, "repoURL") for each in sources}) == 1
        and not any(each.get(key) for each in sources for key in ("chart", "helm", "directory", "plugin"))
        and all(kustomization_in(each) or not each.exists() for each in folders)
    )


def _varies(found: Object) -> bool:
    places = (path for path, value in walk(found["spec"]) if "template" in path and "{{" in str(value))
    return any(path[-1] in ("path", "chart") and {"source", "sources"} & set(path[-3:-1]) for path in places)


def _may_mark(number: int, path: KeyPath) -> bool:
    """Not a selector's labels, nor the fields of a generator."""
    return number > 0 or "elements" in path or "values" in path or path[:2] == ("template", "spec")
