"""Holds a pull request, which a stranger may have written, against history."""

import json
import os
from pathlib import Path

from action.clone import Clone
from action.runner import fail, fitgauge


def check(scratch: Path) -> int:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    if "pull_request" not in event:
        fail("the mode `check` needs a pull request: run it on pull_request_target")
    base, head = event["pull_request"]["base"]["ref"], event["pull_request"]["head"]["sha"]
    ours, theirs = Clone(scratch / "base", base), scratch / "merged"
    ours.fetch(head)
    ours.git("worktree", "add", "--quiet", "--detach", str(theirs), ours.base)
    # Merged here: pull_request_target does not wait for refs/pull/N/merge, which may still be an earlier push's.
    conflict = f"the pull request can't be merged into {base}, so it was not checked; resolve its conflicts"
    ours.git("-C", str(theirs), "merge", "--no-ff", "--no-commit", head, or_else=conflict)
    return fitgauge("check", theirs, "--format=github", cwd=ours.folder)
