"""Makes SQLite hold under a service that was written for a database server."""

import sqlite3
from typing import Any

from sqlalchemy import event
from sqlalchemy.engine import Engine


def configure(*, foreign_keys: bool = False, immediate: bool = False) -> None:
    """Apply to every engine of this process. ``immediate`` makes each transaction a writer's."""

    @event.listens_for(Engine, "connect")
    def on_connect(connection: Any, record: Any) -> None:
        if isinstance(connection, sqlite3.Connection):
            connection.execute("PRAGMA busy_timeout = 120000")
            connection.execute("PRAGMA journal_mode = WAL")
            if foreign_keys:
                connection.execute("PRAGMA foreign_keys = ON")

    if immediate:
        # A reader that turns writer is refused at once if anyone wrote in between, whatever the
        # timeout. One that takes the write lock at BEGIN waits its turn.
        @event.listens_for(Engine, "before_cursor_execute", retval=True)
        def on_execute(
            connection: Any, cursor: Any, statement: str, parameters: Any, *rest: Any
        ) -> tuple[str, Any]:
            return "BEGIN IMMEDIATE" if statement == "BEGIN" else statement, parameters
