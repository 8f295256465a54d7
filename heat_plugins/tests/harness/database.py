"""Heat's database, in memory, shared by every test of a process and emptied for each."""

import sqlite3

import sqlalchemy
from heat.db import api as db_api
from heat.db import models
from oslo_db.sqlalchemy import exc_filters


class Connection(sqlite3.Connection):
    #: While true nothing is committed, so the contents stay as they were at that instant.
    frozen = False

    def commit(self):
        if self.frozen:
            self.rollback()
        else:
            super().commit()

    def close(self):
        """SQLAlchemy closes a connection when a BaseException passes, and this is the only one."""


class Database:
    def __init__(self):
        self._connection = sqlite3.connect(":memory:", factory=Connection, check_same_thread=False)
        self._connection.execute("PRAGMA foreign_keys=ON")
        engine = sqlalchemy.create_engine(
            "sqlite://",
            creator=lambda: self._connection,
            poolclass=sqlalchemy.pool.StaticPool,
            pool_reset_on_return=None,
        )
        exc_filters.register_engine(engine)
        # Like MariaDB, never give a deleted row's id to another: Heat deletes by stale ids.
        for table in models.BASE.metadata.tables.values():
            table.dialect_options["sqlite"]["autoincrement"] = True
        models.BASE.metadata.create_all(engine)
        db_api.context_manager.patch_engine(engine)
        self._empty = sqlite3.connect(":memory:")
        self._connection.backup(self._empty)

    def freeze(self):
        self._connection.frozen = True

    def thaw(self):
        self._connection.rollback()
        self._connection.frozen = False

    def empty(self):
        self.thaw()
        self._empty.backup(self._connection)

    def back_up(self):
        """A function that restores the contents as they are now."""
        copy = sqlite3.connect(":memory:")
        self._connection.backup(copy)
        return lambda: copy.backup(self._connection)

    def rows(self, query, *values):
        return self._connection.execute(query, values).fetchall()
