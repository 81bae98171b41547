"""Installs fitgauge from the action's own files, and the programs that it needs from conda-forge.

They go into a new temporary folder. The job's PATH stays as it is, so later steps keep their own Python and helm.
"""

import os
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = {"helm": "kubernetes-helm ==3.19.0", "kustomize": "kustomize ==5.8.1", "gh": "gh ==2.102.0"}


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this is the runner's Python, and the import below needs a new one)
        sys.exit("::error title=fitgauge::python3 must be 3.11 or newer; put actions/setup-python before this step")
    from action.runner import append, chosen, output_of

    names = list(PACKAGES) if chosen("mode", "pull-request", "check") == "pull-request" else ["helm", "kustomize"]
    if chosen("install", "true", "false") == "false":
        return
    folder = Path(tempfile.mkdtemp(prefix="fitgauge-programs-", dir=os.environ["RUNNER_TEMP"]))
    python = str(folder / "venv/bin/python")
    output_of(sys.executable, "-I", "-m", "venv", "venv", cwd=folder)
    pip = (python, "-I", "-m", "pip", "install", "--quiet", "--no-deps")
    output_of(*pip, "-r", "requirements/runtime.txt", "-r", "requirements/build.txt", cwd=ROOT)
    output_of(*pip, "-c", "requirements/dev.txt", "py-rattler", cwd=ROOT)
    output_of(*pip, "--no-build-isolation", ".", cwd=ROOT)
    output_of(python, "-I", str(ROOT / "action/conda.py"), *(PACKAGES[name] for name in names), cwd=folder)
    programs = folder / "bin"
    programs.mkdir()
    for program in (folder / "venv/bin/fitgauge", *(folder / "conda/bin" / name for name in names)):
        (programs / program.name).symlink_to(program)
    append("GITHUB_OUTPUT", f"programs={programs}")


if __name__ == "__main__":
    main()
