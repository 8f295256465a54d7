"""moved_from: a rename, a split or a merge in one update, with no wipe."""

import ddt
from heat.common import exception

from heat_plugins.core.protocol import PERMIT_FILE
from heat_plugins.tests.harness import faults
from heat_plugins.tests.harness.deployment.agents import AGENT, script
from heat_plugins.tests.harness.deployment.base import DEPLOYMENT, GROUP, group, op
from heat_plugins.tests.harness.deployment.cases import POOL, SERVING, CareTestCase
from heat_plugins.tests.harness.deployment.containers import WRAPPERS, scaling_group
from heat_plugins.tests.harness.stack import hot

A, B, C, D = (f"node-00{number}" for number in (1, 2, 3, 4))
#: A resource that takes its time, and one that fails after it.
SLOW = {"type": "OS::Heat::TestResource", "properties": {"action_wait_secs": {"create": 40}}}
FAILING = {"type": "OS::Heat::TestResource", "properties": {"fail": True}}


def serving(version=1, kind=GROUP, after=(), **properties):
    configs = [{"config": {"get_resource": "app"}, "input_values": {"version": version}}]
    given = AGENT | POOL | {"software_configs": configs, "user_data": "%index%"} | properties
    return {"type": kind, "properties": given, "depends_on": list(after)}


def fleet(**resources):
    return hot({"app": script("app"), **resources})


def split(version=1, first=(), second=()):
    return fleet(
        nodes=serving(version, machines=[A, C], after=first),
        workers=serving(version, machines=[B], moved_from=["nodes"], after=second),
    )


def by_count(nodes=2, workers=1, first=(), second=(), **properties):
    return fleet(
        nodes=serving(count=nodes, after=first, **properties),
        workers=serving(count=workers, moved_from=["nodes"], after=second),
    )


class MoveTestCase(CareTestCase):
    def start(self, **properties):
        stack = self.create(fleet(nodes=serving(**properties or {"machines": [A, B, C]})))
        self.nodes = self.web.enabled()
        self.agents.runs.clear()
        self.enabled_counts.clear()
        return stack

    def places(self, stack, name):
        return {row["hostname"]: row["index"] for row in stack.attribute(name, "machines")}

    def assertUndisturbed(self):
        self.assertEqual((0, 1), (self.wipes(), max(self.column("installs"))))
        self.assertLessEqual(self.nodes, self.web.enabled())
        self.assertGreaterEqual(min(self.enabled_counts), len(self.nodes))

    def assertNodesAreMarked(self):
        """Each node has the mark that its machine has."""
        machines = self.simulator.machines("Deployed")
        self.assertEqual(
            {it["addresses"][0]: it["annotations"]["heat-mark"] for it in machines},
            {endpoint.address: node.mark for endpoint, node in self.web.members.items()},
        )

    def assertNothingLeaks(self, stack):
        self.assertComplete(stack.delete())
        self.assertAllFree()
        self.assertEqual(({}, {}), (self.web.conditions(), self.swift.containers))


