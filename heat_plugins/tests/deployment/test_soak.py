"""Random operations, slips, crashes, faults and hand edits over several stacks.

HEAT_PLUGINS_SOAK=N runs seeds 0 to N-1, and HEAT_PLUGINS_SOAK=FIRST-LAST those.
"""

import collections
import contextlib
import dataclasses
import os
import random
import re
import sys

import mock
from heat.common import exception
from testtools import content

from heat_plugins.core.engine.operation import Operation
from heat_plugins.sandbox.maas import API_KEY, OTHER_KEY
from heat_plugins.tests.harness import faults
from heat_plugins.tests.harness.deployment.agents import AGENT, Agents, script
from heat_plugins.tests.harness.deployment.base import SUBNET, FleetTestCase, deployment, group
from heat_plugins.tests.harness.deployment.oracle import Forecast, Oracle, Wish, text_of
from heat_plugins.tests.harness.heat import EngineDied
from heat_plugins.tests.harness.probe import TYPE, probe, probe_type
from heat_plugins.tests.harness.stack import hot
from heat_plugins.tests.harness.swift import MemorySwift

STEPS, MOST_STACKS, CI_SEEDS = 60, 3, 4
LINKED = [{"name": "eth1", "links": [{"subnet": SUBNET}]}]
MISSPELT = {"get_attr": ["settings", "value", "cuont"]}
CARED_FOR = AGENT | {
    "software_configs": [{"config": {"get_resource": "app"}}],
    "before_release": {"config": {"get_resource": "drain"}, "timeout": 60},
    "timeout": 120,
}
APPROVED = {"before_release": {"timeout": 12, "on_timeout": "CONTINUE"}}
CAREFUL = {"rolling_update": {"canary": 1, "pause_time": 12}, "spread": "ZONE"}
REPAIRED = {"repair": {"after": 0, "steps": ["REINSTALL"]}, "failed_machines": "MARK_BROKEN"}
SLIPS = (
    {"distro_series": "24.40"},
    {"distro_series": "unbuntu/noble"},
    {"interfaces": [{"name": "eht1", "links": [{"subnet": SUBNET}]}]},
    {"user_data": MISSPELT},
    {"user_data": None},
    {"count": MISSPELT},
)


def seeds():
    first, _, last = os.environ.get("HEAT_PLUGINS_SOAK", str(CI_SEEDS)).rpartition("-")
    return range(int(first), int(last) + 1) if first else range(int(last))


def is_write(request):
    return request.method != "GET"


@dataclasses.dataclass
class Tenant:
    """A stack with one Deployment or group, in it or in a nested stack."""

    oracle: Oracle
    make: object
    fixed: dict
    nested: bool
    deleting: bool = False
    edited: bool = False
    #: For the last update or delete, unless a machine was edited by hand since.
    forecast: Forecast | None = None

    @property
    def stack(self):
        return self.oracle.stack

    @property
    def holder(self):
        """The stack that has the resource."""
        return self.stack.nested("outer") if self.nested else self.stack

    def inputs(self, wish, now):
        """Enter the wish, and return the arguments of a create or an update."""
        wish = dataclasses.replace(wish, sent=now)
        self.oracle.wishes.append(wish)
        settings = {"type": "OS::Heat::Value", "properties": {"value": {"count": 1}}}
        resources = self.make(**self.fixed | wish.properties)["resources"] | {"settings": settings}
        if "software_configs" in self.fixed:
            resources |= {"app": script("app"), "drain": script("drain")}
        files = {"inner.yaml": hot(resources)} if self.nested else {}
        if self.nested:
            resources = {"outer": {"type": "inner.yaml"}}
        if wish.sibling_fails_after is not None:
            resources["sibling"] = probe(seconds=wish.sibling_fails_after, error="no")
        number = str(len(self.oracle.wishes) - 1)
        return {"template": hot(resources) | {"description": number}, "files": files}


