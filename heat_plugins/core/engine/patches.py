"""Checking and installing the changes to Heat's engine, which has no hook for any of them.

``patch_table`` lists them. This module imports nothing of Heat's, so it loads whatever is missing.
"""

import dataclasses
import functools
import importlib
import inspect
import operator
import threading
from collections.abc import Callable, Iterable
from typing import Any

from oslo_log import log

from heat_plugins.core import shared

LOG = log.getLogger(__name__)


def resolve(name: str) -> Any:
    """As ``from package import module`` finds it.

    Heat's loader keeps its types' modules out of ``sys.modules``. Importing one by its full name
    would make a second copy of its classes, which no resource is an instance of.
    """
    module, _, path = name.partition(":")
    package, _, last = module.rpartition(".")
    loaded = getattr(importlib.import_module(package), last, None)
    return operator.attrgetter(path)(loaded or importlib.import_module(module))


@dataclasses.dataclass(frozen=True)
class Need:
    """Something of Heat's, as ``module:name``."""

    name: str
    #: For a function: some of its parameters, and names that its code must mention.
    takes: tuple[str, ...] = ()
    uses: tuple[str, ...] = ()

    def lack(self) -> str | None:
        try:
            found = resolve(self.name)
            if not (self.takes or self.uses):
                return None
            function = inspect.unwrap(found)
            lost = {*self.takes} - inspect.signature(function).parameters.keys()
            lost |= {*self.uses} - {*function.__code__.co_names}
        except Exception as error:
            return f"{self.name} cannot be used ({error})"
        return f"{self.name} has no {', '.join(sorted(lost))}" if lost else None


@dataclasses.dataclass(frozen=True)
class Patch:
    name: str
    #: A function, or its ``module:name``.
    install: Callable[[], None] | str | None = None
    _: dataclasses.KW_ONLY
    does: str = ""
    needs: tuple[Need, ...] = ()
    #: A Heat that lacks this has no use for the patch.
    only_with: Need | None = None
    # What is off without it: a feature, every wipe, or the types whose names start so.
    without: str = ""
    guards: bool = False
    types: str | None = None

    @property
    def loss(self) -> str:
        if self.types is not None:
            return f"`{self.types}` is off." if self.types else "Every type is off."
        return "Nothing is wiped." if self.guards else self.without

    @property
    def applies(self) -> bool:
        return not (self.only_with and self.only_with.lack())

    def lack(self) -> str | None:
        """Why it cannot be installed. It changes nothing."""
        own = [Need(self.install)] if isinstance(self.install, str) else []
        return next(filter(None, (need.lack() for need in (*self.needs, *own))), None)


_failed: dict[str, Patch] = {}


def install(patches: Iterable[Patch]) -> None:
    for patch in patches:
        if why := patch.applies and (patch.lack() or _try(patch.install)):
            LOG.error("heat-plugins lacks its patch %r, as %s. %s", patch.name, why, patch.loss)
            _failed[patch.name] = patch
        else:
            _failed.pop(patch.name, None)


def _try(function: Callable[[], None] | str | None) -> str | None:
    try:
        if function is not None:
            (resolve(function) if isinstance(function, str) else function)()
    except Exception as error:
        return f"it failed with {error!r}"
    return None


def allow_type(name: str) -> bool:
    return not any(it.types is not None and name.startswith(it.types) for it in _failed.values())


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


def engine_service() -> Any:
    # The commands import this module too, and have no use for the whole engine.
    from heat.engine import service

    return service


# Who sent a signal.


@dataclasses.dataclass(frozen=True)
class Signaller:
    context: Any
    #: The id of the engine that took the signal.
    engine: str


_signalling = threading.local()


def remember_signallers() -> None:
    """Heat gives a signalled resource its owner's context, and tells it nothing of the caller."""

    def resource_signal(original: Any, engine: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
        caller = Signaller(context, engine.engine_id)
        return _as_signaller(caller, original, engine, context, *args, **kwargs)

    def start(
        original: Any, threads: Any, stack_id: str, work: Any, *args: Any, **more: Any
    ) -> Any:
        """A ScalingPolicy calls its group from the thread that Heat starts for the signal."""
        if (caller := signaller()) is not None:
            work = functools.partial(_as_signaller, caller, work)
        return original(threads, stack_id, work, *args, **more)

    wrap(engine_service().EngineService, "resource_signal", resource_signal)
    wrap(engine_service().ThreadGroupManager, "start", start)


def _as_signaller(caller: Signaller, work: Callable[..., Any], /, *args: Any, **more: Any) -> Any:
    _signalling.caller = caller
    try:
        return work(*args, **more)
    finally:
        _signalling.caller = None


def signaller() -> Signaller | None:
    """Whoever sent the signal that this thread is taking."""
    return getattr(_signalling, "caller", None)


# An engine that is told to stop.


def _stopping() -> threading.Event:
    return shared.get("engine stopping", threading.Event)


def notice_stop() -> None:
    """Heat waits for its running resources, and tells them nothing."""

    def stop(original: Any, *args: Any, **kwargs: Any) -> Any:
        _stopping().set()
        return original(*args, **kwargs)

    wrap(engine_service().EngineService, "stop", stop)


def engine_is_stopping() -> bool:
    return _stopping().is_set()


# Threads that have ended.


def drop_finished_threads() -> None:
    """Heat 27.0.1 never forgets a stack's finished threads, and starts none after 1,000."""

    def add_thread(original: Any, group: Any, *args: Any, **kwargs: Any) -> Any:
        with group._lock:
            group.threads = [thread for thread in group.threads if not thread._finished.is_set()]
        return original(group, *args, **kwargs)

    wrap(engine_service().ThreadGroup, "add_thread", add_thread)
