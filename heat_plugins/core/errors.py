"""Errors whose text is meant for the user, and the one classification of replies."""

import contextlib
import enum
from collections.abc import Iterator


class PluginError(Exception):
    """Something that retrying will not mend. The text names the cause and what to do."""

    @property
    def transient(self) -> bool:
        """Whether it may pass after all, which only a failed request can."""
        return False

    @property
    def may_land_late(self) -> bool:
        """The service itself never answered, so it may still be working on the request."""
        return False


class NotConfigured(PluginError):
    """heat.conf lacks a section or an option that this type needs."""


class InvalidProperty(PluginError):
    """A value in the template that cannot work."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"{name}: {cause}")
        self.name, self.cause = name, cause


class Unavailable(PluginError):
    """A machine is in use or held elsewhere. Other work may free it at any moment."""


class InUse(Unavailable):
    """An enlisted machine has someone's work on it, and its resource does not wait for that."""


class Overdue(PluginError):
    """A wait reached its deadline."""


class Verdict(enum.Enum):
    """What a failed request means for the one who sent it."""

    RETRY = "retry"  # Nothing happened, and the same request may succeed later.
    UNCLEAR = "unclear"  # It may have happened, or may still happen: look before repeating.
    GONE = "gone"  # The service says that the object does not exist.
    FINAL = "final"  # Refused, and it would be refused again.

    @classmethod
    def of_breakdown(cls, *, writing: bool) -> "Verdict":
        """For a request that may have arrived, and whose outcome nobody has told."""
        return cls.UNCLEAR if writing else cls.RETRY


class RemoteError(PluginError):
    """A request that did not succeed."""

    def __init__(
        self,
        message: str,
        verdict: Verdict,
        *,
        request: str = "",
        status: int | None = None,
        detail: str = "",
        retry_after: float | None = None,
        patience: int | None = None,
        kind: str = "",
    ) -> None:
        super().__init__(message)
        self.verdict = verdict
        #: Method and path, which tell a repeat of one failure from a new one.
        self.request = request
        self.status = status
        #: What the service itself said.
        self.detail = detail
        #: Seconds that the service asked us to wait.
        self.retry_after = retry_after
        #: How many tries this reply is worth, where it often has a lasting cause.
        self.patience = patience
        #: The service's own name for this type of error, where it gives one.
        self.kind = kind

    @property
    def transient(self) -> bool:
        return self.verdict in (Verdict.RETRY, Verdict.UNCLEAR)

    @property
    def gone(self) -> bool:
        return self.verdict is Verdict.GONE

    @property
    def may_land_late(self) -> bool:
        return self.verdict is Verdict.UNCLEAR and self.status in (None, 502, 504)


@contextlib.contextmanager
def unless_gone() -> Iterator[None]:
    """Leave the block, with no error, if the service says that the object does not exist."""
    try:
        yield
    except RemoteError as error:
        if not error.gone:
            raise


class Denied(PluginError):
    """The operator's policy does not allow this."""


def restricted(what: str) -> Denied:
    """For what ``restricted_actions: replace`` forbids. ``what`` is a verb with its object."""
    return Denied(f"this would {what}, and the environment's restricted_actions forbids replace")