class Soak(FleetTestCase):
    machines = 8

    def setUp(self):
        super().setUp()
        self.done = collections.Counter()

    def test_nothing_is_leaked_shared_wiped_unasked_or_taken(self):
        for seed in seeds():
            try:
                self.play(seed)
            except Exception:
                story = f"HEAT_PLUGINS_SOAK={seed}-{seed} repeats: {' '.join(self.story)}"
                self.addDetail("story", content.text_content(story))
                raise
        self.assertGreater(min(self.done[it] for it in ("installs", "plans", "planned wipes")), 0)
        print(f"{len(seeds())} soak runs: {dict(self.done)}", file=sys.stderr)

    def test_it_fails_without_the_stop_rule(self):
        with mock.patch.object(Operation, "_why_stopped", return_value=None):
            error = self.assertRaises(AssertionError, list, map(self.play, range(CI_SEEDS)))
        self.assertIn("wiped unasked", str(error))

    def play(self, seed):
        self.reset()
        self.heat.serialize_pools()
        self.heat.register(TYPE, probe_type([]))
        self.add_maas("elsewhere")
        self.swift = MemorySwift(self.heat)
        self.agents = Agents(self)
        self.dice, self.story = random.Random(seed), []
        random.seed(seed)
        self.tenants, self.bystanders, self.wrongs, self.installed_at = [], {}, [], {}
        self.fault, self.must_drain = None, set()
        self.heat.network.intercept(self.audit_write)
        self.heat.each_tick(self.look)
        moves = {
            self.create_one: 4, self.update_one: 5, self.delete_one: 1, self.cancel_one: 1,
            self.roll_and_regret: 4, self.slip: 2, self.undo: 2, self.fail_a_sibling: 1,
            self.check_one: 1, self.mark_one: 1, self.misconfigure: 1, self.heat.kill: 1,
            self.spoil_request: 4, self.spoil_hardware: 1, self.free_by_hand: 1,
            self.take_by_hand: 1, self.ask_for_one: 3, self.let_pass: 2, self.have_repaired: 2,
            self.resume_one: 2,
        }  # fmt: skip
        for move in self.dice.choices(list(moves), list(moves.values()), k=STEPS):
            self.story.append(move.__name__)
            self.done[move.__name__] += 1
            # Heat refuses some actions in some states, and the engine may die during any.
            with contextlib.suppress(exception.HeatException, EngineDied):
                move()
            self.look()
            self.heat.advance(self.dice.choice([0, 1, 2, 4, 8, 16, 45]))
            self.audit()
        self.wind_up()

    def wind_up(self):
        self.simulator.clear_faults()
        for _ in range(5):
            for tenant in self.tenants:
                with contextlib.suppress(exception.HeatException, EngineDied):
                    if "protect" in tenant.stack.reason:
                        self.lift_protect(tenant)
                    self.delete(tenant).wait()
            self.heat.advance(60)
            self.audit()
        self.assertEqual([], [tenant.stack for tenant in self.tenants])
        for machine in self.simulator.machines():
            self.done["installs"] += machine["installs"]
            if machine["hostname"] not in self.bystanders and machine["status"] != "Broken":
                self.assertEqual("Ready", machine["status"], f"{machine['hostname']} leaked")
        self.done["config runs"] += len(self.agents.runs)

    def lift_protect(self, tenant):
        """As the refusal advises: a check, and then an update that wipes nothing."""
        held = max(len(self.held_by(tenant)), 1)
        properties = self.wish(tenant.make).properties | {"protect": False, "on_change": "IGNORE"}
        for stack in {tenant.stack, *([tenant.holder] if tenant.nested else [])}:
            stack.check()
        self.send(tenant, Wish(properties | ({"count": held} if tenant.make is group else {})))
        tenant.stack.wait()

    # What must hold.

    def look(self):
        for tenant in self.tenants:
            tenant.oracle.look()

    def root_of(self, machine):
        mark = machine["agent_name"] or machine["annotations"].get("heat-mark", "")
        stack_id = mark.split(":")[1] if mark else None
        rows = self.heat.database.rows("SELECT owner_id FROM stack WHERE id = ?", stack_id)
        return (rows and rows[0][0]) or stack_id

    def held_by(self, tenant):
        return [m for m in self.simulator.machines() if self.root_of(m) == tenant.stack.id]

    def audit_write(self, request, send):
        if named := re.search(r"/machines/(\w+)/\?op=(release|deploy)", request.url):
            machine = self.simulator.machine(named[1])
            # A request that the network held back arrives later than it was sent.
            sent = next(r.time for r in reversed(self.heat.network.sent) if r.url == request.url)
            if named[2] == "deploy":
                self.installed_at[named[1]] = sent
            elif machine["status"] in ("Deployed", "Deploying"):
                self.audit_wipe(machine, sent)
        return send()

    def audit_wipe(self, machine, sent):
        self.done["wipes"] += 1
        installed_at = self.installed_at.get(machine["system_id"], 0)
        self.audit_drained(machine, installed_at)
        if not any(
            tenant.oracle.allows_wipe(machine, installed_at, len(self.held_by(tenant)), sent)
            for tenant in self.tenants
            if tenant.stack.id == self.root_of(machine)
        ):
            self.wrongs.append(f"{machine['hostname']} was wiped unasked")
        for tenant in self.tenants:
            # Nobody plans a rollback.
            planned = tenant.forecast and not tenant.stack.status.startswith("ROLLBACK")
            if planned and tenant.stack.id == self.root_of(machine):
                self.done["planned wipes"] += machine["hostname"] in tenant.forecast.named
                if tenant.forecast.misses(machine, sent):
                    self.wrongs.append(f"{machine['hostname']} was wiped, and not in the plan")

    def audit_drained(self, machine, installed_at):
        """A machine that was seen in service has run its drain script, or been approved."""
        name, install = machine["hostname"], (machine["hostname"], machine["installs"])
        drained = any(
            run[0] >= installed_at and run[1:3] == (name, "drain") for run in self.agents.runs
        )
        if install in self.must_drain and not drained:
            self.wrongs.append(f"{name} was wiped before its drain script ran")
        self.done["drained wipes"] += drained

    def audit(self):
        self.assertEqual([], self.wrongs)
        for name, truth in self.bystanders.items():
            self.assertEqual(truth, self.simulator.machine(name), "a bystander changed")
        for tenant in list(self.tenants):
            status, held = tenant.stack.status, self.held_by(tenant)
            if tenant.forecast and status in ("UPDATE_COMPLETE", "DELETE_COMPLETE"):
                spared = tenant.forecast.spared(self.simulator.machines())
                self.assertEqual([], spared, "the plan was certain of these wipes")
            if status == "DELETE_COMPLETE":
                self.assertEqual([], [m for m in held if m["status"] != "Releasing"], "leaked")
                self.tenants.remove(tenant)
            elif status in ("CREATE_COMPLETE", "UPDATE_COMPLETE") and not tenant.edited:
                tenant.oracle.look()
                self.audit_complete(tenant, tenant.oracle.wishes[tenant.oracle.completed], held)

    def audit_complete(self, tenant, wish, held):
        self.assertEqual(["Deployed"] * wish.count, [m["status"] for m in held])
        box = tenant.holder["box"]
        ids = tenant.holder.attribute("box", "system_ids") if tenant.make is group else [box.id]
        self.assertEqual(sorted(ids), sorted(m["system_id"] for m in held), "shared")
        for machine in held:
            self.assertEqual(wish.properties["protect"], machine["locked"])
            if wish.properties["on_change"] != "IGNORE" and not wish.spoilt:
                self.assertEqual(wish.properties["user_data"], text_of(machine))
            if "software_configs" in tenant.fixed:
                self.must_drain.add((machine["hostname"], machine["installs"]))
        if box.status != "CHECK_FAILED":
            tenant.oracle.unhealthy = False
        self.done["complete"] += 1

    # What users do.

    def wish(self, make, **chosen):
        properties = {
            "user_data": self.dice.choice("aab"),
            "on_change": self.dice.choice(["REFUSE", "REDEPLOY", "REPLACE", "IGNORE"]),
            "attempts": self.dice.choice([1, 2]),
            "protect": self.dice.random() < 0.1,
        }
        size = {"count": self.dice.randint(0, 3)} if make is group else {}
        return Wish(properties | size | chosen)

    def someone(self):
        living = [tenant for tenant in self.tenants if not tenant.deleting]
        return self.dice.choice(living) if living else None

    def send(self, tenant, wish, **options):
        tenant.oracle.look()
        inputs = tenant.inputs(wish, self.heat.now())
        rollback = self.dice.random() < 0.3
        with self.planned(tenant, lambda: tenant.stack.plan(**inputs)):
            tenant.stack.update(**inputs, rollback=rollback, wait=False, **options)

    def delete(self, tenant):
        if tenant.stack.status != "DELETE_COMPLETE":
            with self.planned(tenant, tenant.stack.plan_delete):
                tenant.deleting = True
                tenant.stack.delete(wait=False)
        return tenant.stack

    @contextlib.contextmanager
    def planned(self, tenant, make_plan):
        """A fault, a slip or a wrong login can leave the operation without a plan."""
        plan, earlier = make_plan(), tenant.forecast
        self.assertNotIn("the engine's log", plan.error or "")
        self.done["no plan" if plan.error else "plans"] += 1
        held = self.held_by(tenant)
        tenant.forecast = None if plan.error else Forecast(plan, held, self.heat.now())
        try:
            yield
        except exception.HeatException:
            tenant.forecast = earlier
            raise

    def create_one(self):
        if len(self.tenants) < MOST_STACKS:
            make = self.dice.choice([deployment, group, group])
            fixed = self.dice.choice([{}, {"interfaces": LINKED}, {"release": {"erase": True}}])
            care = [
                {},
                {},
                CARED_FOR,
                APPROVED | REPAIRED,
                REPAIRED | (CAREFUL if make is group else {}),
            ]
            fixed = fixed | self.dice.choice(care)
            tenant = Tenant(Oracle(self.heat), make, fixed, nested=self.dice.random() < 0.3)
            inputs = tenant.inputs(self.wish(make), self.heat.now())
            rollback = self.dice.random() < 0.2
            tenant.oracle.stack = self.heat.create(**inputs, rollback=rollback, wait=False)
            self.tenants.append(tenant)

    def update_one(self):
        if tenant := self.someone():
            wish = self.dice.choice([tenant.oracle.wishes[-1], self.wish(tenant.make)])
            self.send(tenant, wish, converge=self.dice.random() < 0.3)

    def roll(self, tenant):
        """A wish that reinstalls every member, with the text that most of them lack."""
        texts = [text_of(machine) for machine in self.held_by(tenant)]
        size = {"count": max(len(texts), 2)} if tenant.make is group else {}
        text = min("ab", key=texts.count)
        return self.wish(tenant.make, user_data=text, on_change="REDEPLOY", protect=False, **size)

    def roll_and_regret(self):
        """By preference in a group that has a second member to spare."""
        groups = [it for it in self.tenants if it.make is group and not it.deleting]
        if tenant := self.dice.choice(groups) if groups else self.someone():
            if groups and (tenant.stack.in_progress or len(self.held_by(tenant)) < 2):
                self.send(tenant, self.roll(tenant))
                self.heat.advance(45)
            self.send(tenant, self.roll(tenant))
            self.heat.advance(self.dice.choice([1, 3, 6, 12]))
            regrets = [self.cancel_one, self.cancel_one, self.cancel_one, self.undo, self.let_pass]
            self.dice.choice(regrets)(tenant)

    def slip(self):
        """Only where there are machines to lose: a null on a new stack drops no value."""
        if (
            (tenant := self.someone())
            and self.held_by(tenant)
            and tenant.oracle.completed is not None
        ):
            slip = self.dice.choice(SLIPS if tenant.make is group else SLIPS[:-1])
            self.send(tenant, Wish(self.roll(tenant).properties | slip, spoilt=True))

    def undo(self, tenant=None):
        if tenant := tenant or self.someone():
            self.send(tenant, tenant.oracle.wishes[tenant.oracle.completed or 0])

    def fail_a_sibling(self):
        if tenant := self.someone():
            seconds = self.dice.choice([0, 2, 9])
            self.send(tenant, Wish(self.roll(tenant).properties, sibling_fails_after=seconds))

    def delete_one(self):
        if self.tenants:
            self.delete(self.dice.choice(self.tenants))

    def cancel_one(self, tenant=None):
        if tenant := tenant or self.someone():
            tenant.oracle.look()
            tenant.stack.cancel(rollback=self.dice.random() < 0.5, wait=False)

    def check_one(self):
        if tenant := self.someone():
            tenant.stack.check(wait=False)

    def mark_one(self):
        if (tenant := self.someone()) and tenant.stack.status.endswith("COMPLETE"):
            with contextlib.suppress(KeyError):
                tenant.holder.mark_unhealthy("box")
                tenant.oracle.unhealthy, tenant.forecast = True, None

    def signal(self, tenant, action, *names):
        with contextlib.suppress(KeyError):
            tenant.holder.signal(
                "box", {"action": action} | ({"machines": list(names)} if names else {})
            )
            self.done[f"signal {action}"] += 1

    def member_at_rest(self):
        tenant = self.someone()
        if not (tenant and tenant.stack.status.endswith("ATE_COMPLETE")):
            return None, None
        tenant.oracle.look()
        held = [machine["hostname"] for machine in self.held_by(tenant)]
        return tenant, self.dice.choice(held) if held else None

    def ask_for_one(self):
        tenant, name = self.member_at_rest()
        if name:
            action = self.dice.choice(["reboot", "reinstall", "replace"])
            tenant.forecast = None
            if action != "reboot":
                tenant.oracle.requested[name] = tenant.oracle.completed
            self.signal(tenant, action, name)

    def have_repaired(self):
        tenant, name = self.member_at_rest()
        if name and "repair" in tenant.fixed and not self.simulator.machine(name)["locked"]:
            self.by_hand(name, "power_off")
            tenant.edited, tenant.forecast = True, None
            tenant.oracle.requested[name] = tenant.oracle.completed
            self.signal(tenant, "repair")

    def let_pass(self, chosen=None):
        for tenant in [it for it in ([chosen] if chosen else self.tenants) if it.stack.in_progress]:
            held = [machine["hostname"] for machine in self.held_by(tenant)]
            for request in [("continue",), *(("approve", name) for name in held)]:
                with contextlib.suppress(exception.HeatException):
                    self.signal(tenant, *request)
                    self.must_drain = {it for it in self.must_drain if it[0] not in request}

    def resume_one(self):
        if tenant := self.someone():
            self.signal(tenant, "resume")

    def misconfigure(self):
        """For one operation, the url is another MAAS's or the key is an ordinary user's."""
        self.heat.settle()
        tenant = self.someone()
        if not tenant or tenant.edited or not tenant.stack.status.endswith("ATE_COMPLETE"):
            return
        if not (before := self.held_by(tenant)):
            return
        wrong = self.dice.choice(
            [{"url": "http://elsewhere.maas.test/MAAS"}, {"api_key": OTHER_KEY}]
        )
        self.heat.configure("maas", **wrong)
        try:
            self.send(tenant, self.roll(tenant))
            self.heat.settle()
        finally:
            self.heat.configure("maas", url="http://maas.test/MAAS", api_key=API_KEY)
        self.assertEqual(before, self.held_by(tenant), "it acted on what a stranger sees")

    # What happens to them.

    def spoil_request(self):
        if self.fault is None or self.fault.met:
            kind = self.dice.choice([kind for kind in faults.ALL if kind != "late-after-look"])
            which = self.dice.choice([is_write, is_write, self.dice.randint(1, 8)])
            if self.fault:
                self.fault.finish()
            self.fault = faults.ALL[kind](self.heat, which)

    def spoil_hardware(self):
        self.simulator.fail(self.dice.choice(["deployment", "release"]))

    def free_by_hand(self):
        if deployed := [m for m in self.simulator.machines("Deployed") if not m["locked"]]:
            machine = self.dice.choice(deployed)
            self.bystanders.pop(machine["hostname"], None)
            for tenant in self.tenants:
                if tenant.stack.id == self.root_of(machine):
                    tenant.edited, tenant.forecast = True, None
            with contextlib.suppress(ValueError):
                self.by_hand(machine["hostname"], "release")
            after = self.simulator.machine(machine["hostname"])
            if after["status"] == "Deployed" and not self.root_of(after):
                self.bystanders[after["hostname"]] = after

    def take_by_hand(self):
        if (free := self.hosts("Ready")) and len(self.bystanders) < 2:
            name, user = self.dice.choice(free), self.dice.choice(["admin", "other"])
            self.by_hand(name, "deploy", user=user)
            self.simulator.hardware("deployed", name)
            self.bystanders[name] = self.simulator.machine(name)
