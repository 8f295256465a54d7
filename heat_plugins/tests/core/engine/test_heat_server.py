"""Pins each private part of Heat that nova/heat_server.py leans on. If one fails, Heat changed."""

import inspect

import ddt
import fixtures
from heat.engine import stack as heat_stack
from heat.engine.resources.openstack.nova import server

from heat_plugins.core import ledger
from heat_plugins.core.engine import heat_server
from heat_plugins.nova import schemas
from heat_plugins.nova.compute import Compute
from heat_plugins.tests.harness.nova import ComputeTestCase, template

PRIVATE = {
    "_add_event": ["self", "action", "status", "reason"],
    "_needs_update": ["self", "after", "before", "after_props", "before_props", "prev_resource"],
    "_resolve_attribute": ["self", "name"],
    "_validate_image_flavor": ["self", "image", "flavor"],
}


def own_names(kind):
    return {name for name in vars(kind) if not name.startswith("__")}


@ddt.ddt
class HeatsServer(ComputeTestCase):
    def load(self, stack):
        # A resource holds only a weak reference to its stack.
        self.loaded = heat_stack.Stack.load(self.heat.context(), stack_id=stack.id)
        return self.loaded["server"]

    def spy(self, name):
        calls, original = [], getattr(Compute, name)

        def record(resource, *args):
            calls.append(args)
            return original(resource, *args)

        self.useFixture(fixtures.MockPatchObject(Compute, name, record))
        return calls

    @ddt.idata(PRIVATE)
    def test_the_private_method_takes_the_same_arguments(self, name):
        parameters = list(inspect.signature(getattr(server.Server, name)).parameters)
        self.assertEqual(PRIVATE[name], parameters[: len(PRIVATE[name])])

    def test_nothing_of_heats_is_shadowed_by_accident(self):
        heats = set(dir(server.Server))
        self.assertEqual(set(PRIVATE) - {"_add_event"}, own_names(heat_server.Bridge) & heats)
        self.assertEqual([], [name for name in own_names(Compute) & heats if name.startswith("_")])
        self.assertEqual(set(), set(schemas.PROPERTIES) & set(server.Server.properties_schema))
        self.assertEqual(set(), set(schemas.ATTRIBUTES) & set(server.Server.attributes_schema))

    def test_heats_own_server_still_requires_a_flavor(self):
        self.assertTrue(server.Server.properties_schema["flavor"].required)
        self.assertFalse(Compute.properties_schema["flavor"].required)

    def test_heat_calls_the_private_methods_that_are_overridden(self):
        names = ("names_image_and_flavor", "update_is_due", "attribute")
        calls = {name: self.spy(name) for name in names}
        self.assertEqual("10.0.0.3", self.create().update().outputs["private_ip"])
        self.assertEqual([], [name for name in names if not calls[name]])

    def test_supplied_values_are_read_but_neither_looked_up_nor_kept(self):
        resource = self.load(self.create())
        resource.reparse()
        props, before = resource.properties, len(self.heat.network.sent)
        with heat_server.supplying(props, {"image": "no such image"}):
            self.assertEqual("no such image", props["image"])
            self.assertNotIn("image", props.data)
        self.assertIsNone(props["image"])

        definition = resource.supplied(resource.t, {"flavor": "no such flavor"})
        supplied = definition.properties(resource.properties_schema, resource.context)
        self.assertEqual("no such flavor", supplied["flavor"])
        self.assertEqual(before, len(self.heat.network.sent))
        self.assertEqual(self.private, supplied["networks"][0]["network"])
        self.assertIsNone(resource.t.properties(resource.properties_schema)["flavor"])

    def test_a_replaced_resource_and_its_data_can_be_found_from_the_replacement(self):
        stack = self.create()
        first = stack["server"].id
        self.nova.build_seconds = 20
        self.assertFailed(stack.update(template(user_data="new", wait_for=5)))
        resource = self.load(stack)
        [replaced] = resource.replacements()
        self.assertEqual(set(self.nova.servers), {resource.resource_id, replaced.server_id})
        self.assertIn(first, self.nova.servers)
        self.assertIn("image", ledger.decode(replaced.data[ledger.KEY]))

    def test_restoring_a_snapshot_names_its_image_and_drops_the_description(self):
        resource = self.load(self.create())
        restored = resource.handle_restore(
            resource.t, {"resource_data": {"snapshot_image_id": "s"}}
        )
        props = restored.properties(resource.properties_schema)
        self.assertEqual(
            ["s", None, 1024], [props[k] for k in ("image", "image_name", "flavor_ram")]
        )

    def test_a_report_becomes_an_event(self):
        stack = self.create()
        self.load(stack).report("hello")
        self.assertEqual("hello", stack.events("server")[-1].reason)
