import resource
import subprocess
import sys
from pathlib import Path

import pytest

from tests.builders import container, node, pod, saved

FULL = Path("/dev/full")
REPORTS = [("report", "--format", name) for name in ("table", "json", "html", "ods", "xlsx")]


def run(folder, *arguments, **how):
    dump = saved(folder / "dump.json", node(), pod(containers=[container(cpu=1)]))
    command = [sys.executable, "-m", "fitgauge", *arguments, "--from", dump, "--log.level=error"]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False, **how)


@pytest.mark.skipif(not FULL.exists(), reason="only Linux has /dev/full")
@pytest.mark.parametrize("arguments", [("metrics",), ("snapshot",), *REPORTS], ids=" ".join)
def test_no_room_for_standard_output_is_one_line(tmp_path, arguments):
    with FULL.open("wb") as full:
        done = run(tmp_path, *arguments, stdout=full)

    assert (done.returncode, done.stderr) == (1, "fitgauge: cannot write the output: No space left on device\n")


@pytest.mark.parametrize("name", ["html", "ods", "xlsx"])
def test_no_room_for_a_file_is_one_line_and_leaves_the_old_one(tmp_path, name):
    output = tmp_path / f"report.{name}"
    output.write_text("old")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))

    done = run(tmp_path, "report", "--format", name, "--output", output, preexec_fn=limit)

    assert (done.returncode, done.stderr) == (1, f"fitgauge: cannot write {output}: File too large\n")
    assert output.read_text() == "old"
