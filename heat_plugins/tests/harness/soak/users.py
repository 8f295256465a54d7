"""What the soak's users do."""

import contextlib
import dataclasses

import mock
from heat.common import exception

from heat_plugins.core.permit import Permit
from heat_plugins.core.protocol import PERMIT_FILE
from heat_plugins.preview import admission
from heat_plugins.sandbox.maas import API_KEY, OTHER_KEY
from heat_plugins.tests.harness.deployment.agents import AGENT
from heat_plugins.tests.harness.deployment.base import SUBNET, deployment, group
from heat_plugins.tests.harness.deployment.containers import WRAPPERS
from heat_plugins.tests.harness.soak.audit import Audit, holder_of
from heat_plugins.tests.harness.soak.oracle import Forecast, Oracle, Wish, text_of
from heat_plugins.tests.harness.soak.tenant import DEFAULT_TEXT, SCALING, Tenant

MOST_STACKS = 3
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


class Users(Audit):
    def wish(self, make, **chosen):
        properties = {
            "user_data": self.dice.choice("aab"),
            "on_change": self.dice.choice(["REFUSE", "REDEPLOY", "REPLACE", "IGNORE"]),
            "attempts": self.dice.choice([1, 2]),
            "protect": self.dice.random() < 0.1,
        }
        size = {"count": self.dice.randint(0, 3)} if make is group else {}
        return Wish(properties | size | chosen)

    def someone(self, suits=lambda tenant: True):
        living = [tenant for tenant in self.tenants if not tenant.deleting and suits(tenant)]
        if not living:
            return None
        tenant = self.dice.choice(living)
        tenant.untouched = None
        return tenant

    def is_insistent(self):
        """Half the time validation has no plan, so that each resource must judge for itself."""
        return self.dice.random() < 0.5

    def send(self, tenant, wish, permit=None, **options):
        tenant.oracle.look()
        current = tenant.oracle.current
        forgets = wish.forgetful and current and not (current.forgetful or current.spoilt)
        inputs = tenant.inputs(dataclasses.replace(wish, unasked=bool(forgets or permit)))
        inputs["files"] |= {PERMIT_FILE: permit.dump()} if permit else {}
        options = {"rollback": self.dice.random() < 0.3, "insist": self.is_insistent()} | options
        try:
            with self.planned(tenant, lambda: tenant.stack.plan(**inputs)):
                tenant.stack.update(**inputs, wait=False, **options)
                tenant.edited = False
        except exception.HeatException:
            tenant.oracle.wishes.pop()
            raise

    def delete(self, tenant):
        if tenant.stack.status != "DELETE_COMPLETE":
            with self.planned(tenant, tenant.stack.plan_delete):
                tenant.stack.delete(wait=False, insist=self.is_insistent())
                tenant.deleting = True
        return tenant.stack

    @contextlib.contextmanager
    def planned(self, tenant, make_plan):
        """A fault, a slip or a wrong login can leave the operation without a plan."""
        plan, earlier, tenant.untouched = make_plan(), tenant.forecast, None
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
            container = self.dice.choice([None, None, None, None, SCALING, *WRAPPERS])
            tenant = Tenant(self.heat, Oracle(self.heat), make, fixed, container)
            inputs = tenant.inputs(self.wish(make))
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
        size = {"count": min(max(len(texts), 2), 3)} if tenant.make is group else {}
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

    def forget_a_parameter(self):
        if tenant := self.someone(self.held_by):
            properties = self.roll(tenant).properties | {"user_data": DEFAULT_TEXT}
            self.send(tenant, Wish(properties, forgetful=True))

    def agree_to_no_wipe(self):
        """As `--max-wipes 0` would, after a plan that missed something."""
        if tenant := self.someone(self.held_by):
            wish = self.dice.choice([self.roll(tenant), self.wish(tenant.make)])
            self.send(tenant, wish, permit=Permit.for_plan([]))

    def check_one(self):
        if tenant := self.someone():
            tenant.stack.check(wait=False)

    def suspend_one(self):
        if tenant := self.someone():
            tenant.edited, tenant.forecast = True, None
            tenant.stack.suspend(wait=False)
            self.heat.advance(self.dice.choice([2, 30]))
            if self.dice.random() < 0.8:
                tenant.stack.resume(wait=False)

    def snapshot_or_restore(self):
        if not (tenant := self.someone(lambda it: it.is_at_rest)):
            return
        if tenant.snapshot is None:
            tenant.snapshot = tenant.stack.call("stack_snapshot", name="earlier")["id"]
            self.heat.advance(8)
            self.send(tenant, self.roll(tenant))
            self.heat.advance(45)
        tenant.edited, tenant.forecast = True, None
        with mock.patch.object(admission, "PATIENCE", 0 if self.is_insistent() else 25):
            tenant.stack.call("stack_restore", snapshot_id=tenant.snapshot)
        self.done["restores"] += 1

    def raise_an_alarm(self):
        if tenant := self.someone(lambda it: it.container == SCALING):
            policy = self.dice.choice(["grow", "grow", "shrink"])
            tenant.edited, tenant.forecast = True, None
            tenant.stack.signal(policy)
            tenant.oracle.shrinks += policy == "shrink"
            self.done["alarms"] += 1

    def mark_one(self):
        tenant = self.someone(lambda it: it.stack.status.endswith("COMPLETE") and it.holders)
        if tenant:
            self.dice.choice(tenant.holders).mark_unhealthy("box")
            tenant.oracle.unhealthy, tenant.forecast = True, None

    def signal(self, tenant, action, machine=None):
        details = {"action": action}
        if machine and action != "repair":
            details["machines"] = [machine["hostname"]]
        for holder in tenant.holders:
            if machine is None or holder.id == holder_of(machine):
                holder.signal("box", details)
                self.done[f"signal {action}"] += 1

    def ask(self, tenant, action, machine):
        """Whatever the stack's status is."""
        before = tenant.surroundings() if tenant.is_at_rest else None
        self.signal(tenant, action, machine)
        tenant.edited, tenant.forecast, tenant.untouched = True, None, before

    def ask_for_one(self):
        if tenant := self.someone(self.held_by):
            action = self.dice.choice(["reboot", "reinstall", "replace"])
            machine = self.dice.choice(self.held_by(tenant))
            self.ask(tenant, action, machine)
            if action != "reboot" and not machine["locked"]:
                tenant.oracle.requested.add((machine["hostname"], machine["installs"]))

    def have_repaired(self):
        if tenant := self.someone(lambda it: "repair" in it.fixed and self.held_by(it)):
            machine = self.dice.choice(self.held_by(tenant))
            if machine["status"] == "Deployed" and not machine["locked"]:
                self.by_hand(machine["hostname"], "power_off")
                tenant.edited, tenant.forecast = True, None
                for each in self.held_by(tenant):
                    if each["power_state"] != "on" or each["status"] != "Deployed":
                        tenant.oracle.requested.add((each["hostname"], each["installs"]))
                self.ask(tenant, "repair", machine)

    def let_pass(self, chosen=None):
        for tenant in [it for it in ([chosen] if chosen else self.tenants) if it.stack.in_progress]:
            approvals = [("approve", machine) for machine in self.held_by(tenant)]
            for action, machine in [("continue", None), *approvals]:
                with contextlib.suppress(exception.HeatException):
                    self.signal(tenant, action, machine)
                    name = machine and machine["hostname"]
                    self.must_drain = {it for it in self.must_drain if it[0] != name}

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
        # They may still have been booting.
        then, now = ([m | {"works": None} for m in it] for it in (before, self.held_by(tenant)))
        self.assertEqual(then, now, "it acted on what a stranger sees")
