"""Waits that a signal ends. Each has a token, so an approval never counts for a later wait."""

import math
import secrets
from typing import Any

from oslo_db import exception as db_errors

from heat_plugins.core import clock
from heat_plugins.core.engine import database

PREFIX = "heat_plugins.passed."
READ_EVERY = 1.0


def new_token() -> str:
    return secrets.token_hex(8)


def open_gate(resource: Any, token: str) -> None:
    """Each has a data value of its own, as nothing locks the ledger against a signal."""
    resource.data_set(PREFIX + token, "true")


def forget_all(resource: Any) -> None:
    for key in database.keys_of_namesakes(resource.stack.id, resource.name, PREFIX):
        resource.data_delete(key)


class Gates:
    """Only Heat's thread may ask. A resource that is being replaced hears through its successor."""

    def __init__(self, resource: Any) -> None:
        self._where = resource.stack.id, resource.name
        self._open: set[str] = set()
        self._read_at = -math.inf

    def is_open(self, token: str) -> bool:
        if clock.now() - self._read_at >= READ_EVERY:
            self._read_at = clock.now()
            try:
                self._open = database.keys_of_namesakes(*self._where, PREFIX)
            except db_errors.DBConnectionError:
                return False
        return PREFIX + token in self._open
