"""A HelmRelease's layers of values: `valuesFrom`, then `values`, then the entries that have a `targetPath`.

A Secret is never read, so that nothing of it can reach a diff or a message.
"""

import contextlib
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fitgauge import yamltext
from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployers.kustomize import KUSTOMIZATION_NAMES
from fitgauge.gitops.deployers.kustomize.contents import fields_of
from fitgauge.gitops.layers import Layer, MappingLayer
from fitgauge.gitops.paths import real
from fitgauge.gitops.releases.assignments import AssignedLayer, Assignment, parse_name, parse_value
from fitgauge.gitops.releases.catalog import Catalog
from fitgauge.gitops.releases.flux_references import referred_to
from fitgauge.gitops.releases.holders import Holder
from fitgauge.gitops.releases.shapes import CONFIG_MAP, HELM_RELEASE
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, identity_of, list_at, mapping_at, text_at, texts_at
from fitgauge.yamltext import at


def layers_of(catalog: Catalog, holder: Holder) -> list[Layer]:
    tree = catalog.tree
    spec = mapping_at(holder.read(tree), "spec")
    layers: list[MappingLayer] = []
    targeted: list[tuple[Any, Holder | None, str]] = []
    for entry in list_at(spec, "valuesFrom"):
        key, name = _key_of(entry), f"{text_at(entry, 'kind')} {text_at(entry, 'name')}"
        config_map = _config_map(catalog, holder, entry)
        obstacle = (
            _obstacle(catalog, holder, config_map, entry) if config_map else f"{name} can't be read; set it there"
        )
        if target := text_at(entry, "targetPath"):
            if config_map is None and not entry.get("optional") and "resources" in target.lower():
                raise CannotEditError(f"{target} comes from {name}, which can't be read; set it there")
            if config_map or not entry.get("optional"):
                targeted.append((entry, config_map, obstacle))
        elif config_map is None:
            layers = [replace(each, obstacle=f"{name} may override it") for each in layers]
        else:
            layers.append(_in_config_map(catalog, config_map, key, obstacle))
    last_is_own = bool(layers) and not layers[-1].obstacle
    takes_new_keys = bool(mapping_at(spec, "values")) or not last_is_own
    below = [*layers, holder.layer(("spec", "values"), holder.obstacle(tree), takes_new_keys)]
    return [*below, AssignedLayer(partial(_assignments, holder, targeted), below)] if targeted else [*below]


def _key_of(entry: Any) -> str:
    return text_at(entry, "valuesKey") or "values.yaml"


def _config_map(catalog: Catalog, holder: Holder, entry: Any) -> Holder | None:
    if text_at(entry, "kind") != "ConfigMap":
        return None
    found = referred_to(catalog, holder, CONFIG_MAP, text_at(entry, "name"))
    return found[0][0] if len(found) == 1 and isinstance(at(found[0][1], ("data", _key_of(entry))), str) else None


def _obstacle(catalog: Catalog, holder: Holder, config_map: Holder, entry: Any) -> str:
    name = text_at(entry, "name")
    for other, release in catalog.everywhere(HELM_RELEASE):
        with contextlib.suppress(CannotEditError):
            for each in list_at(release, "spec", "valuesFrom") if other != holder else ():
                is_alike = text_at(each, "name") == name and _key_of(each) == _key_of(entry)
                if is_alike and _config_map(catalog, other, each) == config_map:
                    return f"HelmRelease {identity_of(release).name} uses ConfigMap {name} too"
    return config_map.obstacle(catalog.tree)


def _in_config_map(catalog: Catalog, config_map: Holder, key: str, obstacle: str) -> MappingLayer:
    tree = catalog.tree
    found = config_map.read(tree)
    files = _generated_from(catalog, config_map, found, key)
    if not files:
        if not obstacle and not config_map.sets_itself(tree, ("data", key)):  # a patch would have to copy all of it
            obstacle = f"ConfigMap {identity_of(found).name} is not this overlay's own"
        return config_map.layer(("data", key, yamltext.INSIDE), obstacle)
    obstacle = obstacle or tree.protection(files[0])
    if len(files) > 1:
        obstacle = obstacle or f"several ConfigMaps are made from {tree.shown(files[0])}"
    return MappingLayer(files[0], obstacle=obstacle)


def _generated_from(catalog: Catalog, config_map: Holder, found: Object, key: str) -> list[Path]:
    """The files of a configMapGenerator that have this key's text, once for each time that one is named."""
    tree, files = catalog.tree, []
    for kustomization in sorted(config_map.source.all_files(tree)):
        if kustomization.name in KUSTOMIZATION_NAMES:
            for generator in list_at(fields_of(tree, kustomization), "configMapGenerator"):
                for each in texts_at(generator, "files"):
                    own_key, _, name = each.rpartition("=")
                    file = real(kustomization.parent / name)
                    if (
                        (own_key or Path(name).name) == key
                        and os.path.isfile(file)
                        and tree.read(file) == found["data"][key]
                    ):
                        files.append(file)
    return files


def _assignments(holder: Holder, targeted: list[tuple[Any, Holder | None, str]], tree: Tree) -> list[Assignment]:
    assignments = []
    for entry, config_map, obstacle in targeted:
        path, address = parse_name(text_at(entry, "targetPath")), ("data", _key_of(entry))
        if config_map is None:  # a chart may insist on having a password
            assignments.append(Assignment(path, "unknown", holder, ("spec", "valuesFrom"), obstacle))
        else:
            text = text_at(config_map.read(tree), *address)
            is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
            value = text[1:-1] if is_quoted else parse_value(text)
            assignments.append(Assignment(path, value, config_map, address, obstacle))
    return assignments