@ddt.ddt
class Moves(MoveTestCase):
    def test_a_renamed_group_keeps_everything_and_a_config_still_reaches_it(self):
        stack = self.start(count=3, protect=True)
        before = self.places(stack, "nodes")
        renamed = fleet(workers=serving(count=3, protect=True, moved_from=["nodes"]))
        self.assertEqual([f"MOVE {it}" for it in (A, B, C)], self.lines(stack.plan(renamed)))

        self.assertComplete(stack.update(renamed))

        self.assertEqual(before, self.places(stack, "workers"))
        self.assertEqual([], self.agents.runs)
        self.assertNodesAreMarked()
        for machine in self.simulator.machines("Deployed"):
            self.assertEqual("workers", machine["annotations"]["heat-resource"])
            self.assertTrue(machine["locked"])
        self.assertEqual([], self.lines(stack.plan()))
        self.assertComplete(stack.check())
        self.assertComplete(stack.update(fleet(workers=serving(2, count=3, moved_from=["nodes"]))))
        self.assertEqual([(A, 2), (B, 2), (C, 2)], sorted(self.agents.of("app")))
        self.assertUndisturbed()
        self.assertNothingLeaks(stack)

    @ddt.data({}, {"first": ["workers"]}, {"second": ["nodes"]})
    def test_a_split_in_either_order(self, order):
        stack = self.start()
        self.assertEqual([f"MOVE {B}"], self.lines(self.foretold(stack, split(**order))))
        self.assertEqual({A: 0, C: 2}, self.places(stack, "nodes"))
        self.assertEqual({B: 1}, self.places(stack, "workers"))
        self.assertNodesAreMarked()
        self.assertComplete(stack.update(split(2, **order)))
        self.assertComplete(stack.check())
        self.assertEqual([(A, 2), (B, 2), (C, 2)], sorted(self.agents.of("app")))
        self.assertUndisturbed()
        self.assertNothingLeaks(stack)

    @ddt.data(2, 3)
    def test_a_counted_group_gives_up_the_one_that_is_named(self, count):
        stack = self.start(count=3)
        heir = serving(kind=DEPLOYMENT, machine=A, moved_from=["nodes"], after=["nodes"])
        self.foretold(stack, fleet(nodes=serving(count=count), one=heir))
        self.assertEqual({B, C, *[D] * (count - 2)}, set(self.places(stack, "nodes")))
        self.assertEqual(self.simulator.machine(A)["system_id"], stack["one"].id)
        self.assertUndisturbed()
        self.assertNothingLeaks(stack)

    def test_two_groups_trade_members_whose_names_come_from_another_resource(self):
        def traded(left, right):
            value = {"type": "OS::Heat::Value", "properties": {"value": [left, right]}}
            lists = [{"get_attr": ["names", "value", at]} for at in (0, 1)]
            return fleet(
                names=value,
                left=serving(machines=lists[0], moved_from=["right"], user_data="x"),
                right=serving(machines=lists[1], moved_from=["left"], user_data="x"),
            )

        stack = self.create(traded([A, B], [C, D]))
        plan = self.foretold(stack, traded([A, C], [B, D]))
        self.assertEqual([f"MOVE {C}", f"MOVE {B}"], self.lines(plan))
        self.assertEqual({A: 0, C: 1}, self.places(stack, "left"))
        self.assertEqual({B: 0, D: 1}, self.places(stack, "right"))
        self.assertEqual(0, self.wipes())
        self.assertNothingLeaks(stack)

    def test_a_merge_gives_new_indexes_and_releases_what_has_no_room(self):
        same = {"user_data": "x"}
        stack = self.create(
            fleet(a=serving(machines=[A, B], **same), b=serving(machines=[C, D], **same))
        )
        plan = self.foretold(stack, fleet(all=serving(count=3, moved_from=["a", "b"], **same)))
        self.assertEqual(1, plan.wipes)
        self.assertEqual([0, 1, 2], sorted(self.places(stack, "all").values()))
        self.assertNothingLeaks(stack)

    def test_several_heirs_share_a_group_that_is_gone(self):
        stack = self.start(count=4)
        heirs = {
            "x": serving(count=1, moved_from=["nodes"], after=["y"]),
            "y": serving(count=2, moved_from=["nodes"]),
            "z": serving(machines=[A], moved_from=["nodes"], after=["x"]),
        }
        self.foretold(stack, fleet(**heirs))
        self.assertEqual([[B], [C, D], [A]], [list(self.places(stack, it)) for it in heirs])
        self.assertUndisturbed()

    def test_a_moved_member_follows_on_change_and_then_polls_its_new_container(self):
        stack = self.start(count=1)
        heir = {"count": 1, "moved_from": ["nodes"], "user_data": "other"}
        self.assertRefused("needs a reinstall", stack.update, fleet(workers=serving(**heir)))
        plan = self.foretold(stack, fleet(workers=serving(on_change="REDEPLOY", **heir)))
        self.assertEqual([f"REINSTALL {A}", f"MOVE {A}"], self.lines(plan))
        self.assertComplete(stack.update(fleet(workers=serving(2, **heir))))
        self.assertEqual([(A, 1), (A, 2)], self.agents.of("app"))
        self.assertNothingLeaks(stack)

    def test_the_move_that_lifts_protect_wipes_nothing(self):
        stack = self.start(count=1, protect=True)
        heir = serving(count=1, moved_from=["nodes"], user_data="other", on_change="REDEPLOY")
        self.assertFailed(stack.update(fleet(workers=heir), insist=True), "protect forbids")
        self.assertUndisturbed()

    def test_a_member_moves_while_it_installs_and_its_signal_is_still_heard(self):
        stack = self.heat.create(
            hot({"a": group(count=1, **SERVING)["resources"]["box"]}), wait=False
        )
        self.heat.run_until(lambda: self.hosts("Deploying"))
        self.heat.kill()
        heir = group(count=1, moved_from=["a"], **SERVING)["resources"]["box"]
        self.assertComplete(stack.update(hot({"b": heir})))
        self.assertEqual((0, 1), (self.wipes(), len(self.web.enabled())))
        self.assertNothingLeaks(stack)

    @ddt.data("release", "allocate")
    def test_a_member_moves_in_the_middle_of_a_reinstall(self, request):
        stack = self.start(machines=[A])
        changed = {"machines": [A], "user_data": "new", "on_change": "REDEPLOY"}
        faults.DeathAfter(self.heat, op(request))
        stack.update(fleet(nodes=serving(**changed)))
        self.assertComplete(stack.update(fleet(workers=serving(moved_from=["nodes"], **changed))))
        self.assertIn(stack["workers"].uuid, self.simulator.machine(A)["agent_name"])
        self.assertNothingLeaks(stack)

    def test_a_held_member_moves_and_stays_held(self):
        stack = self.start(count=3)
        stack.ask("nodes", "hold", A)
        self.by_hand(B, "lock")
        renamed = fleet(workers=serving(2, count=3, moved_from=["nodes"]))
        self.assertComplete(stack.update(renamed))
        self.assertEqual([(C, 2)], self.agents.of("app"))
        self.by_hand(B, "unlock")
        stack.ask("workers", "unhold", A)
        self.assertComplete(stack.update())
        self.assertEqual([(A, 2), (B, 2), (C, 2)], sorted(self.agents.of("app")))
        self.assertNothingLeaks(stack)

    def test_a_container_outlasts_a_second_move_of_its_last_member(self):
        stack = self.start(machines=[A])
        self.assertComplete(stack.update(fleet(b=serving(machines=[A], moved_from=["nodes"]))))
        last = serving(2, machines=[A], moved_from=["b"], after=["b"])
        self.assertComplete(stack.update(fleet(b=serving(machines=[]), c=last)))
        self.assertEqual([(A, 2)], self.agents.of("app"))
        self.assertNothingLeaks(stack)

    def test_an_heir_with_little_room_takes_the_held_member(self):
        stack = self.start(count=2)
        stack.ask("nodes", "hold", B)
        self.foretold(stack, fleet(workers=serving(count=1, moved_from=["nodes"])))
        self.assertEqual([B], self.hosts("Deployed"))

    def test_a_member_moves_on_after_a_crash_in_which_its_node_got_a_new_mark(self):
        stack = self.start(count=1)
        writes = len(self.web.writes)
        stack.update(fleet(second=serving(count=1, moved_from=["nodes"])), wait=False)
        self.heat.run_until(lambda: len(self.web.writes) > writes)
        self.heat.kill()
        third = fleet(third=serving(count=1, moved_from=["nodes", "second"]))
        self.assertComplete(stack.update(third))
        self.assertNodesAreMarked()
        self.assertUndisturbed()
        self.assertNothingLeaks(stack)

    def test_a_retained_source_is_taken_too(self):
        stack = self.create(fleet(nodes=serving(count=2) | {"deletion_policy": "Retain"}))
        heir = serving(count=2, moved_from=["nodes"], after=["slow"])
        self.assertComplete(stack.update(fleet(slow=SLOW, workers=heir)))
        self.assertEqual({A: 0, B: 1}, self.places(stack, "workers"))
        self.assertNothingLeaks(stack)

    @ddt.data("template", "ResourceGroup")
    def test_inside_a_container(self, kind):
        stack = self.create(**WRAPPERS[kind](fleet(nodes=serving(machines=[A, B, C]))))
        self.assertEqual([f"MOVE {B}"], self.lines(self.foretold(stack, **WRAPPERS[kind](split()))))
        self.assertEqual(0, self.wipes())
        self.assertNothingLeaks(stack)


