"""A write that fails or is stopped leaves the tree as it was, and one that succeeds leaves owners and modes."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.builders import DEMO
from tests.gitops.releases import git_fixture  # noqa: F401
from tests.gitops.test_edit import EXAMPLE
from tests.gitops.test_shared import BASE, PROD

STOPPED = """
import os, signal, sys
from fitgauge.cli.main import main
name, calls = sys.argv.pop(1), []
real = getattr(os, name)
def stopping(*arguments):
    real(*arguments)
    calls.append(1)
    if len(calls) == 2:
        os.kill(os.getpid(), signal.SIGTERM)
setattr(os, name, stopping)
main()
"""


def contents(folder):
    return {each: each.read_bytes() for each in folder.rglob("*") if each.is_file()}


@pytest.mark.parametrize("during", ["fsync", "replace"])
def test_sigterm_leaves_no_draft_and_no_half_of_an_edit(tmp_path, during):
    shutil.copytree(EXAMPLE / "apps", tmp_path / "apps")
    before = contents(tmp_path)
    command = ["edit", tmp_path / "apps", "--write", "--summary", tmp_path / "pr.md", *DEMO]
    done = subprocess.run([sys.executable, "-c", STOPPED, during, *command], env=os.environ | {"TMPDIR": str(tmp_path)})
    assert (done.returncode, contents(tmp_path), os.listdir(tmp_path)) == (143, before, ["apps"])


def test_a_failed_write_is_taken_back_and_no_summary_claims_it(git, tmp_path, monkeypatch):
    git.write(BASE | PROD)
    before, replace = git.files(), Path.replace

    def failing(draft, target):
        if target.name == "kustomization.yaml":
            raise PermissionError(errno.EPERM, "Operation not permitted")
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", failing)
    result = git.run("edit", "--write", "--summary", tmp_path / "pr.md", path="prod")
    assert (result.exit_code, git.files(), (tmp_path / "pr.md").exists()) == (1, before, False)
    assert result.stderr == f"fitgauge: cannot write {git.root}/prod/kustomization.yaml: Operation not permitted\n"


def test_a_summary_that_cannot_be_written_changes_no_file(git, tmp_path):
    git.write(BASE)
    assert git.edit(".", "--summary", tmp_path / "absent/pr.md") == set()
    assert "absent/pr.md: No such file or directory" in git.said


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write a file as another user")
def test_root_changes_no_owner(git, tmp_path):
    git.write(BASE | PROD | {"../pr.md": ""})
    kustomization, summary = git.root / "prod/kustomization.yaml", tmp_path / "pr.md"
    for path in (kustomization, kustomization.parent, summary):
        os.chown(path, 1234, 5678)
    kustomization.chmod(0o640)
    changed = [git.root / name for name in git.edit("prod", "--summary", summary)]
    assert [(each.stat().st_uid, each.stat().st_gid) for each in (*changed, summary)] == [(1234, 5678)] * 3
    assert kustomization.stat().st_mode & 0o777 == 0o640
