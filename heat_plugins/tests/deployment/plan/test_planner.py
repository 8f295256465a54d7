"""The planner and the table of phases, with no MAAS and no Heat."""

import copy
import dataclasses
import itertools

import ddt
import testtools
from hypothesis import given, settings
from hypothesis import strategies as st

from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.permit import EDIT
from heat_plugins.deployment.plan import phases, planner
from heat_plugins.deployment.plan.lines import STAYING
from heat_plugins.deployment.plan.observation import GONE, Catalog, Holder, Observation, Observed
from heat_plugins.deployment.plan.phases import Phase
from heat_plugins.deployment.plan.spec import GroupSpec, OnChange, Size
from heat_plugins.deployment.plan.state import Clearance, MemberState, Ownership, Signal, Stage
from heat_plugins.deployment.resources import schema
from heat_plugins.maas.api.images import Image
from heat_plugins.maas.api.models import DHCP, Interface, Link, Machine
from heat_plugins.maas.api.status import Status

DEFAULTS = {name: each.default for name, each in schema.PROPERTIES.items()}
EARLIER, UNDONE = 1, 2


def spec(count=2, size=None, rules=None, **properties):
    properties = DEFAULTS | {"user_data": "a", "on_change": "REDEPLOY"} | properties
    return GroupSpec(properties, size or Size(count), **{"permit": EDIT} | (rules or {}))


def machine(name, status=Status.DEPLOYED, **fields):
    fields = {"architecture": "amd64/generic", "distro_series": "noble"} | fields
    label = status.name.capitalize()
    links = (Link(1, DHCP, None, None),)
    fields["interfaces"] = (
        Interface(1, "eth0", "physical", None, None, (), {}, (), (), links, ()),
    )
    return Machine(system_id=name, hostname=name, status=status, status_name=label, **fields)


def member(index, text="a", status=Status.DEPLOYED, holder=Holder.US, name=None, **fields):
    """A state, and what MAAS says of its machine."""
    name, serving = name or f"m{index}", status is Status.DEPLOYED
    state = MemberState(index, name, hostname=name, served=serving, operation=EARLIER)
    fields = {"stage": Stage.IN_SERVICE if serving else Stage.PREPARING} | fields
    revision = spec(user_data=text).machine(state).revision()
    state = dataclasses.replace(state, revision=revision, **fields)
    return state, Observation(holder, machine(name, status))


def plan(wanted, *members, function=planner.plan, **observed):
    stored = {key: state for key, (state, _) in enumerate(members, 1)}
    seen = {key: each for key, (_, each) in enumerate(members, 1)}
    return function(wanted, stored, Observed(seen, **observed))


def actions(made):
    return [f"{line.action}{'!' * line.wipes} {line.state}" for line in made.lines]


ROLLBACK = {"rollback": True, "restoring": True, "undoing": frozenset([UNDONE])}
TWO = (member(0), member(1))


