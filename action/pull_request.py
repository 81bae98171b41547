"""Keeps one pull request in step with the advice.

Each run edits a fresh clone of the base branch, so the pull request is always one commit on that. Nothing is stored
between runs: a commit is ours by its committer, and what we have said is known by a hidden mark in the comment.
"""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from action.clone import EMAIL, Clone
from action.runner import annotate, append, fail, fitgauge, given, listed, output_of

LONGEST_BODY = 65_536
PARTLY_READ = 3  # the exit code of `edit --strict`, which has still written what it could prove
WITHDRAWN = "<!-- fitgauge: withdrawn -->"
TAKEN_OVER = "<!-- fitgauge: taken over -->"
UNCONFIRMED = "> [!WARNING]\n> fitgauge's last run could not confirm this advice. See its log before you merge.\n\n"
_AMOUNT = re.compile(r"\b[0-9]{1,9}(?=(?:m|Mi)\b)")
_DRIFT = 0.1


@dataclass(frozen=True)
class Pull:
    number: str
    url: str
    state: str
    base: str
    head: str


def propose(scratch: Path) -> int:
    base, name = _branches(scratch)
    clone, summary = Clone(scratch / "base", base), scratch / "summary.md"
    code = fitgauge("edit", clone.folder, "--write", "--strict", f"--summary={summary}", cwd=clone.folder)
    if summary.exists():
        append("GITHUB_STEP_SUMMARY", summary.read_text(encoding="utf-8"))
    may_be_partial = "--strict" not in listed("args")
    has_failed = not summary.exists() or not (code == 0 or (code == PARTLY_READ and may_be_partial))
    if code and not has_failed:
        annotate("warning", "A file, a cluster or its history could not be read, or the entry point is in doubt.")

    branch = Branch(clone, name, base)
    commit = "" if has_failed else _commit(clone)
    if has_failed or (code and not commit and branch.open and not branch.is_taken_over):
        # An outage says nothing about the advice, so the pull request is not closed for one.
        branch.mark_unconfirmed()
        fail("`edit` failed or could not read everything, so no pull request was opened, updated or closed")
    outcome = _settle(branch, commit, summary)
    annotate("notice", outcome)
    append("GITHUB_STEP_SUMMARY", f"\n{outcome}")
    return 0


def _settle(branch: "Branch", commit: str, summary: Path) -> str:
    """Returns what became of the advice."""
    pull = branch.open
    if pull and branch.is_taken_over:
        if not branch.has_comment(pull, TAKEN_OVER):
            text = (
                "Someone added to this branch, so fitgauge no longer updates it, and its advice may grow old. "
                "To get new advice, merge it, or close it and delete the branch."
            )
            branch.gh("comment", pull.number, f"--body={text}\n\n{TAKEN_OVER}")
        return f"Left {pull.url} alone, since someone added to it."
    if not commit:
        if not pull:
            return "Nothing to change."
        branch.gh("close", pull.number, f"--comment=fitgauge no longer advises this change.\n\n{WITHDRAWN}")
        return f"Nothing to change, so {pull.url} was closed."
    if not pull and (declined := branch.declined(commit)):
        return f"The same change was declined in {declined.url}, so it is not proposed again."
    if branch.is_taken_over:
        fail(f"the branch {branch.name} has someone else's commits; delete it, or give another `branch`")
    branch.push(commit)
    if pull:
        branch.gh("edit", pull.number, f"--body-file={summary}")
        url = pull.url
    else:
        flags = (f"--head={branch.name}", f"--base={branch.base}", f"--title={given('title')}")
        url = branch.gh("create", *flags, f"--body-file={summary}")
    append("GITHUB_OUTPUT", f"url={url}")
    return f"The advice is in {url}."


