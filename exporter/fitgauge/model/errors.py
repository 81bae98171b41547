"""Errors that a user can act on. The command line prints the message and no traceback."""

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
    """A file in Git can't be read, rendered or changed. The text is the reason, to follow its or a container's name."""
