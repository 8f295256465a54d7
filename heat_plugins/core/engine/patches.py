"""The changes that this package makes to Heat's engine."""

import functools
import threading
from typing import Any

_signalling = threading.local()


def remember_signallers() -> None:
    """Heat gives a signalled resource its owner's context, and tells it nothing of the caller."""
    # The commands import this module too, and have no use for the whole engine.
    from heat.engine import service

    current = service.EngineService.resource_signal
    original = getattr(current, "heats_own", current)

    @functools.wraps(original)
    def resource_signal(engine: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
        _signalling.caller = context
        try:
            return original(engine, context, *args, **kwargs)
        finally:
            _signalling.caller = None

    vars(resource_signal)["heats_own"] = original
    service.EngineService.resource_signal = resource_signal


def signaller() -> Any:
    """The context of whoever sent the signal that this thread is taking, or None."""
    return getattr(_signalling, "caller", None)
