"""Which permit an operation of Heat's has. A verb that is not classed here has none."""

import enum
from collections.abc import Mapping, Sequence

from heat_plugins.core import clock
from heat_plugins.core.engine import database, notes, patches
from heat_plugins.core.engine.database import StackRow
from heat_plugins.core.engine.operation import Operation
from heat_plugins.core.listing import first_few
from heat_plugins.core.permit import EDIT, Permit
from heat_plugins.core.protocol import PERMIT_FILE

#: Seconds for which a permit waits for the delete that it was sent ahead of.
KEPT_FOR = 600


class Consent(enum.Enum):
    #: The permit that came with it, or else the user's edit.
    GIVEN = enum.auto()
    #: It may wipe what the operation that it undoes had installed.
    UNDOING = enum.auto()
    NONE = enum.auto()


VERBS = {
    **dict.fromkeys(("CREATE", "UPDATE", "DELETE"), Consent.GIVEN),
    "ROLLBACK": Consent.UNDOING,
    **dict.fromkeys(("ADOPT", "CHECK", "RESTORE", "RESUME", "SNAPSHOT", "SUSPEND"), Consent.NONE),
}


def permit_of(operation: Operation) -> Permit:
    """It reads Heat's database. Every operation may wipe what it has itself installed."""
    return _granted(operation.stacks, operation.is_rollback).with_own(operation.id)


def _granted(stacks: Sequence[StackRow], is_rollback: bool) -> Permit:
    if missing := patches.missing_guards():
        why = f"this engine lacks the guard {missing[0]}"
        return Permit(why=why, remedy="the operator can run `heat-plugins doctor`")
    for stack in stacks:
        if VERBS.get(stack.action, Consent.NONE) is Consent.NONE:
            return for_verb(stack.action)
    if is_rollback:
        why = "a rollback wipes only what the operation that it undoes has installed"
        return Permit(why=why, remedy="update the stack with the template that you want")
    top = stacks[-1]
    if top.action == "DELETE":
        return _kept_for_delete(top)
    if top.parent is None and (sent := sent_with(top)):
        if sent.machines is not None:
            return sent
        return _for_edit(top).with_own(*sent.operations)
    return _for_edit(top)


def _for_edit(top: StackRow) -> Permit:
    return for_edit(notes.read(top.id).get("dropped", ()) if top.parent is None else ())


def for_verb(action: str) -> Permit:
    return Permit(
        why=f"a stack's {action.lower()} has no plan, and cannot be stopped",
        remedy="update the stack with the template that you want",
    )


def for_edit(dropped: Sequence[str]) -> Permit:
    """``dropped`` names the parameters that the stack had, and that the update leaves out."""
    if not dropped:
        return EDIT
    return Permit(
        why=f"the update leaves out the parameter {first_few(dropped, 5)}, which the stack has",
        remedy="give it again, with its default if you mean that",
    )


def sent_with(root: StackRow) -> Permit | None:
    files = database.files_of(root.template)
    if PERMIT_FILE not in files:
        return None
    earlier = database.files_of(root.previous_template) if root.previous_template else {}
    return newly_sent(files, earlier)


def newly_sent(files: Mapping[str, str], earlier: Mapping[str, str]) -> Permit | None:
    """Heat keeps a stack's files for later updates, and a permit ends with its own."""
    text = files.get(PERMIT_FILE)
    return None if text in (None, earlier.get(PERMIT_FILE)) else Permit.load(str(text))


def keep_for_delete(stack_id: str, text: str) -> None:
    """A delete has no body, so its permit comes ahead of it.

    It also covers what an operation that is at work now will have installed by then.
    """
    [stack] = database.stack_rows([stack_id])
    permit = Permit.load(text).with_own(*[stack.template] * stack.in_progress)
    with notes.editing(stack_id) as note:
        note["permit"] = {"text": permit.dump(), "until": clock.now() + KEPT_FOR}


def begin_delete(stack_id: str) -> None:
    """Hand a permit that was kept to the delete that begins now, and to no later one."""
    with notes.editing(stack_id) as note:
        kept = note.pop("permit", {"until": 0})
        note["deleting"] = kept["text"] if clock.now() < kept["until"] else None


def _kept_for_delete(top: StackRow) -> Permit:
    text = notes.read(top.id).get("deleting")
    return EDIT if text is None else Permit.load(text)


def for_resuming(root: StackRow) -> Permit:
    """For the update that goes on with this stack's create or update."""
    permit = sent_with(root) or EDIT
    return permit.with_own(root.template)
