"""A container that senders can only write to. Knows nothing of Heat.

Its URLs are signed with a key of its own, except on Ceph's gateway, which ignores such a key.
"""

import contextlib
import dataclasses
import email.message
import urllib.parse
from collections.abc import Mapping, Sequence

from heat_plugins.core import clock, tasks
from heat_plugins.core.errors import RemoteError, Verdict, unless_gone
from heat_plugins.core.steps import Steps, pause_until
from heat_plugins.swift import account_key, body, sender
from heat_plugins.swift.body import Signal
from heat_plugins.swift.store import NEVER, Entry, Signer, Store, is_ceph

KEY_HEADER = "X-Container-Meta-Temp-URL-Key"
DIGESTS = ("sha256", "sha512", "sha1")
#: Seconds that signals which were let in before the key was withdrawn get to land.
LAST_SIGNALS = 1.0
#: The account's key cannot be withdrawn, so quotas leave room for no more than one empty object.
#: Ceph takes a quota of 0 for none, and shows none in a HEAD.
_FULL = {"X-Container-Meta-Quota-Bytes": "1", "X-Container-Meta-Quota-Count": "1"}

new_key = account_key.new_key


@dataclasses.dataclass(frozen=True)
class Fetched:
    content: bytes = b""
    #: As the sender declared it.
    charset: str | None = None
    #: Which run of ``curl_cli`` sent it, if its header says.
    run: str | None = None


def container_for(mark: str) -> str:
    """The container of the resource with this ownership mark."""
    return mark.replace("heat:", "heat-signals-").replace(":", "-")


class Inbox:
    """Every method may be repeated. All but ``discard`` raise RemoteError if Swift fails."""

    def __init__(self, store: Store, container: str) -> None:
        self.store = store
        self.container = container
        self._digest = DIGESTS[0]
        #: Set by ``open`` where URLs are signed with the account's key.
        self.account_signer: Signer | None = None

    def open(self, key: str, headers: Mapping[str, str] | None = None) -> None:
        """Make the container, and prove that Swift takes the URLs that ``url`` gives."""
        self.store.put_container(self.container, {**(headers or {}), KEY_HEADER: key})
        if is_ceph(self.store.container(self.container)):
            # A delete may have been begun.
            self.store.edit_container(self.container, dict.fromkeys(map(_removal, _FULL), "x"))
            keys = account_key.ensure(self.store)
            self.account_signer = self._first_honoured(
                [Signer(each, digest, whole_path=True) for each in keys for digest in DIGESTS],
                "Ceph's gateway refuses temporary URLs signed with the account's key; it needs "
                "rgw_swift_account_in_url = true, and to be sent the path that the catalog gives",
            )
        else:
            self._digest = self._first_honoured(
                [Signer(key, digest) for digest in DIGESTS],
                "Swift refuses temporary URLs signed with a container's key; "
                "its proxy needs the tempurl middleware, with PUT and HEAD allowed",
            ).digest

    def reopen(self) -> str:
        """As ``open``, for a container that exists, with the key that it has. Returns that key."""
        key = self.store.container(self.container).get(KEY_HEADER) or new_key()
        self.open(key)
        return key

    def _first_honoured(self, signers: Sequence[Signer], refusal: str) -> Signer:
        for signer in signers:
            if self.store.honours(self.container, signer):
                return signer
        # A proxy may not know the key yet.
        raise RemoteError(refusal, Verdict.RETRY, request="probe", patience=5)

    def url(
        self,
        object_name: str,
        key: str,
        expires: int = NEVER,
        prefix: bool = False,
        method: str = "PUT",
    ) -> str:
        """Allows that method alone. Makes no request; ``open`` finds how it must be signed."""
        signer = self.account_signer or Signer(key, self._digest)
        return self.store.temp_url(self.container, object_name, signer, expires, prefix, method)

    def account_signs(self, url: str) -> bool:
        """Whether one of the keys that the account has now gives this object's URL."""
        endpoint, _, rest = url.partition(f"/{self.container}/")
        name, _, query = rest.partition("?")
        expires = int(urllib.parse.parse_qs(query)["temp_url_expires"][0])
        as_then = Store(endpoint, None)
        return any(
            as_then.temp_url(self.container, name, Signer(key, digest, True), expires) == url
            for key in account_key.existing(self.store)
            for digest in DIGESTS
        )

    def arrivals(self, before: str = "") -> dict[str, Entry]:
        """By object name. If the container is missing, the error is ``gone``."""
        return {entry.name: entry for entry in self.store.listing(self.container, before=before)}

    def fetch(self, entry: Entry, largest: int = body.LARGEST) -> Fetched | None:
        """None if it is not readable yet. A body that is too large is refused unseen."""
        body.check_size(entry.size, largest)
        # Only under object versioning do senders name their run in a header.
        if entry.size == 0 and entry.version is None:
            return Fetched()
        reply = self.store.download(self.container, entry, largest + 1)
        if reply is None:
            return None
        header = email.message.Message()
        header["Content-Type"] = reply.headers.get("Content-Type", "")
        run = sender.run_id(reply.headers.get(sender.RUN_HEADER))
        return Fetched(reply.content, header.get_content_charset(), run)

    def read(self, entry: Entry) -> Signal | None:
        """None if it is not readable yet: list again. Raises BadSignal for a bad body."""
        fetched = self.fetch(entry)
        return None if fetched is None else body.parse(fetched.content, fetched.charset)

    def discard(self, object_name: str) -> None:
        """It may fail, as it only keeps the listing short: the container goes with the resource."""
        with contextlib.suppress(RemoteError):
            self.store.delete(self.container, object_name)

    def erase(self, entries: Sequence[Entry]) -> Steps[None]:
        yield from tasks.for_each(
            lambda entry: self.store.delete(self.container, entry.name, entry.version), entries
        )

    def remove(self, headers: Mapping[str, str] | None = None) -> Steps[None]:
        """Shut senders out, then delete every object, every version and the container."""
        with unless_gone():
            closed = {**(headers or {}), _removal(KEY_HEADER): "x"}
            if is_ceph(self.store.container(self.container)):
                closed |= _FULL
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


def _removal(header: str) -> str:
    return header.replace("X-", "X-Remove-", 1)