@ddt.ddt
class ByCount(MoveTestCase):
    @ddt.data({}, {"first": ["workers"]}, {"second": ["nodes"]})
    def test_the_members_that_a_lower_count_drops_move_in_either_order(self, order):
        stack = self.start(count=3)
        self.assertEqual([f"MOVE {C}"], self.lines(self.foretold(stack, by_count(**order))))
        self.assertEqual({A: 0, B: 1}, self.places(stack, "nodes"))
        self.assertEqual({C: 2}, self.places(stack, "workers"))
        self.assertEqual([], self.lines(stack.plan()))
        self.assertUndisturbed()
        self.assertNothingLeaks(stack)

    @ddt.data({"first": ["workers"]}, {"second": ["nodes"]})
    def test_a_held_member_stays_and_what_has_no_room_is_released(self, order):
        stack = self.start(count=3)
        stack.ask("nodes", "hold", C)
        plan = self.foretold(stack, by_count(1, 1, **order))
        self.assertEqual([f"RELEASE {A}", f"HOLD {C}", f"MOVE {B}"], self.lines(plan))

    def test_the_member_that_remove_names_is_the_one_that_is_dropped(self):
        plan = self.foretold(self.start(count=3), by_count(remove=[A], second=["nodes"]))
        self.assertEqual([f"RELEASE {A}", "ADD a free machine"], self.lines(plan))

    def test_a_group_that_is_not_lowered_gives_nothing(self):
        plan = self.foretold(self.start(count=3), by_count(3))
        self.assertEqual(["ADD a free machine"], self.lines(plan))

    def test_a_machine_that_leaves_a_list_goes_to_a_count(self):
        heir = serving(kind=DEPLOYMENT, moved_from=["nodes"], after=["nodes"])
        plan = self.foretold(self.start(), fleet(nodes=serving(machines=[A, C]), one=heir))
        self.assertEqual([f"MOVE {B}"], self.lines(plan))

    def test_several_heirs_share_what_is_dropped(self):
        stack = self.start(count=4)
        heirs = {
            "x": serving(count=1, moved_from=["nodes"], after=["nodes"]),
            "y": serving(count=1, moved_from=["nodes"]),
            "z": serving(machines=[D], moved_from=["nodes"], after=["x"]),
        }
        self.foretold(stack, fleet(nodes=serving(count=1, after=["y"]), **heirs))
        self.assertEqual([[C], [B], [D]], [list(self.places(stack, it)) for it in heirs])
        self.assertUndisturbed()

    def test_a_scaling_group_keeps_what_alarms_have_added(self):
        limits = {"scaling": {"min_size": 1, "max_size": 4}}
        policy = scaling_group({})["resources"]["grow"]
        policy["properties"]["auto_scaling_group_id"] = {"get_resource": "nodes"}
        resources = {"nodes": serving(count=2, **limits), "grow": policy}
        stack = self.create(fleet(**resources))
        stack.signal("grow")
        self.heat.settle()
        heir = serving(count=1, moved_from=["nodes"])
        plan = stack.plan(fleet(workers=heir, **resources))
        self.assertEqual(["ADD a free machine"], self.lines(plan))
        resources["nodes"] = serving(count=1, **limits)
        heir = serving(count=2, moved_from=["nodes"])
        plan = self.foretold(stack, fleet(workers=heir, **resources))
        self.assertEqual([f"MOVE {B}", f"MOVE {C}"], self.lines(plan))