@ddt.ddt
class Plans(testtools.TestCase):
    @ddt.data(
        (spec(), TWO, ["KEEP m0", "KEEP m1"]),
        (spec(3), TWO, ["KEEP m0", "KEEP m1", "ADD member 2"]),
        (spec(1), TWO, ["KEEP m0", "RELEASE! m1"]),
        (
            spec(1),
            (member(0, status=Status.RELEASING), member(1, stage=Stage.RELEASING)),
            ["KEEP m1", "RELEASE m0"],
        ),
        (
            spec(1, rules=ROLLBACK),
            (member(0), member(1, stage=Stage.RELEASING)),
            ["KEEP m0", "LEAVE m1"],
        ),
        (
            spec(1),
            (member(0, status=Status.FAILED_DEPLOYMENT), member(1)),
            ["KEEP m1", "RELEASE! m0"],
        ),
        (spec(user_data="b"), (member(0, "b"), member(1)), ["KEEP m0", "REINSTALL! m1"]),
        (spec(1, user_data="b", on_change="REPLACE"), TWO[:1], ["REPLACE! m0"]),
        (spec(1, user_data="b", on_change="IGNORE"), TWO[:1], ["KEEP m0"]),
        (spec(1, user_data="b", on_change="REFUSE"), TWO[:1], ["REFUSE m0"]),
        (spec(1), (member(0, holder=Holder.OTHER),), ["ADD member 0", "FORGET m0"]),
        (spec(1), (member(0, status=Status.ALLOCATED),), ["RESUME m0"]),
        (
            spec(1),
            (member(0, "a", Status.READY, Holder.NOBODY, stage=Stage.RELEASED),),
            ["RESUME m0"],
        ),
        (spec(1), (member(0), member(0, name="new")), ["KEEP m0", "RELEASE! new"]),
        (
            spec(1, user_data="b"),
            (member(0), member(0, "b", name="new")),
            ["KEEP new", "RELEASE! m0"],
        ),
        (spec(0), (member(0, ownership=Ownership.ADOPTED),), ["RETAIN m0"]),
        (spec(1, rules={"protect": True}), TWO, ["KEEP m0", "REFUSE m1"]),
        (spec(1, rules={"may_replace": False}), TWO, ["KEEP m0", "RELEASE! m1"]),
        (spec(1, rules={"may_replace": False}, user_data="b"), TWO[:1], ["REFUSE m0"]),
        (
            spec(rules=ROLLBACK, on_change="REFUSE"),
            (member(0, "b", operation=UNDONE), member(1, "c")),
            ["REINSTALL! m0", "KEEP m1"],
        ),
        (
            spec(0, rules=ROLLBACK),
            (
                member(0),
                member(1, operation=UNDONE),
                member(2, operation=UNDONE, ownership=Ownership.TAKEN_OVER),
            ),
            ["LEAVE m0", "RELEASE! m1", "RETAIN m2"],
        ),
    )
    @ddt.unpack
    def test_each_machine_gets_one_line(self, wanted, members, expected):
        self.assertEqual(expected, actions(plan(wanted, *members)))

    def test_a_line_gives_its_reasons(self):
        [line] = plan(spec(1, user_data="b", distro_series="jammy"), member(0)).lines
        self.assertEqual("REINSTALL m0, distro_series changed, user_data changed", str(line))

    def test_a_refusal_names_the_machines_and_gives_its_remedy_once(self):
        made = plan(spec(user_data="b", on_change="REFUSE"), *TWO)
        self.assertEqual(
            "changing user_data needs a reinstall of m0 (likewise m1). This resource was not "
            "changed; set on_change to REDEPLOY, REPLACE or IGNORE, or undo the change",
            str(made.refusal),
        )

    def test_a_failed_successor_does_not_unseat_the_machine_that_serves(self):
        failed = member(0, "b", Status.FAILED_DEPLOYMENT, name="new")
        [line] = plan(spec(1, user_data="b", on_change="REPLACE"), member(0), failed).lines
        self.assertEqual(("m0", "new"), (str(line.state), str(line.successor.state)))

    def test_a_leaked_machine_fills_a_slot_or_is_left_running(self):
        leaked = [machine("x"), machine("y"), machine("z", Status.ALLOCATED)]
        self.assertEqual(["KEEP x", "LEAVE y"], actions(plan(spec(1), leaked=leaked)))
        deleted = plan(spec(0), function=planner.plan_delete, leaked=leaked)
        self.assertEqual(["RELEASE! x", "RELEASE! y", "RELEASE z"], actions(deleted))

    @ddt.data(("FAIL", "REFUSE"), ("ADOPT", "KEEP"), ("TAKE_OVER", "TAKE_OVER"))
    @ddt.unpack
    def test_if_exists_decides_on_a_named_machine_that_is_deployed(self, if_exists, action):
        wanted, named = spec(size=Size(named={"x": {}}), if_exists=if_exists), {"x": machine("x")}
        self.assertEqual([f"{action} x"], actions(plan(wanted, named=named)))
        self.assertEqual(["REFUSE x"], actions(plan(wanted, named=named, holders={"x": "a stack"})))

    @ddt.data(
        *((series, "REINSTALL") for series in ("jammy", "22.04", "ubuntu/22.04", "custom/mine")),
        *((series, "REFUSE") for series in ("22.40", "custom/jammy", "ubuntu/mine", "focal")),
    )
    @ddt.unpack
    def test_the_image_must_exist_for_the_machine(self, series, action):
        images = [
            Image("ubuntu/jammy", "amd64", "ga-22.04"),
            Image("ubuntu/focal", "arm64", "ga-20.04"),
            Image("custom/mine", "amd64", "generic", base="ubuntu/jammy"),
        ]
        wanted = spec(1, distro_series=series, hwe_kernel="ga-22.04")
        self.assertEqual(action, plan(wanted, member(0), catalog=Catalog(images)).lines[0].action)

    @settings(derandomize=True, max_examples=300, deadline=None, database=None)
    @given(
        st.lists(
            st.builds(
                member,
                st.integers(0, 3),
                st.sampled_from("ab"),
                st.sampled_from([Status.DEPLOYED] * 9 + list(Status)),
                st.sampled_from([Holder.US] * 5 + list(Holder)),
                stage=st.sampled_from(Stage),
                operation=st.sampled_from([EARLIER, UNDONE]),
            ),
            max_size=6,
        ),
        st.integers(0, 4),
        st.sampled_from(OnChange),
        st.sampled_from([{}, ROLLBACK, {"protect": True}]),
    )
    def test_what_holds_for_every_plan(self, members, count, on_change, rules):
        before = copy.deepcopy(members)
        made = plan(spec(count, rules=rules, on_change=on_change), *members)
        self.assertEqual(before, members)
        lines = [*made.lines, *(line.successor for line in made.lines if line.successor)]
        self.assertEqual(list(range(1, len(members) + 1)), sorted(it.key for it in lines if it.key))
        if not made.refusal:
            places = [line.state.index for line in made.having(Action.ADD, *STAYING)]
            # A held member stays even where the template has no place for it.
            self.assertLessEqual(len(places) - len(made.having(Action.HOLD)), count)
            self.assertGreaterEqual(len(set(places)), count)
        for line in made.lines:
            if line.wipes and line.seen.status is Status.DEPLOYED:
                self.assertEqual((Holder.US, None), (line.seen.holder, rules.get("protect")))
                if rules and line.state.stage is not Stage.RELEASING:
                    self.assertEqual(UNDONE, line.state.operation)


class Phases(testtools.TestCase):
    def test_every_state_has_a_phase_and_every_phase_is_in_the_diagram(self):
        found = set()
        for stage, signal, holder, status in itertools.product(Stage, Signal, Holder, Status):
            state = MemberState(0, stage=stage, signal=signal, nonce="n")
            found.add(phases.phase_of(state, Observation(holder, machine("m", status))))
        for hook in ({"clearance": Clearance.AWAITED}, {"configs": {"digest": {"run": "r"}}}):
            found.add(phases.phase_of(*member(0, **hook)))
        found.add(phases.phase_of(*member(0, aside=True)))
        self.assertEqual(set(Phase), found)
        self.assertEqual(set(Phase), {each for edge in phases.TRANSITIONS for each in edge[:2]})

    def test_a_machine_that_is_gone_is_lost(self):
        self.assertIs(Phase.LOST, phases.phase_of(member(0)[0], GONE))

    def test_every_state_is_stored_and_read_back_whole(self):
        for values in itertools.product(Ownership, Stage, Signal, Clearance):
            names = ("ownership", "stage", "signal", "clearance")
            state = member(0, **dict(zip(names, values, strict=True)))[0]
            self.assertEqual(state, MemberState.load(state.dump()))
