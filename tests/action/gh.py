"""A stand-in for `gh pr`, which keeps its calls and its pull requests in a file beside the bare repository."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

FLAGS = {
    "list": ["head", "state", "limit", "json"],
    "view": ["json"],
    "create": ["head", "base", "title", "body-file"],
    "edit": ["body-file"],
    "comment": ["body"],
    "close": ["comment"],
}


def parsed():
    parser = argparse.ArgumentParser()
    commands = parser.add_subparsers().add_parser("pr").add_subparsers(dest="command")
    for name, flags in FLAGS.items():
        command = commands.add_parser(name, allow_abbrev=False)
        if name not in ("list", "create"):
            command.add_argument("number", type=int)
        for flag in (*flags, "repo"):
            command.add_argument(f"--{flag}", required=True)
    return parser.parse_args()


def body(file):
    text = Path(file).read_text()
    if len(text) > 65_536:
        sys.exit("Body is too long")
    return text


def main():
    asked, folder = parsed(), Path(os.environ["STAND_IN_GITHUB"])
    state = json.loads((folder / "state.json").read_text())
    if os.environ.get("GH_TOKEN") != state["token"] or asked.command in state["refused"]:
        sys.exit("HTTP 403")
    state["calls"].append(sys.argv[1:])
    pulls = state["pulls"]
    for each in pulls:
        if each["state"] == "OPEN" and not each["isCrossRepository"]:
            follow(folder, each)
    pull = pulls[asked.number - 1] if "number" in asked else None
    match asked.command:
        case "list":
            found = [each for each in reversed(pulls) if each["headRefName"] == asked.head]
            print(json.dumps([{field: each[field] for field in asked.json.split(",")} for each in found]))
        case "view":
            print(json.dumps({asked.json: pull[asked.json]}))
        case "create":
            pulls.append(
                new_pull(len(pulls) + 1, asked.head, asked.base, title=asked.title, body=body(asked.body_file))
            )
            follow(folder, pulls[-1])
            print(pulls[-1]["url"])
        case "edit":
            pull["body"] = body(asked.body_file)
        case "comment":
            pull["comments"].append({"body": asked.body})
        case "close":
            pull["comments"].append({"body": asked.comment})
            pull["state"] = "CLOSED"
    (folder / "state.json").write_text(json.dumps(state))


def new_pull(number, head, base, **fields):
    pull = {"number": number, "url": f"https://github.example/pull/{number}", "state": "OPEN", "comments": []}
    return pull | {"headRefName": head, "headRefOid": "", "baseRefName": base, "isCrossRepository": False} | fields


def follow(folder, pull):
    """As GitHub does while a pull request is open."""
    git = ["git", "-C", folder / "team/deploy"]
    pull["headRefOid"] = subprocess.check_output([*git, "rev-parse", pull["headRefName"]], text=True).strip()
    subprocess.run([*git, "update-ref", f"refs/pull/{pull['number']}/head", pull["headRefOid"]], check=True)


if __name__ == "__main__":
    main()