@ddt.ddt
class Reverting(MoveTestCase):
    """The earlier template is sent again after a move has completed."""

    def revert(self, earlier, *later, wrap=lambda template: {"template": template}):
        stack = self.create(**wrap(earlier))
        for template in later:
            self.assertComplete(stack.update(**wrap(template)))
        before = self.column("installs")
        plan = self.foretold(stack, **wrap(earlier))
        self.assertEqual({"MOVE"}, {line["action"] for line in plan.machines})
        self.assertEqual((0, before), (self.wipes(), self.column("installs")))
        return stack

    @ddt.data("rename", "split", "split by count")
    def test_the_members_move_back(self, change):
        stack = self.revert(fleet(nodes=serving(count=3)), fleet(**GoingBack.CHANGES[change]))
        self.assertEqual({A: 0, B: 1, C: 2}, self.places(stack, "nodes"))
        self.assertNodesAreMarked()
        self.assertNothingLeaks(stack)

    @ddt.data({"count": 2}, {"machines": [B, C]})
    def test_each_member_of_a_merge_returns_to_its_own_group(self, given):
        same = {"user_data": "x"}
        earlier = fleet(b=serving(count=1, **same), a=serving(after=["b"], **given, **same))
        stack = self.revert(earlier, fleet(all=serving(count=3, moved_from=["a", "b"], **same)))
        self.assertEqual([{B, C}, {A}], [set(self.places(stack, it)) for it in "ab"])

    def test_each_member_of_a_merge_gets_back_the_index_that_it_was_installed_with(self):
        earlier = fleet(**dict.fromkeys("ab", serving(count=2, on_change="REDEPLOY")))
        merged = serving(count=4, moved_from=["a", "b"], on_change="IGNORE")
        renamed = serving(count=4, moved_from=["all"], on_change="IGNORE")
        stack = self.revert(earlier, fleet(all=merged), fleet(other=renamed))
        self.assertEqual([[0, 1]] * 2, [list(self.places(stack, it).values()) for it in "ab"])

    def test_a_member_that_was_installed_with_its_new_index_keeps_that(self):
        earlier = fleet(**dict.fromkeys("ab", serving(count=1, on_change="REDEPLOY")))
        stack = self.create(earlier)
        merged = serving(count=2, moved_from=["a", "b"], on_change="REDEPLOY")
        self.assertEqual(1, self.foretold(stack, fleet(all=merged)).wipes)
        self.assertEqual(0, self.foretold(stack, earlier).wipes)

    def test_a_deployment_goes_back_past_two_renames_and_a_dropped_moved_from(self):
        def named(name, **more):
            return fleet(**{name: serving(kind=DEPLOYMENT, **more)})

        later = named("b", moved_from=["a"]), named("c", moved_from=["b"]), named("c")
        self.assertNothingLeaks(self.revert(named("a"), *later))

    @ddt.data({"first": ["workers"]}, {"second": ["nodes"]})
    def test_between_two_groups_that_both_stay(self, order):
        stack = self.revert(by_count(3, 0, **order), by_count(1, 2, **order))
        self.assertEqual({A: 0, B: 1, C: 2}, self.places(stack, "nodes"))

    @ddt.data([], ["a"])
    def test_a_group_that_gave_one_and_took_another_exchanges_them_again(self, after):
        same = {"user_data": "x"}
        earlier = fleet(b=serving(count=1, after=after, **same), a=serving(count=2, **same))
        stack = self.create(earlier)
        before = [set(self.places(stack, it)) for it in "ab"]
        passed_on = fleet(
            a=serving(count=1, **same),
            b=serving(count=1, moved_from=["a"], **same),
            c=serving(machines=list(before[1]), moved_from=["b"], **same),
        )
        for template in (passed_on, earlier):
            self.assertEqual(0, self.foretold(stack, template).wipes)
        self.assertEqual(before, [set(self.places(stack, it)) for it in "ab"])

    def test_to_a_group_whose_count_comes_from_another_resource(self):
        def sized(nodes, workers):
            size = {"type": "OS::Heat::Value", "properties": {"value": nodes}}
            return fleet(
                slow=SLOW | {"properties": {"value": str(nodes), "wait_secs": 20}},
                size=size | {"depends_on": ["slow"]},
                nodes=serving(count={"get_attr": ["size", "value"]}),
                workers=serving(count=workers, **{"moved_from": ["nodes"]} if workers else {}),
            )

        stack = self.create(sized(2, 0))
        for template in (sized(1, 1), sized(2, 0)):
            self.assertComplete(stack.update(template))
        self.assertEqual(({A: 0, B: 1}, 0), (self.places(stack, "nodes"), self.wipes()))

    @ddt.data("template", "ResourceGroup")
    def test_inside_a_container(self, kind):
        self.revert(fleet(nodes=serving(count=3)), by_count(), wrap=WRAPPERS[kind])

    def test_a_member_that_has_replaced_a_moved_one_goes_back_in_its_place(self):
        stack = self.start(count=2)
        self.assertComplete(stack.update(by_count(1, 1)))
        stack.ask("workers", "replace", B)
        plan = self.foretold(stack, fleet(nodes=serving(count=2)))
        self.assertEqual([f"MOVE {C}"], self.lines(plan))

    def test_a_revert_that_is_rolled_back_can_be_sent_again(self):
        stack = self.start(count=2)
        self.assertComplete(stack.update(fleet(workers=serving(count=2, moved_from=["nodes"]))))
        last = FAILING | {"depends_on": ["nodes"]}
        stack.update(fleet(nodes=serving(count=2), last=last), rollback=True)
        self.heat.settle()
        self.assertComplete(stack, "ROLLBACK")
        self.assertEqual({A: 0, B: 1}, self.places(stack, "workers"))
        self.foretold(stack, fleet(nodes=serving(count=2)))
        self.assertUndisturbed()

    def test_a_member_that_has_another_install_by_now_is_not_wiped(self):
        stack = self.start(count=1)
        heir = serving(count=1, moved_from=["nodes"], user_data="other", on_change="REDEPLOY")
        self.assertComplete(stack.update(fleet(workers=heir)))
        self.assertRefused("needs a reinstall", stack.update, fleet(nodes=serving(count=1)))

    @ddt.data({}, {"workers": serving(count=0, moved_from=["nodes"])})
    def test_a_member_is_released_if_its_first_group_has_no_place_for_it(self, rest):
        nodes = serving(count=2, scaling={"min_size": 1, "max_size": 4})
        stack = self.start(count=3)
        heir = serving(count=1, moved_from=["nodes"])
        self.assertComplete(stack.update(fleet(nodes=nodes, workers=heir)))
        plan = self.foretold(stack, fleet(nodes=nodes, **rest))
        self.assertEqual([f"RELEASE {C}"], self.lines(plan))


