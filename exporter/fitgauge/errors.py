"""Errors that a user can act on. The command line prints the message and no traceback."""

import re

CHECK_FAILED = 3  # the exit code when a check was made, and what it checks does not hold


class FitgaugeError(Exception):
    """The job could not be done."""

    exit_code = 1


class InputError(FitgaugeError):
    """An input file is unreadable or wrong."""


class ConfigError(FitgaugeError):
    """A flag or a configuration file is wrong."""

    exit_code = 2


class CannotEditError(InputError):
    """A file in Git can't be read, rendered or changed. The text is the reason, to follow its or a container's name.

    The reason may reach a pull request, so it holds only our own words, names and amounts. What may quote a file,
    as a tool's message does, is the `detail`, which goes to standard error alone.
    """

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(without_credentials(reason))
        self.detail = without_credentials(detail)

    def after(self, words: str) -> "CannotEditError":
        return CannotEditError(f"{words}{self}", self.detail)


_LONGEST = 10_000
# A password may hold a slash or an @. A digest after an @ is none.
_USER = re.compile(r"(?<=://)(?:[^\s/@:]*:\S*|[^\s/]+)@(?!sha\d+:)")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s\"']+")


def without_credentials(text: str) -> str:
    """Those in URLs: before the host, or in the query. A very long text is cut between words, never within a login."""
    if len(text) > _LONGEST:
        text = f"{text[:_LONGEST].rpartition(' ')[0]} ..."
    return _QUERY.sub(r"\1", _USER.sub("", text))
