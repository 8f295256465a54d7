"""Every change that this package makes to Heat's engine, which has no hook for any of them."""

import dataclasses
import functools
import threading
from collections.abc import Callable, Iterable
from typing import Any

from oslo_log import log

from heat_plugins.core import ledger, shared
from heat_plugins.core.engine import database, marking

LOG = log.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Patch:
    name: str
    #: It raises if Heat lacks what it relies on.
    install: Callable[[], None]
    #: Nothing may be wiped without it.
    guards: bool = False


_failed: dict[str, Patch] = {}


def install(patches: Iterable[Patch]) -> None:
    for patch in patches:
        try:
            patch.install()
            _failed.pop(patch.name, None)
        except Exception:
            LOG.exception("heat-plugins could not install its patch %r", patch.name)
            _failed[patch.name] = patch


def missing_guards() -> list[str]:
    return [name for name, patch in _failed.items() if patch.guards]


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Have ``wrapper`` called in place of a function, with that function as its first argument."""
    current = getattr(owner, name)
    original = getattr(current, "heats_own", current)

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    vars(wrapped)["heats_own"] = original
    setattr(owner, name, wrapped)


def _service() -> Any:
    # The commands import this module too, and have no use for the whole engine.
    from heat.engine import service

    return service


def _is_ours(stack_id: str) -> bool:
    return database.tree_has_data(stack_id, ledger.KEY)


# Who sent a signal.


@dataclasses.dataclass(frozen=True)
class Signaller:
    context: Any
    #: The id of the engine that took the signal.
    engine: str


_signalling = threading.local()


def _remember_signallers() -> None:
    """Heat gives a signalled resource its owner's context, and tells it nothing of the caller."""

    def resource_signal(original: Any, engine: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
        _signalling.caller = Signaller(context, engine.engine_id)
        try:
            return original(engine, context, *args, **kwargs)
        finally:
            _signalling.caller = None

    wrap(_service().EngineService, "resource_signal", resource_signal)


def signaller() -> Signaller | None:
    """Whoever sent the signal that this thread is taking."""
    return getattr(_signalling, "caller", None)


# An engine that is told to stop.


def _stopping() -> threading.Event:
    return shared.get("engine stopping", threading.Event)


def _notice_stop() -> None:
    """Heat waits for its running resources, and tells them nothing."""

    def stop(original: Any, *args: Any, **kwargs: Any) -> Any:
        _stopping().set()
        return original(*args, **kwargs)

    wrap(_service().EngineService, "stop", stop)


def engine_is_stopping() -> bool:
    return _stopping().is_set()


# The rest.


def _drop_finished_threads() -> None:
    """Heat 27.0.1 never forgets a stack's finished threads, and starts none after 1,000."""

    def add_thread(original: Any, group: Any, *args: Any, **kwargs: Any) -> Any:
        with group._lock:
            group.threads = [thread for thread in group.threads if not thread._finished.is_set()]
        return original(group, *args, **kwargs)

    if hasattr(_service(), "ThreadWithCallback"):
        wrap(_service().ThreadGroup, "add_thread", add_thread)


def _note_marks() -> None:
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

    wrap(_service().EngineService, "resource_mark_unhealthy", mark)


def _reopen_failed_deletes() -> None:
    """Otherwise the only way on from a delete that was refused is to finish it."""

    def update_stack(
        original: Any, engine: Any, context: Any, stack_identity: Any, *args: Any, **kwargs: Any
    ) -> Any:
        # The stack's own template is empty by now, so an update that brings none would delete.
        if kwargs.get("template") or kwargs.get("template_id"):
            stack = engine._get_stack(context, stack_identity)
            if (stack.action, stack.status) == ("DELETE", "FAILED") and _is_ours(stack.id):
                database.reopen(stack.id)
        return original(engine, context, stack_identity, *args, **kwargs)

    wrap(_service().EngineService, "update_stack", update_stack)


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


PATCHES = (
    Patch("signals", _remember_signallers),
    Patch("threads", _drop_finished_threads),
    Patch("engine stop", _notice_stop, guards=True),
    Patch("marks", _note_marks),
    Patch("failed deletes", _reopen_failed_deletes),
)
