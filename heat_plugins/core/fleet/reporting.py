"""Showing a fleet's status where Heat's own clients look: in its reason and its metadata."""

import math
from collections.abc import Sequence
from typing import Any

from oslo_db import exception as db_errors
from oslo_log import log
from typing_extensions import Self

from heat_plugins.core import clock
from heat_plugins.core.engine import database, reasons
from heat_plugins.core.errors import PluginError
from heat_plugins.core.fleet.members import MemberStore
from heat_plugins.core.protocol import STATUS_KEY
from heat_plugins.core.resource import Reconciler
from heat_plugins.core.status import FleetStatus

LOG = log.getLogger(__name__)

#: Seconds between changes of the reason: at least so many, and so many for each member.
LEAST_PAUSE, PAUSE_FOR_EACH = 2.0, 0.01


class Reporting(Reconciler):
    """A type fills in ``fleet_status``."""

    _next_showing = -math.inf
    _has_news = False

    def fleet_status(self, states: Sequence[Any], *, at_work: bool) -> FleetStatus:
        """From what Heat has stored, with no request to MAAS."""
        raise NotImplementedError

    def _store(self) -> MemberStore[Any]:
        raise NotImplementedError

    @property
    def is_at_work(self) -> bool:
        return self.status == self.IN_PROGRESS

    @property
    def root_name(self) -> str:
        """The name by which commands know the stack."""
        if not self.stack.owner_id:
            return self.stack.name
        return database.stack_and_parents(self.stack.id)[-1].name

    def reader(self) -> Self:
        """A copy that works from the accepted properties, and leaves this one's action alone."""
        # Heat's constructor wants a definition, so copy.copy cannot be used.
        reader = object.__new__(type(self))
        reader.__dict__.update(vars(self))
        reader.begin_preview()
        return reader

    def note_progress(self, store: MemberStore[Any], *, changed: bool, urgent: bool) -> None:
        """Call it often while members are at work."""
        self._has_news |= changed
        if urgent or (self._has_news and clock.now() >= self._next_showing):
            members = store.members
            self._has_news = False
            self._next_showing = clock.now() + max(LEAST_PAUSE, PAUSE_FOR_EACH * len(members))
            self.show_status([member.state for member in members], at_work=True)

    def show_status(self, states: Sequence[Any] | None = None, *, at_work: bool) -> None:
        """A failure keeps its own reason."""
        if self.status == self.FAILED or self.action == self.SUSPEND:
            return
        status = self._status(states, at_work=at_work)
        if status and (reason := str(status)) != self.status_reason:
            try:
                with self.writing():
                    reasons.replace(self, reason)
            except db_errors.DBError:
                LOG.warning("Could not save the status reason of %s", self)

    def _status(self, states: Sequence[Any] | None = None, *, at_work: bool) -> FleetStatus | None:
        """Nothing fails for want of a status."""
        if self.id is None or self.external_id is not None or self.action == self.INIT:
            return None
        try:
            if self.ledger.get("adopting"):
                return None
            if states is None:
                states = [member.state for member in self._store().members]
            return self.fleet_status(states, at_work=at_work)
        except (PluginError, ValueError, db_errors.DBError) as error:
            LOG.warning("%s has no status to show: %s", self, type(error).__name__)
            return None

    def state_set(
        self, action: str, status: str, reason: str = reasons.PLAIN, *args: Any, **kwargs: Any
    ) -> None:
        has_ended = (action, self.IN_PROGRESS, self.COMPLETE) == (*self.state, status)
        if has_ended and reason == reasons.PLAIN and action not in (self.DELETE, self.SUSPEND):
            reason = str(self._status(at_work=False) or reason)
        super().state_set(action, status, reason, *args, **kwargs)

    def accept_signal(self, details: Any) -> None:
        super().accept_signal(details)
        if not self.is_at_work:
            self.show_status(at_work=False)

    def metadata_get(self, refresh: bool = False) -> Any:
        """Heat's own clients show metadata, and reading it costs MAAS nothing."""
        stored = super().metadata_get(refresh) or {}
        metadata = {key: value for key, value in stored.items() if key != STATUS_KEY}
        # Heat also reads it in actions and dry runs, where nobody sees it.
        if self._operation is None and (status := self._status(at_work=self.is_at_work)):
            metadata[STATUS_KEY] = {"status": status.as_json()}
        return metadata
