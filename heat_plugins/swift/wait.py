"""OS::Swift::Signal."""

import contextlib
import math
from collections.abc import Callable, Mapping
from typing import Any

from heat.engine import constraints, function
from oslo_log import log

from heat_plugins.core import clock, retry, schema
from heat_plugins.core.errors import InvalidProperty, Overdue, PluginError, RemoteError, unless_gone
from heat_plugins.core.properties import Properties
from heat_plugins.core.steps import Run, Steps, finish, nothing, pause_until
from heat_plugins.swift import access
from heat_plugins.swift.address import Address
from heat_plugins.swift.collector import collect
from heat_plugins.swift.handle import VERSIONING, SignalHandle
from heat_plugins.swift.journal import Journal
from heat_plugins.swift.resource import SwiftResource
from heat_plugins.swift.store import Store
from heat_plugins.swift.summary import Summary, reasons

LOG = log.getLogger(__name__)

#: Seconds for which Swift may list what it cannot serve, or deny a container that it has.
LAG = 30.0

LOSSY = (
    "the handle has no object versioning, so signals sent to its endpoint at the same time "
    "can be lost; {}"
)
USE_CURL_CLI = LOSSY.format("send them with curl_cli, which loses none")
RENEW = LOSSY.format("Heat's own type made it: mark it unhealthy and update for a new one")


class _Spell:
    """Times how long something has been so without a break."""

    _since = math.inf

    def outlasts(self, so: bool, seconds: float) -> bool:
        self._since = min(self._since, clock.now()) if so else math.inf
        return clock.now() - self._since >= seconds


