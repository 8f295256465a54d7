"""Each private part of Heat that core/engine leans on, and what breaks without it."""

import inspect
import re
from pathlib import Path

import ddt
import mock
from heat.engine import check_resource, environment, resource
from heat.engine import stack as heat_stack
from oslo_context import context as oslo_context

import heat_plugins
from heat_plugins import catalog
from heat_plugins.core import ledger, policy
from heat_plugins.core.engine import bridge, database, rules
from heat_plugins.core.resource import Reconciler
from heat_plugins.entry import mapping
from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.deployment.base import deployment
from heat_plugins.tests.harness.identity import MEMBER

SIGNATURES = {
    "_add_event": ["action", "status", "reason"],
    "_needs_update": ["after", "before", "after_props", "before_props", "prev_resource"],
    "_prepare_update_props": ["after", "before"],
    "_show_resource": [],
    "_store_with_lock": ["rs", "lock"],
}
#: The parts of Heat's resource that our types override on purpose.
HOOKS = re.compile(
    r"__\w+__|handle_\w+|check_\w+_complete|validate(_external)?|needs_replace_failed"
    r"|get_live_state|get_reference_id|add_dependencies|_resolve_attribute|attributes_schema"
    r"|always_replace_on_check_failed|default_client_name|support_status|prepare_abandon"
    r"|resource_to_template|update_template_diff_properties|no_signal_actions|metadata_get"
    r"|state_set"
)


@ddt.ddt
class HeatInternals(EngineTestCase):
    maas_options = {"machines": 1, "deploy_seconds": 1}

    @ddt.data(*SIGNATURES)
    def test_the_private_method_is_as_we_know_it_and_heat_still_calls_it(self, name):
        parameters = list(inspect.signature(getattr(resource.Resource, name)).parameters)[1:]
        self.assertEqual(SIGNATURES[name], parameters[:5])
        self.assertIn(f"self.{name}(", inspect.getsource(resource.Resource))

    @ddt.data("update_convergence", "delete_convergence")
    def test_the_worker_still_enters_a_resource_here(self, name):
        parameters = list(inspect.signature(getattr(resource.Resource, name)).parameters)
        self.assertEqual("template_id", parameters[1])
        self.assertIn(f"rsrc.{name}(", inspect.getsource(check_resource))

    def test_an_action_that_lost_the_lock_starts_again_from_the_database(self):
        stack = self.heat.create(deployment())
        acquire, copies = resource.Resource._store_with_lock, []

        def outrun_once(box, values, lock):
            if not copies:
                box._atomic_key -= 1
            if lock == box.LOCK_ACQUIRE:
                copies.append(box)
            acquire(box, values, lock)

        with mock.patch.object(resource.Resource, "_store_with_lock", outrun_once):
            self.assertComplete(stack.update(deployment(attempts=2)))
        first, second = copies
        self.assertIsNot(first, second)

    def test_our_events_say_what_heats_own_would(self):
        def story():
            stack = self.heat.create(deployment())
            events = stack.events_in_full()
            stack.delete()
            own = re.compile("|".join([stack.id, r"stack-\d+-box-\w+"]))
            varying = ("event_identity", "event_time", "stack_identity", "stack_name")
            return sorted(
                own.sub("", repr({k: v for k, v in each.items() if k not in varying}))
                for each in events
                if each["resource_name"] == "box"
            )

        ours = story()
        with mock.patch.object(bridge.Bridge, "_add_event", resource.Resource._add_event):
            self.assertEqual(story(), ours)
        self.assertEqual(3, len(ours))

    def test_an_event_takes_a_thread_only_if_a_sink_listens(self):
        dispatch, sink = heat_stack.Stack.dispatch_event, mock.Mock()
        with mock.patch.object(
            heat_stack.Stack, "dispatch_event", autospec=True, side_effect=dispatch
        ) as dispatched:
            self.assertComplete(self.heat.create(deployment())).delete()
        self.assertNotIn("box", [call.args[1].resource_name for call in dispatched.call_args_list])
        with mock.patch.object(environment.Environment, "get_event_sinks", return_value=[sink]):
            stack = self.assertComplete(self.heat.create(deployment()))
        heard = [call.args[1]["payload"] for call in sink.consume.call_args_list]
        self.assertEqual(
            [event.reason for event in stack.events("box")],
            [each["resource_status_reason"] for each in heard if each["resource_name"] == "box"],
        )

    def test_reading_heats_database_leaves_the_log_with_the_users_request(self):
        stack = self.heat.create(deployment())

        def read_for_a_user():
            users = self.heat.context(MEMBER)
            users.update_store()
            database.stack_and_parents(stack.id)
            return oslo_context.get_current() is users

        self.assertTrue(self.heat.timeline.call(read_for_a_user))

    def test_no_type_shadows_a_part_of_heat_by_accident(self):
        shadowed = {
            f"{ancestor.__name__}.{name}"
            for kind in catalog.resource_types().values()
            if issubclass(kind, Reconciler)
            for ancestor in kind.__mro__
            if ancestor.__module__.startswith("heat_plugins.")
            and not ancestor.__module__.startswith("heat_plugins.core.engine.")
            for name in vars(ancestor)
            if hasattr(resource.Resource, name) and not HOOKS.fullmatch(name)
        }
        self.assertEqual(set(), shadowed)

    def test_heats_database_and_policy_are_reached_only_from_the_engine_package(self):
        package = Path(heat_plugins.__file__).parent
        private = re.compile(r"from heat\.(objects|db|policies)|import heat\.(objects|db|policies)")
        users = {
            str(path.parent.relative_to(package))
            for path in package.rglob("*.py")
            if path.relative_to(package).parts[0] not in ("tests", "sandbox")
            and private.search(path.read_text())
        }
        self.assertEqual({"core/engine"}, users)

    def test_registered_rules_are_enforced_by_heat_and_by_us(self):
        offered = self.heat.call("list_resource_types", MEMBER)
        self.assertEqual(
            {"OS::MAAS::Deployment", "OS::MAAS::DeploymentGroup", "OS::MAAS::MachineWait"},
            {name for name in offered if name.startswith("OS::MAAS::")},
        )
        context = self.heat.context(MEMBER)
        context.is_admin = True
        self.heat.set_policy({"maas:any_pool": "is_admin:True", "maas:take_over": "role:member"})
        self.assertFalse(policy.allows(context, "maas:any_pool"))
        self.assertTrue(policy.allows(context, "maas:take_over"))
        self.assertFalse(policy.allows(context, "never:registered"))

    def test_a_failed_registration_disables_the_types(self):
        self.assertIn("OS::MAAS::Machine", mapping.resource_mapping())
        self.addCleanup(mapping.resource_mapping)
        with mock.patch.object(rules, "register_rules", side_effect=AttributeError):
            self.assertEqual({}, mapping.resource_mapping())

    def test_stacks_and_resources_are_found_until_they_are_deleted(self):
        stack = self.heat.create(deployment())
        box = stack["box"]

        def known():
            return self.heat.timeline.call(
                lambda: (
                    database.stack_exists(stack.id),
                    database.resource_exists(stack.id, box.uuid),
                    database.data_of_holders(box.id, ledger.KEY),
                )
            )

        self.assertEqual((True, True, {box.uuid: box.data[ledger.KEY]}), known())
        stack.update(deployment() | {"resources": {}})
        self.assertEqual((True, False, {}), known())
        stack.delete()
        self.assertEqual((False, False, {}), known())
