"""What every launched service needs from its interpreter."""

import ast
import gc
import sys
import threading
import warnings
from typing import Any


def begin() -> list[str]:
    """Set the interpreter up, and take the arguments away before oslo.config reads them."""
    # Nearly all that is allocated while OpenStack is imported lives for ever.
    gc.disable()
    _serialise_parsing()
    # The services' notices of deprecation would push a real error out of the end of the log.
    warnings.simplefilter("ignore")
    arguments, sys.argv[1:] = sys.argv[1:], []
    return arguments


def loaded() -> None:
    gc.freeze()
    gc.enable()


def _serialise_parsing() -> None:
    """Avoid "AST constructor recursion depth mismatch" (CPython issue 106905).

    Before 3.11.8 and 3.12.2 all threads share the counter that ast.parse checks, and a garbage
    collection in mid-parse can let another thread in. Formatting a traceback parses source.
    """
    if sys.version_info >= (3, 12, 2):
        return
    parse, lock = ast.parse, threading.RLock()

    def parse_alone(*args: Any, **kwargs: Any) -> Any:
        with lock:
            collecting = gc.isenabled()
            gc.disable()
            try:
                return parse(*args, **kwargs)
            finally:
                if collecting:
                    gc.enable()

    ast.parse = parse_alone