class Signal(SwiftResource):
    """Waits until ``count`` signals of success have been sent to an ``OS::Swift::SignalHandle``.

    A signal is a PUT of an optional JSON object with ``status`` (SUCCESS or FAILURE), ``reason``,
    ``data`` and ``id``. A later signal replaces an earlier one with the same id, and a FAILURE
    ends the wait at once.
    """

    TYPE_NAME = "OS::Swift::Signal"

    properties_schema = {
        "handle": schema.text(
            "The URL of a handle in the same stack, from get_resource. "
            "Another handle makes a new resource, which waits afresh.",
            required=True,
        ),
        "timeout": schema.Schema(
            schema.Schema.NUMBER,
            "Seconds to wait, from the start of a create or an update.",
            required=True,
            update_allowed=True,
            constraints=[constraints.Range(1, 43200)],
        ),
        "count": schema.integer(
            "How many signals of success to wait for. Raising it waits for the rest.",
            least=1,
            most=1000,
            default=1,
        ),
    }
    attributes_schema = {
        "data": schema.attribute("JSON text that maps each signal's id to its data."),
        "signals": schema.attribute(
            "Each signal as a map of id, status, reason and data, oldest first.", "List"
        ),
    }

    _summary: Summary | None = None

    def vet(self, props: Properties) -> None:
        if props.get("handle") is not None:
            Address.of(props["handle"])
        if "timeout" in props and math.isnan(props["timeout"] or 0):
            raise InvalidProperty("timeout", "must be a number from 1 to 43200")

    def validate(self) -> None:
        super().validate()
        # Advice must not stop a stack; and the count may not be known yet.
        with contextlib.suppress(PluginError, ValueError):
            if self.properties["count"] > 1 and not access.store_for(self).offers(VERSIONING):
                LOG.warning("%s in stack %s: %s", self.name, self.stack.name, USE_CURL_CLI)

    def needs_replacement(self, props: Properties) -> bool:
        if self.unhealthy:
            return True
        # A dry run has a stand-in for the URL. That raises here, and so foretells no replacement.
        Address.of(props["handle"] or "")
        return props["handle"] != self.wanted["handle"]

    def reconcile(self) -> Steps[None]:
        address, count = Address.of(self.wanted["handle"]), self.wanted["count"]
        if self.ledger.get("met", 0) >= count:
            return
        if address.stack_id != self.stack.id and not self._refers_to_handle():
            raise InvalidProperty("handle", "belongs to another stack")
        self.resource_id_set(address.container)
        self._summary = None
        yield from self._wait(address, count, self.deadline(self.wanted["timeout"]))
        self.ledger.put(met=count)

    def _refers_to_handle(self) -> bool:
        """An adopted handle's URL still has the id of the stack that made it."""
        given = self.definition.properties(self.properties_schema, self.context).data
        registry = self.stack.env.registry
        for other in function.dependencies(given):
            if other.FnGetRefId() == self.wanted["handle"]:
                kind = self.stack.defn.resource_definition(other.name).resource_type
                if registry.get_class_to_instantiate(kind, other.name) is SignalHandle:
                    return True
        return False

    def _wait(self, address: Address, count: int, deadline: float) -> Steps[None]:
        journal = Journal(self)
        store = None
        failures = 0
        behind, missing = _Spell(), _Spell()
        while True:
            # The last look starts after the deadline, so it sees all that came before.
            last = clock.now() >= deadline
            trouble, unread = None, 0
            try:
                store = store or self._store(address, warn=count > 1)
                unread = yield from collect(store, address, journal)
            except RemoteError as error:
                if not (error.transient or error.gone):
                    raise
                trouble = error
            finally:
                journal.save()
            summary = self._judge(journal)
            if missing.outlasts(trouble is not None and trouble.gone, LAG):
                raise PluginError(f"the handle's container {address.container} does not exist")
            # What has not been read may be a FAILURE, so it holds a success back for a while.
            read_enough = behind.outlasts(unread > 0, LAG) or not (unread or trouble)
            if len(summary.successes) >= count and (read_enough or last):
                self._summary = summary
                return
            if last:
                cause = f" (at the end, {trouble})" if trouble else ""
                raise Overdue(f"timed out: {summary.progress(count)}{cause}")
            failures = failures + 1 if trouble else 0
            if trouble:
                delay = retry.delay_after(trouble, failures)
                yield from pause_until(min(deadline, clock.now() + delay))
            else:
                yield None

    def _store(self, address: Address, warn: bool = False) -> Store:
        store = access.store_for(self)
        # Heat's own handle assumes the prefix AUTH_, whatever the catalog says.
        if address.account not in (store.account, f"AUTH_{self.context.project_id}"):
            raise InvalidProperty("handle", "belongs to another Swift account")
        if warn and (address.built_in or not store.offers(VERSIONING)):
            self.report(f"Warning: {RENEW if address.built_in else USE_CURL_CLI}")
        return store

    def _judge(self, journal: Journal) -> Summary:
        records = list(journal.records.values())
        summary = Summary(records)
        if summary.failures:
            raise PluginError(reasons(summary.failures))
        # Nothing can replace a bad body, so it fails one action and the next goes past it.
        if faults := [each.fault for each in records[self.ledger.get("judged", 0) :] if each.fault]:
            self.ledger.put(judged=len(records))
            others = f" (nor can {len(faults) - 1} more)" if faults[1:] else ""
            raise PluginError(
                f"a signal cannot be read{others}: {faults[0]}. Update the stack to wait on"
            )
        return summary

    def dispose(self) -> Steps[None]:
        """The signals are the handle's."""
        yield from nothing()

    def inspect(self) -> Steps[None]:
        address, journal = Address.of(self.wanted["handle"]), Journal(self)
        # The handle's own check reports a container that is gone.
        with unless_gone():
            yield from collect(self._store(address), address, journal)
        journal.save()
        summary = Summary(journal.records.values())
        if len(summary.successes) < self.wanted["count"]:
            self.ledger.put(met=None)
            raise PluginError(reasons(summary.failures) or summary.progress(self.wanted["count"]))

    def handle_adopt(self, resource_data: Mapping[str, Any] | None = None) -> Run:
        # Heat's own type saves no id.
        handed = dict(resource_data or {})
        return super().handle_adopt(
            handed | {"resource_id": handed.get("resource_id") or self.name}
        )

    def attribute(self, name: str) -> Any:
        summary = self._signals_so_far()
        return summary.data() if name == "data" else summary.signals()

    def _read(self, read: Callable[[], Any]) -> Any:
        if self.resource_id is None and self.action != self.INIT and not self.ledger.get("mark"):
            return retry.read(read)  # Heat's own type made it, and saved no id.
        return super()._read(read)

    def _signals_so_far(self) -> Summary:
        """Late signals too, at the cost of one listing for all attributes together."""
        if self._summary is None:
            address, journal = Address.of(self.wanted["handle"]), Journal(self)
            if self.status == self.IN_PROGRESS and self.ledger.get("running"):
                # The wait is fetching them; doing so here too could outlast Heat's RPC timeout.
                return Summary(journal.records.values())
            known = bool(journal.records)
            try:
                with unless_gone():
                    finish(collect(self._store(address), address, journal))
            except PluginError as error:
                if not known:
                    raise
                LOG.warning("%s shows only the signals that it has kept: %s", self.name, error)
            self._summary = Summary(journal.records.values())
        return self._summary
