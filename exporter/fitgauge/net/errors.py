"""How a call to the cluster or another server can fail. No message holds a credential."""

from fitgauge.errors import FitgaugeError


class KubeError(FitgaugeError):
    """A call failed, and may succeed later."""

    status: int | None = None
    retry_after_seconds: float = 0.0


class CredentialsError(KubeError):
    """A token, certificate or plugin gave no usable credentials."""


class TransportError(KubeError):
    """No whole, readable answer came: refused, timed out, cut short or garbled."""


class UntrustedError(TransportError):
    """The server's certificate did not verify."""


class StatusError(KubeError):
    """The server answered with an error, as an HTTP status or as a watch's ERROR event."""

    def __init__(self, status: int, message: str, retry_after_seconds: float = 0.0) -> None:
        super().__init__(f"HTTP {status}: {message}")
        self.status = status
        self.message = message
        self.retry_after_seconds = retry_after_seconds

    @property
    def needs_relist(self) -> bool:
        """The version is too old, or newer than the server's own, as after a restore of etcd."""
        return self.status == 410 or "too large resource version" in self.message.lower()
