"""What a dry run says of a machine, and the names under which commands ask an engine."""

import dataclasses
from collections.abc import Iterable, Mapping

#: The key of the plan in the reply of a dry run.
PLAN_KEY = "heat_plugins_plan"
#: A file that a dry run may send: "update", or "delete" with an empty template.
REQUEST_FILE = "heat-plugins.plan"
#: A file that makes an update look at every resource, changed or not.
CONVERGE_FILE = "heat-plugins.converge"
#: The file in which an update carries the request of a signal.
SIGNAL_FILE = "heat-plugins.request"
#: Attributes that only `resource show --with-attr` reaches. A system id follows the log's.
STALLED_ATTRIBUTE = "heat_plugins.stalled"
MEMBERS_ATTRIBUTE = "heat_plugins.members"
LOG_ATTRIBUTE = "heat_plugins.log."
#: Words of refusals by which commands tell a resource that a request is not meant for.
NO_REPAIR = "has no repair property"
NO_CANARY = "is not waiting at a canary"
#: Phases of a member that commands act on.
IN_SERVICE = "in service"
AWAITING_APPROVAL = "awaiting approval"
#: Words by which a command tells that ``protect`` stopped a delete.
PROTECTED = "protect forbids"


@dataclasses.dataclass(frozen=True)
class Change:
    """One line of a plan, as users see it. It never holds a secret or user data."""

    machine: str
    #: ADD, TAKE_OVER, CONFIGURE, REBOOT, REINSTALL, REPLACE, RELEASE, RETAIN or REFUSE.
    action: str
    wipes: bool
    reasons: tuple[str, ...] = ()
    #: False if it depends on a value that is not known until the update runs.
    certain: bool = True

    def possibly(self, *reasons: str) -> "Change":
        return dataclasses.replace(self, certain=False, reasons=(*self.reasons, *reasons))


def causes_among(names: Iterable[str], unknown: Mapping[str, str]) -> tuple[str, ...]:
    """Why those of the properties whose values are not known yet may change."""
    return tuple(f"{it} depends on {unknown[it]}, which changes" for it in names if it in unknown)
