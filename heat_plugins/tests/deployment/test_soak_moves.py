"""Random renames, splits, merges and alarms, with crashes, cancels and second thoughts.

Only an alarm may wipe a machine. HEAT_PLUGINS_SOAK chooses the seeds, as for the other soak.
"""

import collections
import contextlib
import random

from heat.common import exception
from testtools import content

from heat_plugins.tests.harness.deployment.agents import AGENT, script
from heat_plugins.tests.harness.deployment.base import GROUP
from heat_plugins.tests.harness.deployment.cases import POOL, CareTestCase
from heat_plugins.tests.harness.deployment.containers import scaling_group
from heat_plugins.tests.harness.heat import EngineDied
from heat_plugins.tests.harness.probe import probe
from heat_plugins.tests.harness.soak.seeds import seeds
from heat_plugins.tests.harness.stack import hot

STEPS = 14
NAMES = ("a", "b", "c")
LIMITS = {"min_size": 2, "max_size": 5}


class MovingSoak(CareTestCase):
    def test_no_move_wipes_leaks_or_shares_a_machine(self):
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
        #: The resources that may hold a machine.
        self.holders = {"a"}
        self.stack = self.create(self.template(self.sent))
        steps = {self.rearrange: 6, self.undo: 2, self.cancel: 2, self.heat.kill: 2, self.alarm: 3}
        for step in self.dice.choices(list(steps), list(steps.values()), k=STEPS):
            self.story.append(step.__name__)
            with contextlib.suppress(exception.HeatException, EngineDied):
                step()
            self.heat.advance(self.dice.choice([0, 1, 2, 4, 60, 60]))
            self.audit()
        self.wind_up()

    def template(self, layout, **others):
        configs = [{"config": {"get_resource": "app"}, "input_values": {"version": self.version}}]
        common = AGENT | POOL | {"software_configs": configs}
        resources = {"app": script("app"), **others}
        for name, given in layout.items():
            properties = common | {key: it for key, it in given.items() if key != "after"}
            resources[name] = {"type": GROUP, "properties": properties}
            resources[name]["depends_on"] = given.get("after", [])
            for policy in ("grow", "shrink") if "scaling" in given else ():
                resources[policy] = scaling_group({})["resources"][policy]
                resources[policy]["properties"]["auto_scaling_group_id"] = {"get_resource": name}
        return hot(resources)

    def layout(self):
        """One counted group, or up to three that divide the machines by name, in any order."""
        machines = self.hosts("Deployed")
        names = self.dice.sample(NAMES, self.dice.randint(1, 3))
        layout = {name: {"machines": []} for name in names}
        for machine in machines:
            layout[self.dice.choice(names)]["machines"].append(machine)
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
        self.sent = layout
        self.holders |= layout.keys()

    def rearrange(self):
        chances = {"fails": 0.25, "rollback": 0.4, "insist": 0.5}
        self.send(self.layout(), **{key: self.dice.random() < it for key, it in chances.items()})

    def undo(self):
        self.send(self.completed)

    def cancel(self):
        self.stack.cancel(rollback=self.dice.random() < 0.5, wait=False)

    def alarm(self):
        """A resize that a crash interrupts is resumed, as the supervisor would have it."""
        [(name, given), *_] = self.completed.items()
        if "scaling" in given and self.stack.status.endswith("ATE_COMPLETE"):
            policy = self.dice.choice(["grow", "shrink"])
            self.allowed_wipes += policy == "shrink"
            self.stack.signal(policy)
            self.heat.advance(self.dice.choice([1, 4]))
            if self.dice.random() < 0.4:
                self.heat.kill()
                self.stack.signal(name, {"action": "resume", "alone": True})
            self.heat.settle()

    def audit(self):
        self.assertLessEqual(self.wipes(), self.allowed_wipes)
        self.allowed_wipes = self.wipes()
        deployed = self.simulator.machines("Deployed")
        self.assertEqual({it["addresses"][0] for it in deployed}, self.web.enabled())
        if self.stack.status == "UPDATE_COMPLETE":
            self.completed, self.holders = self.sent, set(self.sent)
            listed = [
                (it, name) for name in self.sent for it in self.stack.attribute(name, "hostnames")
            ]
            self.assertEqual([], [it for it, n in collections.Counter(listed).items() if n > 1])
            marked = [(it["hostname"], it["annotations"]["heat-resource"]) for it in deployed]
            self.assertEqual(marked, sorted(listed))

    def wind_up(self):
        self.version += 1
        self.agents.runs.clear()
        self.send(self.layout())
        self.assertComplete(self.stack.wait())
        self.audit()
        reached = sorted(name for name, version in self.agents.of("app") if version)
        self.assertEqual(self.hosts("Deployed"), reached)
        self.assertComplete(self.stack.delete())
        self.assertAllFree()
        self.assertEqual(({}, {}), (self.web.conditions(), self.swift.containers))
