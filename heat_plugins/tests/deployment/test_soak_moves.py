"""Random renames, splits, merges, holds and alarms, with crashes, cancels and reverts.

Only an alarm or a request may wipe a machine, and nothing may touch one that is held or locked.
An alarm leaves min_size that are neither, and no release for an update to carry out.
HEAT_PLUGINS_SOAK chooses the seeds, as for the other soak.
"""

import collections
import contextlib
import random

from heat.common import exception
from testtools import content

from heat_plugins.core.protocol import STATUS_KEY
from heat_plugins.tests.harness.deployment.agents import AGENT, script
from heat_plugins.tests.harness.deployment.base import GROUP
from heat_plugins.tests.harness.deployment.cases import POOL, CareTestCase
from heat_plugins.tests.harness.deployment.containers import scaling_group
from heat_plugins.tests.harness.heat import EngineDied
from heat_plugins.tests.harness.probe import probe
from heat_plugins.tests.harness.soak.seeds import seeds
from heat_plugins.tests.harness.stack import hot

STEPS = 18
#: Seconds from the look that begins a member's turn until its agent runs the config. A lock that
#: comes after that look is too late to keep the config away.
TURN_TO_CONFIG = 4
NAMES = ("a", "b", "c")
LIMITS = {"min_size": 2, "max_size": 5}
REPAIR = {"repair": {"after": 0, "max_unhealthy": 5}}
#: What the simulator shows of a machine that would change if it were wiped, powered or unlocked.
TRACES = (
    *("status", "locked", "power", "addresses"),
    *("allocations", "installs", "releases", "erasures", "shutdowns", "power_cuts"),
)


