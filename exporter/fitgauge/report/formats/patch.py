"""The advice as patches on the templates that were read with the cluster."""

from typing import BinaryIO

from fitgauge.report import patches
from fitgauge.report.model import Report


def write(report: Report, file: BinaryIO) -> None:
    made = patches.build_patches(patches.advised_workloads(report), report.templates(), report.brakes)
    file.write(patches.patch_text(made, report).encode())