@ddt.ddt
class Mistakes(MoveTestCase):
    @ddt.data({"count": 2}, {"kind": DEPLOYMENT})
    def test_a_rename_without_moved_from_is_refused_unless_its_plan_is_agreed(self, given):
        stack = self.start(**given)
        renamed = fleet(workers=serving(**given))
        self.assertRefused("give it moved_from: [nodes]", stack.update, renamed)
        self.assertEqual(0, self.wipes())
        files = {PERMIT_FILE: stack.plan(renamed).permit.dump()}
        self.assertComplete(stack.update(renamed, files=files))
        self.assertEqual(len(self.nodes), self.wipes())

    @ddt.data(
        {"count": 2},
        {"count": 1, "user_data": "other", "constraints": {"cpu_count": 1}},
        {"kind": DEPLOYMENT},
    )
    def test_so_is_a_rename_with_an_edit(self, given):
        renamed = fleet(workers=serving(**given))
        self.assertRefused("give it moved_from: [nodes]", self.start(count=1).update, renamed)

    def test_so_is_a_merge_that_forgets_a_group(self):
        same = {"user_data": "x"}
        stack = self.create(fleet(a=serving(count=1, **same), b=serving(count=1, **same)))
        merged = fleet(all=serving(count=2, moved_from=["a"], **same))
        self.assertRefused("give it moved_from: [a, b]", stack.update, merged)

    def test_so_is_a_rename_inside_a_container(self):
        stack = self.create(**WRAPPERS["template"](fleet(nodes=serving(count=1))))
        with self.assertRaisesRegex(exception.StackValidationFailed, "looks like nodes"):
            stack.update(**WRAPPERS["template"](fleet(workers=serving(count=2))))

    @ddt.data(*WRAPPERS)
    def test_so_is_the_rename_of_a_container(self, kind):
        def renamed(**given):
            inputs = WRAPPERS[kind](fleet(nodes=serving(count=1, **given)))
            return inputs | {"template": hot({"other": inputs["template"]["resources"]["outer"]})}

        stack = self.create(**WRAPPERS[kind](fleet(nodes=serving(count=1))))
        with self.assertRaisesRegex(exception.StackValidationFailed, "in another stack"):
            stack.update(**renamed())
        self.assertEqual(0, self.wipes())
        self.assertComplete(stack.update(**renamed(moved_from=[])))

    def test_so_is_a_move_into_a_container_or_out_of_one(self):
        inside = WRAPPERS["template"](fleet(nodes=serving(count=1, moved_from=["nodes2"])))
        outside = {"template": fleet(nodes2=serving(count=1, moved_from=["outer", "nodes"]))}
        for before, after in ((inside, outside), (outside, inside)):
            with self.assertRaisesRegex(exception.StackValidationFailed, "cannot reach"):
                self.create(**before).update(**after)

    def test_so_is_a_step_that_shifts_the_others_of_a_chain(self):
        inputs = WRAPPERS["ResourceChain"](fleet(nodes=serving(count=1)))
        inputs["files"]["first.yaml"] = fleet()
        stack = self.create(**inputs)
        inputs["template"]["resources"]["outer"]["properties"]["resources"].insert(0, "first.yaml")
        with self.assertRaisesRegex(exception.StackValidationFailed, "looks like outer/0/nodes"):
            stack.update(**inputs)

    def test_so_is_another_type_under_the_same_name(self):
        stack = self.start(kind=DEPLOYMENT)
        words = "give it a new name and moved_from: [nodes]"
        self.assertRefused(words, stack.update, fleet(nodes=serving(count=2)))
        self.assertComplete(stack.update(fleet(nodes=serving(count=2, moved_from=[]))))

    def test_a_member_that_one_of_heats_groups_gains_or_loses_is_no_rename(self):
        def with_size(size, **others):
            inputs = WRAPPERS["ResourceGroup"](fleet(nodes=serving(count=1)))
            inputs["template"]["resources"]["outer"]["properties"]["count"] = size
            inputs["template"]["resources"] |= fleet(**others)["resources"]
            return inputs

        stack = self.create(**with_size(2))
        self.assertComplete(stack.update(**with_size(1, own=serving(count=1))))
        self.assertComplete(stack.update(**with_size(2)))
        self.assertEqual(2, self.wipes())

    @ddt.data({"count": 1, "moved_from": []}, {"machines": [D]})
    def test_a_resource_that_asks_for_other_machines_is_no_rename(self, given):
        stack = self.start(count=1)
        self.assertComplete(stack.update(fleet(workers=serving(**given))))
        self.assertEqual(1, self.wipes())

    def test_nor_is_one_for_other_hardware(self):
        for tag in ("db", "web"):
            self.simulator.add_machines(hostname=tag, tags=[tag])
        stack = self.start(count=1, constraints={"tags": ["db"]})
        other = serving(count=1, constraints={"tags": ["web"]})
        self.assertComplete(stack.update(fleet(workers=other)))
        self.assertEqual(["web"], self.hosts("Deployed"))

    @ddt.data({"nodes": serving(machines=[A, C])}, {})
    def test_without_moved_from_it_is_refused(self, rest):
        stack = self.start()
        template = fleet(workers=serving(machines=[B]), **rest)
        self.assertFailed(stack.update(template, insist=True), "moved_from: [nodes]")
        self.assertIn("moved_from: [nodes]", stack.refusal)
        self.heat.settle()
        self.assertUndisturbed()
        self.assertComplete(stack.update(fleet(nodes=serving(machines=[A, B, C]))))
        self.assertUndisturbed()

    @ddt.data(
        ("still names node-002", {"machines": [B], "moved_from": ["nodes"]}),
        ("itself", {"count": 1, "moved_from": ["workers"]}),
        ("cannot take", {"count": 1, "moved_from": ["app"]}),
        ("plain text", {"count": 1, "moved_from": [{"get_resource": "nodes"}]}),
        (
            "cannot depend on nodes",
            {"machines": {"get_attr": ["nodes", "hostnames"]}, "moved_from": ["nodes"]},
        ),
    )
    @ddt.unpack
    def test_refused_at_validation(self, words, properties):
        stack = self.start()
        template = fleet(nodes=serving(machines=[A, B, C]), workers=serving(**properties))
        self.assertRefused(words, stack.update, template)

    @ddt.data({}, {"nodes": serving(count=2)})
    def test_a_misspelt_source(self, rest):
        template = fleet(workers=serving(count=1, moved_from=["ndoes"]), **rest)
        words = "no resource 'ndoes'; did you mean 'nodes'?"
        self.assertRefused(words, self.start(count=3).update, template)

    def test_a_source_that_the_stack_never_had_matters_only_if_machines_are_dropped(self):
        stack = self.start(count=1)
        heir = serving(count=1, moved_from=["old"])
        self.assertRefused("drops machines of nodes", stack.update, fleet(workers=heir))
        self.assertComplete(stack.update(fleet(nodes=serving(count=1), workers=heir)))
        self.create(fleet(workers=heir))


