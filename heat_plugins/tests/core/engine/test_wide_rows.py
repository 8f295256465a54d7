"""Heat loads all of a large group's data, and reads its properties only once."""

import sqlalchemy
from heat.db import api as db_api

from heat_plugins.core import ledger
from heat_plugins.core.engine import database
from heat_plugins.tests.harness.deployment.base import FleetTestCase, group
from heat_plugins.tests.harness.stack import hot

SHARDS = 30


class WideRows(FleetTestCase):
    def queries(self, stack):
        """Every way in which Heat loads the resource "box"."""
        [row] = database.resource_rows(stack.id)
        return row.id, [
            lambda it: db_api.resource_get(it, row.id),
            lambda it: db_api.resource_get(it, row.id, refresh=True, refresh_data=True),
            lambda it: db_api.resource_get_by_name_and_stack(it, "box", stack.id),
            lambda it: db_api.resource_get_all_by_stack(it, stack.id)["box"],
            lambda it: db_api.resource_get_all_active_by_stack(it, stack.id)[row.id],
            lambda it: db_api.resource_get_all_by_root_stack(it, stack.id)[row.id],
        ]

    def selects(self, query):
        """The query's result, and each SELECT that it made."""
        made = []

        def note(connection, cursor, statement, values, *details):
            made.extend([(statement, values)] * statement.startswith("SELECT"))

        sqlalchemy.event.listen(sqlalchemy.engine.Engine, "before_cursor_execute", note)
        try:
            return query(database.admin()), made
        finally:
            sqlalchemy.event.remove(sqlalchemy.engine.Engine, "before_cursor_execute", note)

    def test_every_value_is_loaded_and_the_properties_do_not_come_with_each(self):
        stack = self.create(group(count=1, user_data="#!/bin/sh\necho needle"))
        row_id, queries = self.queries(stack)
        for shard in range(1, SHARDS):
            key = f"{ledger.MEMBERS_PREFIX}{shard}"
            db_api.resource_data_set(database.admin(), row_id, key, str(shard))
        for query in queries:
            found, made = self.selects(query)
            self.assertEqual(stack["box"].data, {it.key: it.value for it in found.data})
            rows = [row for text, values in made for row in self.heat.database.rows(text, *values)]
            self.assertLessEqual(sum("needle" in str(row) for row in rows), 2)

    def test_every_value_is_loaded_inside_a_transaction_that_has_the_row_already(self):
        stack, context = self.create(group(count=1)), database.admin()
        row_id, queries = self.queries(stack)
        with db_api.context_manager.writer.using(context):
            held = db_api.resource_get(context, row_id, refresh=True)
            db_api.resource_data_set(context, row_id, f"{ledger.MEMBERS_PREFIX}1", "new")
            for query in queries:
                self.assertEqual(
                    stack["box"].data, {it.key: it.value for it in query(context).data}
                )
            self.assertEqual(len(stack["box"].data), len(held.data))

    def test_another_resource_takes_one_query_as_before(self):
        stack = self.create(hot({"box": {"type": "OS::Heat::RandomString"}}))
        plain, _, *others = self.queries(stack)[1]
        for query in (plain, *others):
            found, made = self.selects(query)
            self.assertEqual((["value"], 1), ([it.key for it in found.data], len(made)))

    def test_members_are_saved_without_being_read_again(self):
        stack, key = self.create(group(count=1)), f"{ledger.MEMBERS_PREFIX}0"
        with database.loaded(database.admin(), self.queries(stack)[0]) as resource:
            resource.data()
            saved, made = self.selects(lambda _: resource.data_set(key, "new") or resource.data())
        self.assertEqual(("new", []), (saved[key], made))
        self.assertEqual(saved, stack["box"].data)
