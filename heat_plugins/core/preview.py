"""What a dry run says of a resource's machines."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Change:
    """One line of a plan, as users see it. It never holds a secret or user data."""

    machine: str
    #: ADD, TAKE_OVER, CONFIGURE, REINSTALL, REPLACE, RELEASE, RETAIN or REFUSE.
    action: str
    wipes: bool
    reasons: tuple[str, ...] = ()
    #: False if it depends on a value that is not known until the update runs.
    certain: bool = True