@ddt.ddt
class GoingBack(MoveTestCase):
    CHANGES = {
        "rename": {"workers": serving(count=3, moved_from=["nodes"])},
        "split": {
            "nodes": serving(count=2),
            "workers": serving(machines=[B], moved_from=["nodes"]),
        },
        "split by count": {
            "nodes": serving(count=2),
            "workers": serving(count=1, moved_from=["nodes"]),
        },
        "split and refill": {
            "nodes": serving(count=3),
            "workers": serving(machines=[B], moved_from=["nodes"]),
        },
    }

    @ddt.data(*CHANGES)
    def test_a_rollback_returns_the_members(self, change):
        stack = self.start(count=3)
        before = self.places(stack, "nodes")
        last = FAILING | {"depends_on": list(self.CHANGES[change])}
        stack.update(fleet(last=last, **self.CHANGES[change]), rollback=True)
        self.heat.settle()
        self.assertComplete(stack, "ROLLBACK")
        self.assertEqual(before.keys(), self.places(stack, "nodes").keys())
        self.assertEqual([0, 0, 0], self.column("releases")[:3])
        self.assertNothingLeaks(stack)

    def test_a_resource_that_names_a_member_comes_before_the_one_that_it_came_from(self):
        stack = self.start(count=2)
        last = FAILING | {"depends_on": ["workers"]}
        self.assertFailed(
            stack.update(fleet(last=last, workers=serving(count=2, moved_from=["nodes"])))
        )
        self.heat.settle()
        other = serving(machines=[A], moved_from=["workers"], after=["nodes"])
        self.foretold(stack, fleet(nodes=serving(count=1), other=other))
        self.assertEqual([{B: 1}, {A: 0}], [self.places(stack, it) for it in ("nodes", "other")])
        self.assertUndisturbed()

    @ddt.data(A, B, C)
    def test_a_member_that_another_names_is_the_one_that_a_smaller_group_parts_with(self, named):
        stack = self.start(count=3)
        last = FAILING | {"depends_on": ["workers"]}
        self.assertFailed(
            stack.update(fleet(last=last, workers=serving(count=3, moved_from=["nodes"])))
        )
        self.heat.settle()
        nodes = serving(machines=[named], after=["workers"], moved_from=["workers"])
        self.foretold(stack, fleet(nodes=nodes, workers=serving(count=2)))
        self.assertEqual({A, B, C} - {named}, self.places(stack, "workers").keys())
        self.assertEqual([A, B, C], self.hosts("Deployed"))

    def test_a_group_that_gives_one_member_back_holds_no_other_ready_as_well(self):
        def sized(one, two, three=(), **more):
            same = {"user_data": "x"}
            return fleet(
                one=serving(count=one, moved_from=["two", "three"], **same),
                two=serving(count=two, moved_from=["one"], after=["one"], **same),
                three=serving(machines=list(three), **same),
                **more,
            )

        stack = self.create(sized(0, 0, [B]))
        self.assertComplete(stack.update(sized(0, 1, [B])))
        self.assertComplete(stack.update(sized(1, 0, [B])))
        self.assertFailed(stack.update(sized(2, 0, last=FAILING | {"depends_on": ["one"]})))
        self.heat.settle()
        self.foretold(stack, sized(1, 1))
        self.assertEqual(([A, B], 0), (self.hosts("Deployed"), self.wipes()))

    def test_a_rollback_waits_for_a_resource_that_it_has_yet_to_make(self):
        slow = SLOW | {"properties": {"action_wait_secs": {"create": 40, "update": 40}}}
        stack = self.create(fleet(slow=slow, nodes=serving(count=2, after=["slow"])))
        stack.ask("nodes", "hold", A)
        last = FAILING | {"depends_on": ["workers"]}
        stack.update(
            fleet(workers=serving(count=3, moved_from=["nodes"]), last=last), rollback=True
        )
        self.heat.settle()
        self.assertComplete(stack, "ROLLBACK")
        self.assertEqual([A, B], self.hosts("Deployed"))

    @ddt.data("rename", "split", "split by count")
    def test_so_does_an_update_back_after_a_failure(self, change):
        stack = self.start(count=3)
        before = self.places(stack, "nodes")
        last = FAILING | {"depends_on": ["workers"]}
        self.assertFailed(stack.update(fleet(last=last, **self.CHANGES[change])))
        self.heat.settle()
        self.foretold(stack, fleet(nodes=serving(count=3)))
        self.assertEqual(before, self.places(stack, "nodes"))
        self.assertUndisturbed()

    @ddt.data("rename", "split", "split by count")
    def test_a_cancel_before_the_heir_has_begun(self, change):
        stack = self.start(count=3)
        resources = dict(self.CHANGES[change], slow=SLOW)
        resources["workers"] = resources["workers"] | {"depends_on": ["slow"]}
        stack.update(fleet(**resources), wait=False)
        self.heat.advance(20)
        stack.cancel()
        self.heat.settle()
        self.foretold(stack, fleet(nodes=serving(count=3)))
        self.assertEqual({A: 0, B: 1, C: 2}, self.places(stack, "nodes"))
        self.assertUndisturbed()
        self.assertNothingLeaks(stack)

    @ddt.data("rename", "split", "split by count")
    def test_a_crash_while_the_machines_are_marked(self, change):
        stack = self.start(count=3)
        faults.DeathAfter(self.heat, op("set_workload_annotations"))
        stack.update(fleet(**self.CHANGES[change]))
        self.assertComplete(stack.update())
        self.assertUndisturbed()
        self.assertNothingLeaks(stack)


