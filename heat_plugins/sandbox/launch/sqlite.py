"""Makes SQLite hold under a service that was written for a database server."""

import sqlite3
import time
from typing import Any

from sqlalchemy import event
from sqlalchemy.engine import Engine

_PATIENCE = 120


def configure(*, foreign_keys: bool = False) -> None:
    """Apply to every engine of this process."""

    @event.listens_for(Engine, "connect")
    def on_connect(connection: Any, record: Any) -> None:
        if isinstance(connection, sqlite3.Connection):
            connection.execute(f"PRAGMA busy_timeout = {_PATIENCE * 1000}")
            connection.execute("PRAGMA journal_mode = WAL")
            if foreign_keys:
                connection.execute("PRAGMA foreign_keys = ON")


def take_turns(*, readers_too: bool) -> None:
    """Let transactions wait for the write lock, which SQLite alone often will not.

    It refuses at once a reader that turns writer if anyone wrote in between. So a transaction
    takes the lock when it begins; or, without ``readers_too``, begins at its first write.
    """

    @event.listens_for(Engine, "before_cursor_execute", retval=True)
    def on_execute(
        connection: Any, cursor: sqlite3.Cursor, statement: str, parameters: Any, *rest: Any
    ) -> tuple[str, Any]:
        begins = statement == "BEGIN"
        locks = readers_too if begins else not statement.startswith(("SELECT", "PRAGMA"))
        if locks and not cursor.connection.in_transaction:
            _begin_as_writer(cursor)
        return "" if begins else statement, parameters


def _begin_as_writer(cursor: sqlite3.Cursor) -> None:
    """Wait in Python: SQLite's own wait would stop the green thread that holds the lock."""
    deadline, pause = time.monotonic() + _PATIENCE, 0.002
    cursor.execute("PRAGMA busy_timeout = 0")
    while True:
        try:
            cursor.execute("BEGIN IMMEDIATE")
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
        time.sleep(pause)
        pause = min(pause * 2, 0.1)
