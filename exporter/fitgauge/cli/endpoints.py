"""The flags for a server that is not the cluster: the same set for Prometheus and for a running exporter."""

import functools
from collections.abc import Callable
from typing import Any

import click

from fitgauge.cli.parameters import PATH, Decorator
from fitgauge.errors import ConfigError
from fitgauge.net.clouds import CLOUDS
from fitgauge.net.endpoint import EndpointSettings

_FLAGS: dict[str, dict[str, Any]] = {
    "bearer_token_file": {"type": PATH, "help": "A file with its bearer token."},
    "username": {"help": "The user for basic auth."},
    "password_file": {"type": PATH, "help": "A file with that user's password."},
    "ca_file": {"type": PATH, "help": "Its CA; by default the system's."},
    "cert_file": {"type": PATH, "help": "A client certificate."},
    "key_file": {"type": PATH, "help": "That certificate's key."},
    "headers": {"multiple": True, "help": "'Name: value', or 'Name: @file' for a secret; repeatable."},
}
_CLOUD_FLAG = {"auth": {"type": click.Choice(list(CLOUDS)), "help": "Sign in to this cloud's managed service."}}


def endpoint_options(name: str, url_flag: str, help_text: str, *, clouds: bool = False) -> Decorator:
    """Add the flags, and pass them as one argument called `name`: EndpointSettings, or None without a URL."""
    flags = _FLAGS | _CLOUD_FLAG if clouds else _FLAGS

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def gathered(**values: Any) -> Any:
            url, own = values.pop(f"{name}_url"), {field: values.pop(f"{name}_{field}") for field in flags}
            if url is None and any(own.values()):
                raise ConfigError(f"the --{name}.* flags need {url_flag}")
            return command(**values, **{name: None if url is None else EndpointSettings(f"--{name}", url, **own)})

        decorated: Callable[..., Any] = gathered
        for field, details in reversed(flags.items()):
            flag = f"--{name}.{field.replace('_', '-').removesuffix('s')}"
            decorated = click.option(flag, f"{name}_{field}", **details)(decorated)
        return click.option(url_flag, f"{name}_url", metavar="URL", help=help_text)(decorated)

    return decorate