class WhileTheAgentWorks(MoveTestCase):
    """An agent runs an order once, and answers where that order said."""

    def move_while_it_runs(self, stack, config, interrupted, **properties):
        stack.update(interrupted, wait=False, rollback=False)
        self.heat.run_until(lambda: self.agents.of(config))
        self.heat.kill()
        resources = {"drain": script("drain")}
        resources["workers"] = serving(machines=[A], moved_from=["nodes"], **properties)
        self.assertComplete(stack.update(fleet(**resources), insist=True))

    def test_the_heir_gets_the_result_of_a_config(self):
        stack = self.start(machines=[A])
        self.move_while_it_runs(stack, "app", fleet(nodes=serving(2, machines=[A])), version=2)
        self.assertEqual([(A, 2)], self.agents.of("app"))
        self.assertNothingLeaks(stack)

    def test_the_heir_gets_the_result_of_before_release(self):
        given = {"before_release": {"config": {"get_resource": "drain"}}, "on_change": "REDEPLOY"}
        first, second = (
            fleet(drain=script("drain"), nodes=serving(machines=[A], user_data=it, **given))
            for it in ("old", "new")
        )
        stack = self.create(first)
        self.move_while_it_runs(stack, "drain", second, user_data="new", **given)
        self.assertEqual((1, 1), (len(self.agents.of("drain")), self.wipes()))
        self.assertNothingLeaks(stack)
