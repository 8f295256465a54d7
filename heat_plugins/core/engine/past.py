"""What came before a stack's present operation. Heat's own state forgets it at the next check."""

from typing import Any

from heat_plugins.core.engine import database, notes

#: The operations that bring a template.
CHANGES = ("CREATE", "ADOPT", "UPDATE", "RESTORE", "ROLLBACK", "DELETE")


def note_outcome(stack: Any, action: str) -> None:
    """As ``action`` begins on a root stack: note how the change before it has ended."""
    # A rollback returns to the template that the note is about.
    if stack.action not in CHANGES or (action == "ROLLBACK" and stack.action != "ADOPT"):
        return
    by_events = "adopted" not in notes.read(stack.id) and database.adoption_failed_by_events(
        stack.id
    )
    with notes.editing(stack.id) as note:
        complete = stack.status == stack.COMPLETE
        if stack.action == "ROLLBACK":
            complete = complete and note.get("complete", False)
        failed = stack.action == "ADOPT" or by_events or note.get("adopted") is False
        note |= {"complete": complete, "adopted": complete or not failed}
        if stack.action == "RESTORE" and not complete:
            note["unrestored"] = stack.t.id
        if complete:
            note |= {"given": None, "completed": stack.t.id}


def last_complete_operation(stack_id: str) -> int:
    """The id of the root stack's last create or update that has completed, or else 0."""
    root = database.stack_and_parents(stack_id)[-1]
    if root.is_complete and root.action in ("CREATE", "ADOPT", "UPDATE"):
        return root.template
    return notes.read(root.id).get("completed", 0)


def template_was_complete(root_stack_id: str) -> bool:
    """During an update or its rollback: whether the template before it had completed."""
    return bool(notes.read(root_stack_id).get("complete"))


def adoption_failed(root_stack_id: str) -> bool:
    """Whether ``stack adopt`` failed, and no update has completed since."""
    return notes.read(root_stack_id).get("adopted") is False


def has_an_unrestored_template(stack: Any) -> bool:
    """Whether its template and parameters are a snapshot's, whose restore did not complete."""
    if stack.action == "RESTORE":
        return stack.status != stack.COMPLETE
    return notes.read(stack.id).get("unrestored") == stack.t.id


def note_request(root_stack_id: str) -> None:
    with notes.editing(root_stack_id) as note:
        note["requested"] = True


def has_had_a_request(root_stack_id: str) -> bool:
    """Since its last update. The same template may then have work to do."""
    return bool(notes.read(root_stack_id).get("requested"))


def dropped_parameters(stack: Any, template: Any) -> list[str]:
    """Those that the stack was given, and that this template's environment leaves out."""
    given = _given(stack) | set(notes.read(stack.id).get("given", ()))
    schemata = template.all_param_schemata(template.files)
    return sorted(given & schemata.keys() - {*template.env.params, *template.env.param_defaults})


def note_update(stack: Any, dropped: list[str]) -> None:
    """Dropped parameters stay missed until an update completes, although Heat forgets them."""
    with notes.editing(stack.id) as note:
        note |= {"given": dropped or None, "dropped": dropped or None, "requested": None}


def _given(stack: Any) -> set[str]:
    """The names of the parameters that differ from their defaults."""
    values = stack.env.param_defaults | stack.env.params
    declared = stack.t.t.get("parameters") or {}
    return {
        name
        for name, value in values.items()
        if str(value) != str((declared.get(name) or {}).get("default"))
    }
