"""Errors whose text is meant for the user, and the one classification of replies."""

import enum


class PluginError(Exception):
    """Something that retrying will not mend. The text names the cause and what to do."""


class NotConfigured(PluginError):
    """heat.conf lacks a section or an option that this type needs."""


class Verdict(enum.Enum):
    """What a failed request means for the one who sent it."""

    RETRY = "retry"  # Nothing happened, and the same request may succeed later.
    UNCLEAR = "unclear"  # It may have happened, or may still happen: look before repeating.
    GONE = "gone"  # The service says that the object does not exist.
    FINAL = "final"  # Refused, and it would be refused again.


class RemoteError(PluginError):
    """A request that did not succeed."""

    def __init__(
        self,
        message: str,
        verdict: Verdict,
        *,
        status: int | None = None,
        detail: str = "",
        retry_after: float | None = None,
        patience: int | None = None,
    ) -> None:
        super().__init__(message)
        self.verdict = verdict
        self.status = status
        #: What the service itself said.
        self.detail = detail
        #: Seconds that the service asked us to wait.
        self.retry_after = retry_after
        #: How many tries this reply is worth, where it often has a lasting cause.
        self.patience = patience

    @property
    def transient(self) -> bool:
        return self.verdict in (Verdict.RETRY, Verdict.UNCLEAR)

    @property
    def gone(self) -> bool:
        return self.verdict is Verdict.GONE
