"""Bringing a journal up to date with a handle's container."""

from heat_plugins.core import tasks
from heat_plugins.core.errors import PluginError
from heat_plugins.core.steps import Steps
from heat_plugins.swift import body, sender
from heat_plugins.swift.address import SENDERS, Address, Arrival
from heat_plugins.swift.inbox import Inbox
from heat_plugins.swift.journal import Journal, Record
from heat_plugins.swift.store import Entry, Store

#: For one handle, repeats of an id included.
MOST_SIGNALS = 5_000
MOST_BYTES = 8 * 2**20
#: For the container that Heat's own handles share within a stack.
MOST_SHARED = 100_000
#: What Heat's own handle writes first.
PLACEHOLDER = b"in progress"


class TooManySignals(PluginError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"the handle has received more than {what}, which is the limit; "
            "mark it unhealthy and update the stack, for an empty one with a new URL"
        )


def collect(store: Store, address: Address, journal: Journal) -> Steps[int]:
    """One listing, and one fetch for each new signal. Returns how many are not readable yet."""
    most = MOST_SHARED if address.built_in else MOST_SIGNALS
    listing = store.listing(address.container, versions=not address.built_in, enough=most)
    new = {a.entry: a for a in address.arrivals(listing) if a.key not in journal.records}
    sizes = [record.size for record in journal.records.values()] + [entry.size for entry in new]
    if len(sizes) > MOST_SIGNALS or len(listing) > most:
        raise TooManySignals(f"{MOST_SIGNALS} signals")
    if sum(size for size in sizes if size <= body.LARGEST) > MOST_BYTES:
        raise TooManySignals(f"{MOST_BYTES // 2**20} MiB of signals")

    inbox = Inbox(store, address.container)
    fetched: list[Record] = []

    def fetch(entry: Entry) -> None:
        if record := _record(inbox, new[entry], address.built_in):
            fetched.append(record)

    try:
        yield from tasks.for_each(fetch, list(new))
    finally:
        journal.add(fetched)
    return len(new) - len(fetched)


def _record(inbox: Inbox, arrival: Arrival, built_in: bool) -> Record | None:
    where = (arrival.key, arrival.moment, arrival.entry.size)
    try:
        fetched = inbox.fetch(arrival.entry)
        if fetched is None:
            return None
        if built_in and fetched.content == PLACEHOLDER:
            return Record(*where)
        run = fetched.run or sender.run_id(arrival.name.removeprefix(SENDERS))
        signal = body.parse(fetched.content, fetched.charset)
        return Record(*where, signal=signal, sending=run and f"{run}:{arrival.entry.etag}")
    except body.BadSignal as error:
        return Record(*where, fault=error.cause)
