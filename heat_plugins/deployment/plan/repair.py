"""``repair``: which step each unhealthy member is due. Nothing here makes a request."""

import dataclasses
from collections.abc import Mapping
from typing import Any

KEY = "heat_plugins.repair"
#: Seconds of health after which a place's earlier steps no longer count against it.
FORGIVEN_AFTER = 3600
#: The least wait before a second step. It doubles with each further one.
LEAST_BACKOFF = 30
#: As many records as fit in one data value.
MOST_RECORDS = 600


@dataclasses.dataclass(frozen=True)
class Record:
    """Of one place, so that a replacement inherits the steps that have been tried."""

    unhealthy_since: int | None = None
    tried: int = 0
    last_tried: int = 0


@dataclasses.dataclass(frozen=True)
class Decision:
    records: dict[int, Record]
    steps: dict[int, str]
    #: Why unhealthy members are left as they are for good, or until others recover.
    stalled: str | None = None


def decide(
    options: Mapping[str, Any],
    records: Mapping[int, Record],
    unhealthy: Mapping[int, bool],
    now: int,
) -> Decision:
    """``unhealthy`` says, for each such place, whether its machine could be rebooted."""
    after = {
        index: dataclasses.replace(record, unhealthy_since=None)
        for index, record in records.items()
        if record.tried and now - record.last_tried < FORGIVEN_AFTER
    }
    for index in sorted(unhealthy)[: max(MOST_RECORDS - len(after), 0)]:
        record = records.get(index, Record())
        after[index] = dataclasses.replace(record, unhealthy_since=record.unhealthy_since or now)
    if len(unhealthy) > options["max_unhealthy"]:
        return Decision(after, {}, f"more than max_unhealthy ({options['max_unhealthy']}) are")
    steps, stalled = {}, None
    for index in unhealthy.keys() & after.keys():
        record = after[index]
        left = [
            (number, step)
            for number, step in enumerate(options["steps"], 1)
            if number > record.tried and (step != "REBOOT" or unhealthy[index])
        ]
        wait = max(options["after"], LEAST_BACKOFF * bool(record.tried)) * 2**record.tried
        if not left:
            stalled = "every step has been tried"
        elif now - (record.unhealthy_since or now) >= wait:
            number, steps[index] = left[0]
            after[index] = Record(None, number, now)
    return Decision(after, steps, stalled)