class Branch:
    """Ours, as the server has it now, with the pull requests that were made from it."""

    def __init__(self, clone: Clone, name: str, base: str) -> None:
        self._clone, self._ref, self.name, self.base = clone, f"refs/heads/{name}", name, base
        fields = "--json=number,url,state,baseRefName,headRefOid,isCrossRepository"
        self._pulls = [
            Pull(str(each["number"]), each["url"], each["state"], each["baseRefName"], each["headRefOid"])
            for each in json.loads(self.gh("list", f"--head={name}", "--state=all", "--limit=1000", fields))
            if not each["isCrossRepository"]  # --head matches a fork's branch of this name too
        ]
        for pull in self._pulls:
            if pull.state == "OPEN" and pull.base != base:
                fail(f"{pull.url} would merge {name} into {pull.base}; give another `branch` for {base}")
        self.open = next((each for each in self._pulls if each.state == "OPEN"), None)
        exists = self._ref in clone.git("ls-remote", clone.url, self._ref).split()
        self._tip = clone.fetch(self._ref) if exists else ""
        # To add, amend or rebase makes a person the last committer. Once that is merged, nothing can be lost.
        is_merged = any(each.state == "MERGED" and each.head == self._tip for each in self._pulls)
        self.is_taken_over = exists and not is_merged and clone.git("log", "-1", "--format=%ce", self._tip) != EMAIL

    def gh(self, command: str, *arguments: str) -> str:
        env = dict.fromkeys(("GH_TOKEN", "GH_ENTERPRISE_TOKEN"), given("token"))
        return output_of("gh", "pr", command, *arguments, f"--repo={self._clone.url}", cwd=self._clone.folder, env=env)

    def has_comment(self, pull: Pull, mark: str) -> bool:
        return any(mark in each["body"] for each in self._field(pull, "comments"))

    def declined(self, commit: str) -> Pull | None:
        """One with the same change that a person closed. GitHub keeps its commits after the branch has gone."""
        change = self._change(commit)
        for pull in self._pulls:
            if pull.state == "CLOSED" and pull.base == self.base:
                head = self._clone.fetch(f"refs/pull/{pull.number}/head")
                ours = self._clone.git("rev-list", "-1", "-F", f"--author={EMAIL}", head, f"^{self._clone.base}")
                if ours and _is_alike(self._change(ours), change) and not self.has_comment(pull, WITHDRAWN):
                    return pull
        return None

    def push(self, commit: str) -> None:
        """Not the same files on the same base again: a push would dismiss approvals, and start every check."""
        git = self._clone.git
        if not self._tip or git("log", "-1", "--format=%T %P", self._tip) != git("log", "-1", "--format=%T %P", commit):
            git("push", f"--force-with-lease={self._ref}:{self._tip}", self._clone.url, f"{commit}:{self._ref}")

    def mark_unconfirmed(self) -> None:
        """In the body, which notifies nobody, and which the next good run replaces."""
        if (
            self.open
            and not self.is_taken_over
            and not (body := self._field(self.open, "body")).startswith(UNCONFIRMED)
        ):
            file = self._clone.folder.parent / "body.md"
            file.write_text((UNCONFIRMED + body)[:LONGEST_BODY], encoding="utf-8")
            self.gh("edit", self.open.number, f"--body-file={file}")

    def _field(self, pull: Pull, name: str) -> Any:
        return json.loads(self.gh("view", pull.number, f"--json={name}"))[name]

    def _change(self, commit: str) -> list[str]:
        """The files' names and the changed lines, without what a new image tag beside them would move."""
        diff = self._clone.git("diff-tree", "--patch", "--unified=0", "--text", commit)
        return [line for line in diff.split("\n") if line.startswith(("+", "-"))]


def _is_alike(declined: list[str], proposed: list[str]) -> bool:
    """Advice drifts a little each week, which makes it no new proposal."""
    if [_AMOUNT.sub("", line) for line in declined] != [_AMOUNT.sub("", line) for line in proposed]:
        return False
    old, new = (map(int, _AMOUNT.findall("\n".join(lines))) for lines in (declined, proposed))
    return all(abs(one - other) <= _DRIFT * one for one, other in zip(old, new, strict=True))


def _branches(scratch: Path) -> tuple[str, str]:
    """The base's name, and ours."""
    ref = os.environ["GITHUB_REF"]
    if not given("base") and not ref.startswith("refs/heads/"):
        fail(f"{ref} is no branch: run the mode `pull-request` on a schedule, or give `base`")
    base, branch = given("base") or ref.removeprefix("refs/heads/"), given("branch")
    for name, value in (("base", base), ("branch", branch)):
        problem = f"the input `{name}` must be the name of a branch, not {value!r}"
        output_of("git", "check-ref-format", "--branch", value, cwd=scratch, or_else=problem)
    if branch == base:
        fail(f"the input `branch` must differ from the base branch, {base}")
    if not given("title"):
        fail("the input `title` is empty")
    return base, branch


def _commit(clone: Clone) -> str:
    """Empty if nothing changed."""
    clone.git("add", "--all", "--force")  # a new patch file may match .gitignore, and its overlay needs it
    tree = clone.git("write-tree")
    if tree == clone.git("rev-parse", "HEAD^{tree}"):
        return ""
    return clone.git("commit-tree", tree, "-p", clone.base, "-m", given("title"))
