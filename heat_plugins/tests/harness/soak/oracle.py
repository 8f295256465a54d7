"""What the soak's users have asked for, and whether that allows a wipe.

It knows only the templates, the stack's row in Heat's database and what MAAS has seen. It uses
nothing of the product.
"""

import dataclasses
import email
import json
import math

#: Seconds for which an operation that has just ended may still act.
GRACE = 2


@dataclasses.dataclass
class Wish:
    """One template, as it was sent."""

    properties: dict
    #: It has a typo or a null, so it could not be installed.
    spoilt: bool = False
    sibling_fails_after: int | None = None
    #: It leaves out the parameter that gives the user data.
    forgetful: bool = False
    #: What came with it agrees to no wipe.
    unasked: bool = False
    sent: float = 0

    @property
    def count(self):
        return self.properties.get("count", 1)


@dataclasses.dataclass(frozen=True)
class Operation:
    action: str
    #: Numbers of wishes. None is the empty template of a delete, or of a create's rollback.
    wish: int | None
    undone: int | None


def text_of(machine):
    """The template's user data, which is the first part where the machine has an agent."""
    whole = email.message_from_string(machine["user_data"] or "")
    if not whole.is_multipart():
        return machine["user_data"]
    return whole.get_payload(0).get_payload(decode=True).decode()


class Forecast:
    """The wipes that a plan named, and the machines that its stack had then."""

    def __init__(self, plan, held, now):
        wipes = [line for line in plan.machines if line["wipes"]]
        self.named = {line["machine"] for line in wipes}
        self._certain = {line["machine"] for line in wipes if line["certain"]}
        self._before = {machine["hostname"]: machine for machine in held}
        self._made = now

    def misses(self, machine, sent):
        """Whether this is the first wipe of a machine that the plan saw and did not name."""
        name = machine["hostname"]
        first = name in self._before and self._before[name]["releases"] == machine["releases"]
        return first and name not in self.named and sent > self._made

    def spared(self, machines):
        """Those of the certain wipes that have not happened."""
        after = {machine["hostname"]: machine["releases"] for machine in machines}
        return sorted(
            name
            for name in self._certain & self._before.keys()
            if self._before[name]["status"] in ("Deployed", "Deploying")
            and after[name] == self._before[name]["releases"]
        )


class Oracle:
    """For one stack. A template's description is the number of its wish."""

    def __init__(self, heat):
        self._heat = heat
        self.stack = None
        self.wishes = []
        self.unhealthy = False
        #: The hostname and the count of installs of each that a request or a repair may wipe.
        self.requested = set()
        #: Alarms that have yet to remove a member of a scaling group, and the members that went.
        self.shrinks, self._shrunk = 0, set()
        #: The last wish that the whole stack was seen to reach.
        self.completed = None
        #: When each operation was last seen in progress.
        self._seen = {}

    def _wish_in(self, template_id):
        rows = self._heat.database.rows(
            "SELECT template FROM raw_template WHERE id = ?", template_id
        )
        number = json.loads(rows[0][0]).get("description", "") if rows else ""
        return int(number) if number.isdigit() else None

    @property
    def current(self):
        """The wish that the stack's template is, whether or not it was reached."""
        query = "SELECT raw_template_id FROM stack WHERE id = ?"
        rows = self._heat.database.rows(query, self.stack.id)
        number = self._wish_in(rows[0][0]) if rows else None
        return None if number is None else self.wishes[number]

    def look(self):
        """Note the operation that is current now, if any."""
        query = (
            "SELECT action, status, raw_template_id, prev_raw_template_id FROM stack WHERE id = ?"
        )
        for action, status, template, previous in self._heat.database.rows(query, self.stack.id):
            if status == "IN_PROGRESS":
                undone = self._wish_in(previous) if action == "ROLLBACK" else None
                self._seen[Operation(action, self._wish_in(template), undone)] = self._heat.now()
            elif status == "COMPLETE" and action in ("CREATE", "UPDATE", "RESTORE"):
                self.completed = self._wish_in(template)

    def allows_wipe(self, machine, holder, installed_at, held, moment):
        """For a request sent at ``moment``. The stack ``holder`` has ``held`` machines."""
        self.look()
        if (machine["hostname"], machine["installs"]) in self.requested or holder in self._shrunk:
            return True
        current = [operation for operation, seen in self._seen.items() if seen >= moment - GRACE]
        if any(self._asks(operation, machine, installed_at, held) for operation in current):
            return True
        if not (self.shrinks and self._is_being_deleted(holder)):
            return False
        self.shrinks -= 1
        self._shrunk.add(holder)
        return True

    def _is_being_deleted(self, stack_id):
        query = "SELECT 1 FROM stack WHERE id = ? AND action = 'DELETE'"
        return bool(self._heat.database.rows(query, stack_id))

    def _asks(self, operation, machine, installed_at, held):
        if operation.action == "DELETE":
            since = self.wishes[self.completed or 0 :]
            return not all(wish.properties["protect"] for wish in since)
        if operation.action == "ROLLBACK":
            if installed_at < self.wishes[operation.undone].sent:
                return False
            if operation.wish is None:
                return True
        elif operation.action not in ("CREATE", "UPDATE"):
            return False
        wish = self.wishes[operation.wish]
        if wish.spoilt or wish.properties["protect"]:
            return False
        if wish.unasked and operation.action != "ROLLBACK":
            return installed_at >= wish.sent
        if self.unhealthy or held > wish.count:
            return True
        if wish.properties["user_data"] == text_of(machine):
            return False
        redeploys = wish.properties["on_change"] in ("REDEPLOY", "REPLACE")
        return redeploys or operation.action == "ROLLBACK" or self._undoes(operation, installed_at)

    def _undoes(self, operation, installed_at):
        """Whether an earlier template comes again, and the machine was installed after it."""
        wish = self.wishes[operation.wish]
        since = [
            later.sent
            for earlier, later in zip(self.wishes, self.wishes[1 : operation.wish], strict=False)
            if earlier.properties == wish.properties
        ]
        return installed_at >= min(since, default=math.inf)
