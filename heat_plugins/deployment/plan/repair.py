"""``repair``: which step each member that is in trouble is due. Nothing here makes a request."""

import dataclasses
from collections.abc import Container, Mapping
from typing import Any

from heat_plugins.core.fleet.plan import Action

KEY = "heat_plugins.repair"
#: Seconds of health after which a place's earlier steps no longer count against it.
FORGIVEN_AFTER = 3600
#: The least wait before a second step. It doubles with each further one.
LEAST_BACKOFF = 30
#: As many records as fit in one data value.
MOST_RECORDS = 600
#: Seconds between tries to bring a member back as it is, and for which a failed one is evidence.
REJOIN_EVERY, EVIDENCE_LASTS = 1800, 600
#: It is no step, and disturbs nothing: the member goes through its hooks again.
REJOIN = Action.KEEP.value


@dataclasses.dataclass(frozen=True)
class Record:
    """Of one place, so that a replacement inherits the steps that have been tried."""

    unhealthy_since: int | None = None
    tried: int = 0
    last_tried: int = 0
    #: When it was last asked to rejoin.
    rejoined: int = 0


@dataclasses.dataclass(frozen=True)
class Trouble:
    """A member that is unhealthy now, or else one that runs and is out of service."""

    is_unhealthy: bool
    #: The steps that could be carried out on it.
    possible: Container[str]
    #: When it last failed to come into service by a fault of its own.
    failed_at: int | None = None

    @property
    def counts(self) -> bool:
        return self.is_unhealthy or self.failed_at is not None


@dataclasses.dataclass(frozen=True)
class Decision:
    records: dict[int, Record]
    steps: dict[int, str]
    #: Why unhealthy members are left as they are for good, or until others recover.
    stalled: str | None = None


def decide(
    options: Mapping[str, Any],
    records: Mapping[int, Record],
    troubles: Mapping[int, Trouble],
    now: int,
    elsewhere: int = 0,
) -> Decision:
    """By place. ``elsewhere`` are unhealthy outside this resource, and count too."""
    after = {
        index: Record(None, record.tried, record.last_tried)
        for index, record in records.items()
        if record.tried and now - record.last_tried < FORGIVEN_AFTER
    }
    steps, stalled = {}, None
    if (sick := sum(it.counts for it in troubles.values()) + elsewhere) > options["max_unhealthy"]:
        stalled = (
            f"{sick} members are unhealthy, more than max_unhealthy ({options['max_unhealthy']})"
        )
    too_many = stalled is not None
    for index in sorted(troubles)[: max(MOST_RECORDS - len(after), 0)]:
        trouble, record = troubles[index], records.get(index, Record())
        since = record.unhealthy_since or now
        record = after[index] = dataclasses.replace(record, unhealthy_since=since)
        left = [
            (number, step)
            for number, step in enumerate(options["steps"], 1)
            if number > record.tried and step in trouble.possible
        ]
        due = since + max(options["after"], LEAST_BACKOFF * bool(record.tried)) * 2**record.tried
        is_due = bool(left) and now >= due and not too_many
        if is_due and (trouble.is_unhealthy or _has_just_failed(trouble, record, due, now)):
            number, steps[index] = left[0]
            after[index] = Record(None, number, now)
        elif not trouble.is_unhealthy and (
            now - record.rejoined >= REJOIN_EVERY or (is_due and record.rejoined < due)
        ):
            steps[index], after[index] = REJOIN, dataclasses.replace(record, rejoined=now)
        elif trouble.counts and not (left or too_many):
            stalled = "every step has been tried" if record.tried else "no step is possible"
    return Decision(after, steps, stalled)


def interrupted(places: Mapping[str, Any]) -> dict[str, Any]:
    """The stored records after other work, in which nobody looked: each wait begins anew."""
    records = {index: Record(*stored) for index, stored in places.items()}
    return {
        index: dataclasses.astuple(Record(None, record.tried, record.last_tried))
        for index, record in records.items()
    }


def _has_just_failed(trouble: Trouble, record: Record, due: int, now: int) -> bool:
    """Being out of service is not sickness. Failing to rejoin once the step is due is."""
    failed_at = trouble.failed_at or 0
    return due <= record.rejoined <= failed_at and now - failed_at < EVIDENCE_LASTS
