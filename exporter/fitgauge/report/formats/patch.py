"""A patch file: the documents, under comments that give each change and what was left out."""

import re
from collections.abc import Iterable, Sequence
from typing import BinaryIO

from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.steps import Step
from fitgauge.gitops.patch_file import Patch, live_patches
from fitgauge.manifests.workloads import RENAMED
from fitgauge.model.resources import DECLARED
from fitgauge.model.workload import Workload
from fitgauge.report.model import Report
from fitgauge.report.units import printable, rfc3339
from fitgauge.report.written import as_written
from fitgauge.yamltext import dump

TITLE = "Advice from fitgauge"
_LONGEST_NAME = 200


def write(report: Report, file: BinaryIO) -> None:
    file.write(patch_text(live_patches(report.containers(), report.controllers, report.brakes), report).encode())


def patch_text(patches: Sequence[Patch], report: Report) -> str:
    header = _as_comments([f"{TITLE}, {rfc3339(report.time)}.", *report.notes])
    return header + "".join(map(skipped_text, patches)) + "---\n".join(filter(None, map(document_text, patches)))


def file_name(chosen_by: Iterable[str]) -> str:
    """Named for what it patches, since a file that is saved over another undoes that one. As in change.js."""
    words = re.findall("[a-z0-9]+", " ".join(chosen_by).lower())
    return f"fitgauge-{'-'.join(words)[:_LONGEST_NAME] or 'all'}.yaml"


def skipped_text(patch: Patch) -> str:
    return _as_comments(f"Not patched: {each}" for each in patch.skipped)


def document_text(patch: Patch) -> str:
    if patch.document is None:
        return ""
    comments = _renaming(patch.document["metadata"], patch.workload)
    for record, step in patch.steps:
        comments += _comments(record, step)
    return _as_comments(comments) + dump(patch.document)


def _as_comments(lines: Iterable[str]) -> str:
    return "".join(f"# {printable(line)}\n" for line in lines)


def _renaming(metadata: dict[str, str], live: Workload) -> list[str]:
    if metadata["name"] == live.name and metadata.get("namespace") in (None, live.namespace):
        return []
    name = f"{metadata.get('namespace', '')}/{metadata['name']}".removeprefix("/")
    return [RENAMED.format(kind=live.kind, written=name, live=f"{live.namespace}/{live.name}")]


def _comments(record: ContainerRecord, step: Step) -> list[str]:
    name, now = record.key.container, record.container.in_force
    changes = [
        f"{resource.word} {side} {as_written(old, resource)} to {as_written(new, resource)}"
        for resource in DECLARED.values()
        for side, old, advised in (
            ("request", now.request(resource.name), step.requests),
            ("limit", now.limit(resource.name), step.limits),
        )
        if (new := advised.get(resource.name, old)) != old
    ]
    confidence = f"; confidence {record.confidence}" if record.confidence else ""
    return [
        f"{record.key.namespace}/{record.key.name}, {name}: {', '.join(changes) or 'no change'}{confidence}.",
        *(f"  {caution}: {text}." for caution, text in record.caution_texts().items()),
        *(f"  Bad annotation {problem}." for problem in record.preferences.bad_annotations),
        *(f"  Held back: {each}." for each in step.held_back),
    ]
