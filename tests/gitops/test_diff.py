import difflib
import random
import subprocess

from fitgauge.gitops.diff import hunks


def test_edits_of_many_documents_read_as_in_difflib():
    old = "".join(f"---\nname: app{number}\na: 1\nb: 1\nc: 1\ncpu: 2\nd: 1\ne: 1\n" for number in range(10))
    new = old.replace("cpu: 2", "cpu: 1\nmemory: 1")
    assert list(hunks(old, new)) == list(difflib.unified_diff(old.splitlines(True), new.splitlines(True)))[2:]


def test_git_applies_it(tmp_path):
    rng, file = random.Random(0), tmp_path / "file"
    for _ in range(50):
        old, new = ("\n".join(rng.choices(["", "a", "a", *"bcdefgh"], k=rng.randint(0, 20))) for _ in range(2))
        if old != new:
            file.write_text(old)
            diff = "".join(["--- a/file\n+++ b/file\n", *hunks(old, new)])
            subprocess.run(["git", "apply"], input=diff.encode(), cwd=tmp_path, check=True, capture_output=True)
            assert file.read_text() == new
