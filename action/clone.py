"""The action's own clone. The workspace is never used, so nothing that other steps left there is read or committed."""

import base64
import os
from pathlib import Path

from action.runner import given, output_of

EMAIL = "fitgauge@noreply.invalid"


class Clone:
    def __init__(self, folder: Path, branch: str) -> None:
        self.folder = folder
        self.url = f"{os.environ['GITHUB_SERVER_URL']}/{os.environ['GITHUB_REPOSITORY']}"
        (folder / ".git/info").mkdir(parents=True)
        # Overrides the repository's .gitattributes: files are the bytes that were committed, and no filter runs.
        (folder / ".git/info/attributes").write_text("* -text -filter -ident !working-tree-encoding !merge\n")
        self.git("init", "--quiet", "--template=")
        self.base = self.fetch(f"refs/heads/{branch}")
        self.git("checkout", "--quiet", "--detach", self.base)

    def git(self, *arguments: str, or_else: str = "") -> str:
        return output_of("git", *arguments, cwd=self.folder, env=self._environment(), or_else=or_else)

    def fetch(self, ref: str) -> str:
        """Its commit."""
        self.git("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", self.url, ref)
        return self.git("rev-parse", "FETCH_HEAD")

    def _environment(self) -> dict[str, str]:
        """The token is in no file and on no command line."""
        login = base64.b64encode(f"x-access-token:{given('token')}".encode()).decode()
        settings = {
            f"http.{self.url}.extraHeader": f"Authorization: Basic {login}",
            "core.hooksPath": os.devnull,
            "maintenance.auto": "false",  # it would go on in the background while the folder is removed
        }
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        env = {"GIT_CONFIG_COUNT": str(first + len(settings)), "GIT_TERMINAL_PROMPT": "0"}
        for number, (key, value) in enumerate(settings.items(), first):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        for role in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{role}_NAME": "fitgauge", f"GIT_{role}_EMAIL": EMAIL}
        return env
