"""The account's key for temporary URLs, which Ceph's gateway needs. It is never changed or removed.

No request sets a key only if there is none. But of those who create one container, exactly one is
answered 201, so a container serves as a lock among all engines.
"""

import email.utils
import hashlib
import secrets

from heat_plugins.core import pending
from heat_plugins.core.errors import RemoteError, Verdict, unless_gone
from heat_plugins.swift.store import TIMEOUT, Store

#: We set the second, since Heat's own handle and most people set the first without a lock.
HEADERS = ("X-Account-Meta-Temp-URL-Key", "X-Account-Meta-Temp-URL-Key-2")
#: Seconds after which the lock's holder has read and written, or never will.
LOCK_LIFE = 2 * TIMEOUT + pending.LANDS_WITHIN


def new_key() -> str:
    return secrets.token_hex(32)


def existing(store: Store) -> list[str]:
    headers = store.account_headers()
    return [key for name in HEADERS if (key := headers.get(name))]


def lock_of(store: Store) -> str:
    # Unless the gateway has tenants, all accounts share one set of container names.
    return f"heat-signals-lock-{hashlib.sha256(store.account.encode()).hexdigest()[:32]}"


def ensure(store: Store) -> list[str]:
    """The account's keys, after setting one if it has none. Repeat it after a transient error."""
    lock = lock_of(store)
    if not (keys := existing(store)):
        _take(store, lock)
        if not existing(store):
            # If this fails the lock stays, as the write may still land.
            store.edit_account({HEADERS[1]: new_key()})
        keys = existing(store)
    # Once there is a key the lock guards nothing, whoever left it.
    store.delete_container(lock)
    return keys


def _take(store: Store, lock: str) -> None:
    if store.put_container(lock, {}):
        return
    if _age(store, lock) > LOCK_LIFE:
        store.delete_container(lock)
    raise RemoteError(
        f"another resource holds the container {lock} while it sets the account's key",
        Verdict.RETRY,
        request="lock",
    )


def _age(store: Store, container: str) -> float:
    """By the store's own clock. One that has just gone is as good as new."""
    with unless_gone():
        headers = store.container(container)
        now = email.utils.parsedate_to_datetime(headers["Date"])
        return now.timestamp() - float(headers["X-Timestamp"])
    return 0.0
