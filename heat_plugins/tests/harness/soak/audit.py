"""What must hold throughout the soak."""

import re

from heat_plugins.tests.harness.deployment.base import FleetTestCase, group
from heat_plugins.tests.harness.soak.oracle import text_of


def holder_of(machine):
    mark = machine["agent_name"] or machine["annotations"].get("heat-mark", "")
    return mark.split(":")[1] if mark else None


class Audit(FleetTestCase):
    def look(self):
        for tenant in self.tenants:
            tenant.oracle.look()

    def root_of(self, machine):
        stack_id = holder_of(machine)
        query = (
            "SELECT owner_id FROM stack WHERE id = ?1 AND owner_id IS NOT NULL"
            " UNION SELECT stack_id FROM resource WHERE nova_instance = ?1"
        )
        while rows := self.heat.database.rows(query, stack_id):
            stack_id = rows[0][0]
        return stack_id

    def held_in(self, stack_id):
        return [machine for machine in self.simulator.machines() if holder_of(machine) == stack_id]

    def held_by(self, tenant):
        return [m for m in self.simulator.machines() if self.root_of(m) == tenant.stack.id]

    def audit_write(self, request, send):
        if named := re.search(r"/machines/(\w+)/\?op=(release|deploy|power_on)", request.url):
            machine = self.simulator.machine(named[1])
            # A request that the network held back arrives later than it was sent.
            sent = next(r.time for r in reversed(self.heat.network.sent) if r.url == request.url)
            if named[2] == "deploy":
                self.installed_at[named[1]] = sent
            elif named[2] == "power_on":
                # MAAS forgets the user data at a power_on that brings none.
                if text := text_of(machine):
                    self.installed_with[named[1], machine["installs"]] = text
            elif machine["status"] in ("Deployed", "Deploying"):
                self.audit_wipe(machine, sent)
        return send()

    def audit_wipe(self, machine, sent):
        self.done["wipes"] += 1
        installed_at = self.installed_at.get(machine["system_id"], 0)
        self.audit_drained(machine, installed_at)
        holder = holder_of(machine)
        if not any(
            tenant.oracle.allows_wipe(
                machine, holder, installed_at, len(self.held_in(holder)), sent
            )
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
            # It may still have been booting.
            now = self.simulator.machine(name) | {"works": truth["works"]}
            self.assertEqual(truth, now, "a bystander changed")
        for tenant in list(self.tenants):
            status, held = tenant.stack.status, self.held_by(tenant)
            if tenant.untouched:
                self.assertEqual(tenant.untouched, tenant.surroundings(), "a request changed more")
                self.done["lone requests"] += 1
            if tenant.forecast and status in ("UPDATE_COMPLETE", "DELETE_COMPLETE"):
                spared = tenant.forecast.spared(self.simulator.machines())
                self.assertEqual([], spared, "the plan was certain of these wipes")
            if status == "DELETE_COMPLETE":
                self.assertEqual([], [m for m in held if m["status"] != "Releasing"], "leaked")
                self.tenants.remove(tenant)
            elif status.endswith("ATE_COMPLETE") and not (tenant.edited or tenant.drifted):
                tenant.oracle.look()
                holders, wish = tenant.holders, tenant.oracle.wishes[tenant.oracle.completed]
                self.assertLessEqual({holder_of(it) for it in held}, {it.id for it in holders})
                for holder in holders:
                    self.audit_complete(tenant, holder, wish)
                if all(it.status != "CHECK_FAILED" for s in tenant.stacks for it in s.resources):
                    tenant.oracle.unhealthy = False

    def audit_complete(self, tenant, holder, wish):
        held, box = self.held_in(holder.id), holder["box"]
        self.assertEqual(["Deployed"] * wish.count, [m["status"] for m in held])
        ids = holder.attribute("box", "system_ids") if tenant.make is group else [box.id]
        self.assertEqual(sorted(ids), sorted(m["system_id"] for m in held), "shared")
        for machine in held:
            self.assertEqual(wish.properties["protect"], machine["locked"])
            if wish.properties["on_change"] != "IGNORE" and not wish.spoilt:
                install = machine["system_id"], machine["installs"]
                text = text_of(machine) or self.installed_with.get(install)
                self.assertEqual(wish.properties["user_data"], text)
            if "software_configs" in tenant.fixed:
                self.must_drain.add((machine["hostname"], machine["installs"]))
        self.done["complete"] += 1
