"""A container that senders can only write to, with a key of its own. Knows nothing of Heat."""

import contextlib
import email.message
import secrets
from collections.abc import Iterator, Mapping, Sequence

from heat_plugins.core import clock, tasks
from heat_plugins.core.errors import RemoteError, Verdict
from heat_plugins.core.steps import Steps, pause_until
from heat_plugins.swift import body
from heat_plugins.swift.body import Signal
from heat_plugins.swift.store import NEVER, Entry, Store

KEY_HEADER = "X-Container-Meta-Temp-URL-Key"
DIGESTS = ("sha256", "sha512", "sha1")
#: Seconds that signals which were let in before the key was withdrawn get to land.
LAST_SIGNALS = 1.0


def new_key() -> str:
    return secrets.token_hex(32)


def container_for(mark: str) -> str:
    """The container of the resource with this ownership mark."""
    return mark.replace("heat:", "heat-signals-").replace(":", "-")


class Inbox:
    """Every method raises RemoteError if Swift fails, and may be repeated."""

    def __init__(self, store: Store, container: str) -> None:
        self.store = store
        self.container = container
        self._digest = DIGESTS[0]

    def open(self, key: str, headers: Mapping[str, str] | None = None) -> None:
        """Make the container, and prove that Swift takes URLs signed with this key."""
        self.store.put_container(self.container, {**(headers or {}), KEY_HEADER: key})
        tomorrow = int(clock.now()) + 24 * 3600
        for digest in DIGESTS:
            probe = self.store.temp_url(self.container, "probe", key, digest, tomorrow)
            if self.store.honours(probe):
                self._digest = digest
                return
        raise RemoteError(
            "Swift refuses temporary URLs signed with a container's key; "
            "its proxy needs the tempurl middleware, with PUT and HEAD allowed",
            Verdict.RETRY,  # A proxy may not know the key yet.
            request="probe",
            patience=5,
        )

    def url(self, object_name: str, key: str, expires: int = NEVER, prefix: bool = False) -> str:
        """Allows PUT alone. Makes no request; ``open`` finds the digest that Swift takes."""
        return self.store.temp_url(self.container, object_name, key, self._digest, expires, prefix)

    def arrivals(self) -> dict[str, Entry]:
        """By object name. If the container is missing, the error is ``gone``."""
        return {entry.name: entry for entry in self.store.listing(self.container)}

    def fetch(self, entry: Entry) -> tuple[bytes, str | None] | None:
        """A body and its declared charset. One that is too large is refused unseen."""
        body.check_size(entry.size)
        if entry.size == 0:
            return b"", None
        reply = self.store.download(self.container, entry, body.LARGEST + 1)
        if reply is None:
            return None
        header = email.message.Message()
        header["Content-Type"] = reply.headers.get("Content-Type", "")
        return reply.content, header.get_content_charset()

    def read(self, entry: Entry) -> Signal | None:
        """None if it is not readable yet: list again. Raises BadSignal for a bad body."""
        fetched = self.fetch(entry)
        return None if fetched is None else body.parse(*fetched)

    def discard(self, object_name: str) -> None:
        self.store.delete(self.container, object_name)

    def erase(self, entries: Sequence[Entry]) -> Steps[None]:
        yield from tasks.for_each(
            lambda entry: self.store.delete(self.container, entry.name, entry.version), entries
        )

    def remove(self, headers: Mapping[str, str] | None = None) -> Steps[None]:
        """Shut senders out, then delete every object, every version and the container."""
        with unless_gone():
            closed = {**(headers or {}), "X-Remove-Container-Meta-Temp-URL-Key": "x"}
            self.store.edit_container(self.container, closed)
            quiet = clock.now() + LAST_SIGNALS
            # Only a 404 ends this: a write that lands late brings a deleted container back.
            while True:
                started = clock.now()
                yield from self.erase(self.store.listing(self.container, enough=0))
                yield from self.erase(self.store.listing(self.container, versions=True, enough=0))
                if started < quiet:
                    yield from pause_until(quiet)
                    continue
                if self.store.delete_container(self.container):
                    self.store.container(self.container)
                yield None


@contextlib.contextmanager
def unless_gone() -> Iterator[None]:
    try:
        yield
    except RemoteError as error:
        if not error.gone:
            raise
