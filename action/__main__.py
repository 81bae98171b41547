import os
import sys
import tempfile
from pathlib import Path

from action.check import check
from action.pull_request import propose
from action.runner import chosen

if __name__ == "__main__":
    mode = {"pull-request": propose, "check": check}[chosen("mode", "pull-request", "check")]
    if programs := os.environ.get("INSTALLED_PROGRAMS"):
        os.environ["PATH"] = programs + os.pathsep + os.environ["PATH"]
    with tempfile.TemporaryDirectory(prefix="fitgauge-", dir=os.environ["RUNNER_TEMP"]) as scratch:
        sys.exit(mode(Path(scratch)))
