"""One real signal, sent as a machine would send it, to a container that is removed afterwards."""

import functools
import json
import uuid
from collections.abc import Mapping
from typing import Any

from heat_plugins.cli.checks.site import TIMEOUT
from heat_plugins.core import clock, http, retry
from heat_plugins.core.errors import RemoteError, Verdict
from heat_plugins.core.steps import Steps, finish, nothing
from heat_plugins.swift import inbox
from heat_plugins.swift.address import SENDERS
from heat_plugins.swift.store import Store

#: Seconds for which the URL is good.
LIFE = 600
#: Seconds between looks at a step that waits.
TICK = 0.2


def round_trip(store: Store, tls: Mapping[str, Any]) -> None:
    """Raises PluginError unless the signal is taken, listed and read back."""
    box = inbox.Inbox(store, f"heat-signals-doctor-{uuid.uuid4()}")
    try:
        finish(retry.repeat(functools.partial(_exchange, box, inbox.new_key(), tls)), TICK)
    finally:
        finish(retry.repeat(box.remove), TICK)


def _exchange(box: inbox.Inbox, key: str, tls: Mapping[str, Any]) -> Steps[None]:
    box.open(key)
    name = f"{SENDERS}doctor"
    path, _, query = box.url(SENDERS, key, int(clock.now()) + LIFE, prefix=True).partition("?")
    with http.new_session() as session:
        url, options = f"{path}doctor?{query}", {"data": json.dumps({"data": name}), **tls}
        try:
            reply = http.send(session, "PUT", url, service="Swift", timeout=TIMEOUT, **options)
            if not reply.ok:
                raise reply.error(http.readable(reply.text, [query]))
        except RemoteError as error:
            error.patience = 3  # Someone is waiting for the answer.
            raise
    entry = box.arrivals().get(name)
    signal = entry and box.read(entry)
    if not signal or signal.data != name:
        raise RemoteError("the signal was taken, but cannot be read", Verdict.RETRY, patience=5)
    yield from nothing()
