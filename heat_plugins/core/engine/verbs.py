"""What is added to Heat's handling of a verb, for stacks that have our resources."""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from heat.common import exception

from heat_plugins.core import ledger
from heat_plugins.core.engine import database, marking, past, trust
from heat_plugins.core.engine.patches import engine_service, wrap


def _is_ours(stack_id: str) -> bool:
    return database.tree_has_data(stack_id, ledger.KEY)


def note_marks() -> None:
    def mark(
        original: Any,
        engine: Any,
        context: Any,
        stack_identity: Any,
        resource_name: str,
        mark_unhealthy: bool,
        **more: Any,
    ) -> None:
        original(engine, context, stack_identity, resource_name, mark_unhealthy, **more)
        if mark_unhealthy and _is_ours(stack_identity["stack_id"]):
            for row in database.resource_rows(stack_identity["stack_id"]):
                named = resource_name in (row.name, row.physical_resource_id)
                if named and (row.action, row.status) == ("CHECK", "FAILED"):
                    marking.note(row.id)

    wrap(engine_service().EngineService, "resource_mark_unhealthy", mark)


def keep_trusts() -> None:
    """Heat would swap a stack's trust for one in the project of whichever admin deletes it."""
    from heat.engine import stack as heat_stack

    def check(original: Any, context: Any, row: Any) -> Any:
        kept = trust.is_stranger(context, row.tenant) and _is_ours(row.id)
        return False if kept else original(context, row)

    wrap(heat_stack.Stack, "_check_refresh_cred", check)


def vet_updates() -> None:
    """Refuse the update of another project's admin, and allow one after a failed delete.

    Heat would make that admin's nested stacks and objects in the admin's own project. The only way
    on from a delete that was refused would be to finish it.
    """

    def update_stack(
        original: Any, engine: Any, context: Any, stack_identity: Any, *args: Any, **kwargs: Any
    ) -> Any:
        stack = engine._get_stack(context, stack_identity)
        # A nested stack is also updated by the rollback of an admin's cancel.
        if not stack.owner_id and trust.is_stranger(context, stack.tenant) and _is_ours(stack.id):
            raise exception.StackValidationFailed(
                message=f"Stack {stack.name} belongs to project {stack.tenant}; log in to that "
                "project to update it. Nothing was changed"
            )
        # The stack's own template is empty by now, so an update that brings none would delete.
        has_template = kwargs.get("template") or kwargs.get("template_id")
        failed = (stack.action, stack.status) == ("DELETE", "FAILED")
        if has_template and failed and _is_ours(stack.id):
            database.reopen(stack.id)
        return original(engine, context, stack_identity, *args, **kwargs)

    wrap(engine_service().EngineService, "update_stack", update_stack)


def refuse_to_finish_restores() -> None:
    """``--existing`` would carry out what the restore had no permit for, as if it were an edit."""

    def prepare(
        original: Any, engine: Any, context: Any, stack: Any, *rest: Any, **more: Any
    ) -> Any:
        given = inspect.signature(original).bind(engine, context, stack, *rest, **more).arguments
        existing = given["args"].get("existing")
        if existing and past.has_an_unrestored_template(stack) and _is_ours(stack.id):
            raise exception.StackValidationFailed(
                message="The stack has the template and parameters of a snapshot whose restore "
                "did not complete; update it with those that you want, without --existing"
            )
        return original(engine, context, stack, *rest, **more)

    wrap(engine_service().EngineService, "_prepare_stack_updates", prepare)


def note_outcomes_before_checks() -> None:
    """Heat 22 and 24 begin a check, a suspend, a resume and a snapshot without a traversal."""
    from heat.engine import stack as heat_stack

    def state_set(original: Any, stack: Any, action: str, *rest: Any, **more: Any) -> Any:
        ends_a_change = stack.action in past.CHANGES and action not in past.CHANGES
        if ends_a_change and stack.id and not stack.owner_id and _is_ours(stack.id):
            past.note_outcome(stack, action)
        return original(stack, action, *rest, **more)

    wrap(heat_stack.Stack, "state_set", state_set)


def before_each_operation(judge: Callable[[Any, Any, str], None]) -> None:
    """Call ``judge(stack, template, action)`` before Heat stores anything of an operation.

    It is called only for stacks that have our resources, and what it raises reaches the user.
    """
    from heat.engine import stack as heat_stack

    def converge_stack(
        original: Any, stack: Any, template: Any, action: str = "UPDATE", **more: Any
    ) -> Any:
        if action not in ("CREATE", "ADOPT") and _is_ours(stack.id):
            judge(stack, template, "ABANDON" if more.get("abandon") else action)
        return original(stack, template, action, **more)

    wrap(heat_stack.Stack, "converge_stack", converge_stack)


@contextlib.contextmanager
def taking_time(stack: Any) -> Iterator[None]:
    """For slow work in a ``judge``.

    Heat silently drops an operation if the one before it fails or is superseded meanwhile. Here it
    goes on after a failure, and its sender is told of a newer operation.
    """
    [before] = database.stack_rows([stack.id])
    yield
    [after] = database.stack_rows([stack.id])
    if stack.current_traversal == before.traversal != after.traversal:
        if after.template != before.template:
            raise exception.ActionInProgress(stack_name=stack.name, action=after.action)
        stack.current_traversal = after.traversal
