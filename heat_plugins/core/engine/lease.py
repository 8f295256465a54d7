"""One writer: a resource's data is written only in a transaction that shows who holds it.

An action of Heat's holds the resource by Heat's own lock. A request has no such lock, and holds it
by a lease, which is one more data value. An engine that wakes from a freeze finds that it holds
neither, and its work ends at once.
"""

import contextlib
import dataclasses
import json
import math
from collections.abc import Iterator
from typing import Any

from heat.common import service_utils
from heat.db import models
from heat.engine import resource as heat_resource
from oslo_db import exception as db_errors

from heat_plugins.core import clock, ledger, shared
from heat_plugins.core.engine import database

KEY = "heat_plugins.lease"
#: Seconds without any poll in an engine, or of one resource, after which the engine may have been
#: taken for dead. Hundreds of waiting resources are each polled less often than the first.
LATE, VERY_LATE = 2.0, 30.0


class Superseded(Exception):
    """Another holds the resource now. It is no PluginError, so that no step goes on after it."""


@dataclasses.dataclass(frozen=True)
class Lease:
    token: str
    engine: str
    #: The time after which it is over, even if its engine lives.
    until: float

    @classmethod
    def load(cls, text: str | None) -> "Lease | None":
        return cls(**json.loads(text)) if text else None

    def dump(self) -> str:
        return json.dumps(dataclasses.asdict(self))

    def is_live(self, context: Any) -> bool:
        # A busy engine can miss one question.
        tries = (service_utils.engine_alive(context, self.engine) for _ in range(2))
        return clock.now() < self.until and any(tries)


def stored(resource_id: int) -> Lease | None:
    return Lease.load(database.value_of(resource_id, KEY))


@dataclasses.dataclass
class _Pulse:
    """When an engine last polled anything, and when it last went on after a pause."""

    polled_at: float = -math.inf
    woke_at: float = -math.inf


class Fenced(heat_resource.Resource):
    """A resource whose writes fail with Superseded once it is no longer the one that holds it."""

    resource_id: str | None
    _data: dict[str, str] | None
    _locked = False
    _lease: Lease | None = None
    _polled_at = math.inf

    def data_set(self, key: str, value: str, redact: bool = False) -> None:
        # Heat reads a value before it writes it, and every value afterwards. A large group writes
        # its members all the time, and so is spared both.
        known = self._data if key.startswith(ledger.MEMBERS_PREFIX) and not redact else None
        with self.writing():
            if not (known and database.overwrite(self.context, self.id, key, value)):
                super().data_set(key, value, redact)
        if known:
            self._data = known | {key: value}

    def data_delete(self, key: str) -> bool:
        with self.writing():
            return super().data_delete(key)

    def resource_id_set(self, inst: str | None) -> None:
        with self.writing():
            super().resource_id_set(inst)

    def reload(self) -> None:
        """Read the data and the id again, as another holder may have changed them."""
        self._data = None
        if row := database.resource_row(self.id):
            self.resource_id = row.physical_resource_id

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """One transaction. A copy that holds nothing, such as a signal's, is not held back."""
        if not (self._locked or self._lease):
            yield
            return
        with self._row_locked() as (row, lease):
            if self._lease:
                holds = lease == self._lease
            else:
                ours = (self._calling_engine_id, self._atomic_key)
                holds = row is not None and (row.engine_id, row.atomic_key) == ours
            if not holds:
                raise Superseded(f"another engine has taken {self.name} over")
            yield

    def confirm_if_late(self) -> None:
        """Call it at each poll. After a pause, it proves the hold before any step goes on.

        Without a database no step can save its intent, so it asks again at the next poll.
        """
        engine = self._lease.engine if self._lease else self._calling_engine_id
        pulse, now = shared.get(("pulse", engine), _Pulse), clock.now()
        if now - pulse.polled_at > LATE:
            pulse.woke_at = now
        pulse.polled_at = now
        with contextlib.suppress(db_errors.DBConnectionError):
            if self._polled_at < max(pulse.woke_at, now - VERY_LATE):
                with self.writing():
                    pass
            self._polled_at = clock.now()

    @contextlib.contextmanager
    def writing_if_idle(self) -> Iterator[bool]:
        """One transaction on the present data. False if anything holds the resource."""
        with self._row_locked() as (row, found):
            self.reload()
            yield row is not None and row.status != self.IN_PROGRESS and found is None

    def take_lease(self, lease: Lease, instead_of: Lease | None) -> bool:
        """False if an action holds the resource, or if its lease is not the one that was seen."""
        with self._row_locked() as (row, found):
            if row is None or row.status == self.IN_PROGRESS or found != instead_of:
                return False
            self.data_set(KEY, lease.dump())
        self._lease = lease
        self.reload()
        return True

    @property
    def is_leased(self) -> bool:
        """Whether a request holds the resource, as of this copy's data."""
        return KEY in self.data()

    @property
    def lease_token(self) -> str:
        assert self._lease is not None
        return self._lease.token

    def end_lease(self) -> None:
        with contextlib.suppress(Superseded):
            self.data_delete(KEY)

    @contextlib.contextmanager
    def _row_locked(self) -> Iterator[tuple[Any, Lease | None]]:
        """Whatever uses the resource's context inside it joins the same transaction."""
        table = models.Resource
        with database.transaction(self.context) as session:
            rows = session.query(table.engine_id, table.atomic_key, table.status)
            row = rows.filter_by(id=self.id).with_for_update().one_or_none()
            if self._locked:
                yield row, None
                return
            values = session.query(models.ResourceData.value)
            yield row, Lease.load(values.filter_by(resource_id=self.id, key=KEY).limit(1).scalar())

    def _store_with_lock(self, rs: dict[str, Any], lock: Any) -> None:
        super()._store_with_lock(rs, lock)
        self._locked = lock == self.LOCK_ACQUIRE