class MovingSoak(CareTestCase):
    def test_no_move_wipes_leaks_or_shares_a_machine_or_touches_a_held_one(self):
        for seed in seeds():
            try:
                self.play(seed)
            except Exception:
                story = f"HEAT_PLUGINS_SOAK={seed}-{seed} repeats: {'; '.join(self.story)}"
                self.addDetail("story", content.text_content(story))
                raise

    def play(self, seed):
        self.reset()
        self.dice, self.story = random.Random(seed), []
        random.seed(seed)
        self.version, self.allowed_wipes = 0, 0
        self.completed = self.sent = {"a": {"count": 3, "scaling": LIMITS}}
        #: The layout that completed before that one, unless an alarm has come since.
        self.earlier = None
        self.is_resized = False
        #: The resources that may hold a machine.
        self.holders = {"a"}
        #: By hostname, the traces that a machine had when it was held or locked.
        self.held, self.locked = {}, {}
        #: MAAS lets nobody mark a locked machine, so these may still name an earlier resource.
        self.unmarked = set()
        #: The installs that have been in the pool, as hostnames and counts.
        self.joined = set()
        self.stack = self.create(self.template(self.sent))
        steps = {self.rearrange: 6, self.undo: 2, self.cancel: 2, self.heat.kill: 2, self.alarm: 3}
        steps |= {self.hold: 3, self.lock: 2, self.unhold: 2, self.disturb: 3}
        steps |= {self.revert: 4}
        for step in self.dice.choices(list(steps), list(steps.values()), k=STEPS):
            self.story.append(step.__name__)
            with contextlib.suppress(exception.HeatException, EngineDied):
                step()
            self.heat.advance(self.dice.choice([0, 1, 2, 4, 60, 60]))
            self.audit()
        self.wind_up()

    def template(self, layout, **others):
        configs = [{"config": {"get_resource": "app"}, "input_values": {"version": self.version}}]
        common = AGENT | POOL | REPAIR | {"software_configs": configs}
        resources = {"app": script("app"), **others}
        for name, given in layout.items():
            properties = common | {key: it for key, it in given.items() if key != "after"}
            resources[name] = {"type": GROUP, "properties": properties}
            resources[name]["depends_on"] = given.get("after", [])
            for policy in ("grow", "shrink") if "scaling" in given else ():
                resources[policy] = scaling_group({})["resources"][policy]
                resources[policy]["properties"]["auto_scaling_group_id"] = {"get_resource": name}
        return hot(resources)

    def layout(self, most=3):
        """One counted group, or up to three that divide the machines by name or by count."""
        machines = [it["hostname"] for it in self.simulator.machines() if it["owner"]]
        names = self.dice.sample(NAMES, self.dice.randint(1, most))
        layout = {name: {"machines": []} for name in names}
        for machine in machines:
            layout[self.dice.choice(names)]["machines"].append(machine)
        for name in (it for it in names if self.dice.random() < 0.5):
            layout[name] = {"count": len(layout[name]["machines"])}
        if len(names) == 1:
            layout[names[0]] = {"count": len(machines), "scaling": LIMITS}
        for at, name in enumerate(names):
            after = [it for it in names[:at] if self.dice.random() < 0.4]
            layout[name] |= {"moved_from": sorted(self.holders - {name}), "after": after}
        return layout

    def send(self, layout, **options):
        self.story.append(str(layout))
        others = {}
        if options.pop("fails", False):
            others["sibling"] = probe(seconds=self.dice.choice([0, 3, 9]), error="no")
        self.stack.update(self.template(layout, **others), wait=False, **options)
        self.sent, self.unmarked = layout, set(self.locked)
        self.holders |= layout.keys()

    def rearrange(self):
        self.version += self.dice.random() < 0.4
        chances = {"fails": 0.25, "rollback": 0.4, "insist": 0.5}
        self.send(self.layout(), **{key: self.dice.random() < it for key, it in chances.items()})

    def undo(self):
        self.send(self.completed)

    def revert(self):
        """Back past a move that has completed, with a template that knows nothing of it."""
        if not (self.earlier and self.stack.status == "UPDATE_COMPLETE"):
            for _ in range(1 + self.is_resized):
                self.send(self.layout())
                self.assertComplete(self.stack.wait())
                self.audit()
        if self.earlier:
            chances = {"fails": 0.15, "rollback": 0.4, "insist": 0.5}
            self.send(self.earlier, **{key: self.dice.random() < it for key, it in chances.items()})

    def cancel(self):
        self.stack.cancel(rollback=self.dice.random() < 0.5, wait=False)

    def alarm(self):
        """Only a counted group at rest takes one, so any other layout is merged first."""
        is_counted = any("scaling" in given for given in self.completed.values())
        if not (is_counted and self.stack.status.endswith("ATE_COMPLETE")):
            self.send(self.layout(most=1))
            self.assertComplete(self.stack.wait())
            self.audit()
        [name], policy = self.completed, self.dice.choice(["grow", "shrink"])
        self.story.append(policy)
        self.earlier, self.is_resized = None, True
        for _ in range(self.dice.choice([0, 0, 1, 3]) if policy == "shrink" else 0):
            self.dice.choice([self.hold, self.lock])()
        self.allowed_wipes += policy == "shrink"
        before = self.wipes()
        self.stack.signal(policy)
        self.see_through(name)
        self.audit_alarm(name, has_wiped=self.wipes() > before)

    def see_through(self, name):
        """A request that a crash interrupts is resumed, as the supervisor would have it."""
        self.heat.advance(self.dice.choice([1, 4]))
        if self.dice.random() < 0.4 and self.stack.status.endswith(("COMPLETE", "FAILED")):
            self.heat.kill()
            with contextlib.suppress(exception.HeatException):
                self.stack.signal(name, {"action": "resume", "alone": True})
        self.heat.settle()

    def ask(self, action, machine):
        """Whether the resource that has the machine took the request. A busy one does not."""
        for name in sorted(self.holders):
            try:
                self.stack.signal(name, {"action": action, "machines": [machine]})
            except exception.HeatException:
                continue
            self.story.append(f"{machine} of {name}")
            self.see_through(name)
            return True
        return False

    def one_to_hold(self):
        return self.dice.choice(self.not_held() or [None])

    def not_held(self):
        return [it for it in self.hosts("Deployed") if it not in self.held | self.locked]

    def hold(self):
        if (machine := self.one_to_hold()) and self.ask("hold", machine):
            if self.dice.random() < 0.5:
                self.simulator.hardware("powered-off", machine)
            self.held[machine] = self.traces(machine)

    def lock(self):
        if machine := self.one_to_hold():
            self.story.append(machine)
            self.by_hand(machine, "lock")
            self.heat.advance(TURN_TO_CONFIG)
            self.locked[machine] = self.traces(machine)
            self.unmarked.add(machine)

    def unhold(self):
        if taken := sorted(self.held | self.locked):
            self.let_go(self.dice.choice(taken))

    def let_go(self, machine):
        if self.locked.pop(machine, None):
            self.by_hand(machine, "unlock")
        elif self.ask("unhold", machine):
            del self.held[machine]

    def disturb(self):
        """A request for every member of one resource, or a look by the supervisor."""
        if self.stack.status.endswith("ATE_COMPLETE"):
            name = self.dice.choice(sorted(self.completed))
            action = self.dice.choice(["reboot", "reinstall", "repair"])
            self.story.append(f"{action} {name}")
            if action == "reinstall":
                members = set(self.stack.attribute(name, "hostnames"))
                self.allowed_wipes += len(members - self.held.keys() - self.locked.keys())
            everyone = {} if action == "repair" else {"all": True}
            self.stack.signal(name, {"action": action} | everyone)
            self.see_through(name)

    def traces(self, machine):
        shown = self.simulator.machine(machine)
        configs = sum(name == machine for name, _ in self.agents.of("app"))
        return {key: shown[key] for key in TRACES} | {"configs": configs}

    def audit(self):
        taken = self.held | self.locked
        self.assertEqual(taken, {it: self.traces(it) for it in taken}, "a held one was touched")
        self.assertLessEqual(self.wipes(), self.allowed_wipes)
        self.allowed_wipes = self.wipes()
        deployed = self.simulator.machines("Deployed")
        self.audit_pool([it for it in deployed if it["hostname"] not in self.held])
        if self.stack.status == "UPDATE_COMPLETE":
            if self.sent is not self.completed:
                self.earlier, self.is_resized = None if self.is_resized else self.completed, False
            self.completed, self.holders = self.sent, set(self.sent)
            listed = [
                (it, name) for name in self.sent for it in self.stack.attribute(name, "hostnames")
            ]
            self.assertEqual([], [it for it, n in collections.Counter(listed).items() if n > 1])
            marked = {it["hostname"]: it["annotations"]["heat-resource"] for it in deployed}
            marked |= {it: name for it, name in listed if it in self.unmarked}
            self.assertEqual(marked, dict(listed))

    def audit_alarm(self, name, *, has_wiped):
        if has_wiped:
            self.assertGreaterEqual(len(self.not_held()), LIMITS["min_size"], "too few are left")
        shown = self.stack.call("describe_stack_resource", resource_name=name, with_attr=False)
        size = shown["metadata"][STATUS_KEY]["status"]["size"]
        self.assertEqual(len(self.hosts("Deployed")), size, "a size that was not reached is kept")

    def audit_pool(self, machines):
        """Only a new install whose update has yet to complete may be missing from it."""
        addresses = {(it["hostname"], it["installs"]): it["addresses"][0] for it in machines}
        enabled, complete = self.web.enabled(), self.stack.status.endswith("ATE_COMPLETE")
        self.joined |= {it for it, address in addresses.items() if complete or address in enabled}
        self.assertEqual({addresses[it] for it in addresses.keys() & self.joined}, enabled)

    def wind_up(self):
        """A last config reaches every member, and the held ones once they are back."""
        self.version += 1
        self.send(self.layout())
        self.assertComplete(self.stack.wait())
        self.audit()
        for machine in sorted(self.held | self.locked):
            self.let_go(machine)
        self.assertEqual({}, self.held)
        self.undo()
        self.assertComplete(self.stack.wait())
        self.audit()
        reached = sorted(name for name, it in self.agents.of("app") if it == self.version)
        self.assertEqual(self.hosts("Deployed"), reached)
        self.assertComplete(self.stack.delete())
        self.assertAllFree()
        self.assertEqual(({}, {}), (self.web.conditions(), self.swift.containers))
