"""Stacks that were interrupted, have failed, or hold what they did not make."""

import contextlib
import dataclasses
from collections.abc import Callable

from heat.common import exception

from heat_plugins.tests.harness import faults
from heat_plugins.tests.harness.deployment.agents import Agents, cared_for
from heat_plugins.tests.harness.deployment.base import deployment, group, op
from heat_plugins.tests.harness.region import maas
from heat_plugins.tests.stored import samples
from heat_plugins.tests.stored.samples import BOND, LINK, MACHINE, one

SERVING = {
    "user_data": "%signal_url%",
    "ready_timeout": 60,
    "load_balancers": [{"pool": "web", "port": 80, "draining_timeout": 4}],
}


class World(samples.World):
    """Three free machines and one that was deployed by hand. Each signals once it is deployed."""

    maas_options = {"machines": 3}

    def reset(self):
        super().reset()
        self.simulator.add_machines(hostname="old", status="Deployed", owner="admin")
        self.simulator.set_durations(deploy_seconds=4, commission_seconds=4, erase_seconds=4)
        #: What machines send; None is silence.
        self.body = b""
        self._signalled = set()
        self.heat.each_tick(self._signal)
        self.agents = Agents(self)

    def let_pass(self, stack):
        """From now on, someone continues each canary and approves each release."""

        def ask():
            approvals = ({"action": "approve", "machines": [name]} for name in self.counts())
            for details in ({"action": "continue"}, *approvals):
                with contextlib.suppress(exception.HeatException):
                    stack.signal("box", details)
            self.heat.later(20, again)

        def again():
            self.heat.timeline.spawn(ask)

        self.heat.later(20, again)

    def _signal(self):
        for machine in self.simulator.machines("Deployed"):
            url = machine["user_data"] or ""
            if url.startswith("http") and url not in self._signalled and self.body is not None:
                self._signalled.add(url)
                self.swift.signal(url, self.body)

    def counts(self):
        """For each machine, its status and how often its disks have been written over."""
        return {
            each["hostname"]: [each[key] for key in ("status", "installs", "commissionings")]
            for each in self.simulator.machines()
        }


@dataclasses.dataclass
class History:
    template: dict
    #: What follows the create: another template, "unhealthy", "delete", "adopt" or a signal.
    then: dict | str | tuple | None = None
    #: Prepares the back ends. It runs for the recording, and again when the sample is opened.
    scene: Callable = lambda world: None
    #: Runs just before the last operation of the recording, to spoil it.
    trouble: Callable = lambda world: None
    #: It cannot end unless someone continues or approves.
    needs_a_person: bool = False


def subject(template):
    """The name of the template's one resource of ours."""
    [name] = [k for k, it in template["resources"].items() if it["type"].startswith("OS::MAAS::")]
    return name


def dies_after(operation):
    return lambda world: faults.DeathAfter(world.heat, op(operation))


def dies_after_post(world):
    faults.DeathAfter(world.heat, lambda request: request.method == "POST")


def dies_when(condition):
    def arrange(world):
        stop = world.heat.each_tick(lambda: condition(world) and (stop(), world.heat.kill()))

    return arrange


def fails(what, machine=None):
    return lambda world: world.simulator.fail(what, machine)


def sends(body):
    return lambda world: setattr(world, "body", body)


def draining(world):
    return "DRAINING" in world.web.conditions().values()


def says(words):
    query = "SELECT 1 FROM event WHERE resource_status_reason LIKE ?"
    return lambda world: world.heat.database.rows(query, f"%{words}%")


def loses_power(world):
    system_id = world.simulator.machine("node-001")["system_id"]
    world.by_hand("POST", f"machines/{system_id}/?op=power_off", {})
    world.heat.advance(5)
    faults.DeathAfter(world.heat, op("release"))


def asks(action):
    return "box", {"action": action, "machines": ["node-001", "node-002"]}


def configured(version, **more):
    return cared_for(version=version, drain="drain", count=2, timeout=120, **more)


def rack(**more):
    rows = "".join(f"new-{n},52:54:00:aa:00:0{n},203.0.113.{n}\n" for n in (1, 2))
    inventory = f"hostname,pxe_mac,power_address\n{rows}"
    return one(maas("MachineGroup", inventory=inventory, storage={"layout": "lvm"}, **more))


def fleet(series="jammy", **more):
    return group(count=2, distro_series=series, on_change="REDEPLOY", **SERVING | more)


def existing(mode):
    return deployment(machine="old", if_exists=mode, user_data="theirs")


def existing_machine(mode):
    return one(maas("Machine", hostname="node-001", if_exists=mode))


def existing_link(mode):
    link = {"machine": "node-001", "interface": "eth0", "subnet": samples.SUBNET}
    return one(maas("InterfaceLink", if_exists=mode, **link))


def with_zone(world):
    world.by_hand("POST", "zones/", {"name": "east"})


BONDED = deployment(machine="node-001", interfaces=[BOND], release={"erase": True})
NEW_MACHINE = one(maas("Machine", **MACHINE, tags=["t"], storage={"layout": "lvm"}))
NEW_LINK = one(maas("InterfaceLink", machine="node-001", replace_existing=True, **LINK))
REPLACED = [group(count=1, user_data=text, on_change="REPLACE") for text in "ab"]
CANARY = {"rolling_update": {"canary": 1}}
APPROVED = {"before_release": {"timeout": 900}}

HISTORIES = {
    "create-killed-allocating": History(fleet(), trouble=dies_after("allocate")),
    "create-killed-deploying": History(fleet(), trouble=dies_after("deploy")),
    "create-killed-bonding": History(BONDED, trouble=dies_after("create_bond")),
    "roll-killed-draining": History(fleet(), fleet("noble"), trouble=dies_when(draining)),
    "roll-killed-releasing": History(fleet(), fleet("noble"), trouble=dies_after("release")),
    "roll-killed-allocating": History(fleet(), fleet("noble"), trouble=dies_after("allocate")),
    "roll-killed-deploying": History(fleet(), fleet("noble"), trouble=dies_after("deploy")),
    "replace-killed-deploying": History(*REPLACED, trouble=dies_after("deploy")),
    "repair-killed": History(
        deployment(machine="node-001", **SERVING), "unhealthy", trouble=dies_when(draining)
    ),
    "delete-killed-draining": History(fleet(), "delete", trouble=dies_when(draining)),
    "delete-killed-erasing": History(BONDED, "delete", trouble=dies_after("release")),
    "delete-killed-restoring": History(BONDED, "delete", trouble=dies_after("allocate")),
    "install-failed": History(fleet(), scene=fails("deployment", "node-002")),
    "install-failed-within-min-count": History(
        fleet(min_count=1), scene=fails("deployment", "node-002")
    ),
    "signal-never-came": History(deployment(**SERVING), trouble=sends(None)),
    "change-refused": History(deployment(user_data="a"), deployment(user_data="b")),
    "deployment-adopted": History(existing("ADOPT")),
    "deployment-taken-over": History(existing("TAKE_OVER")),
    "take-over-killed": History(
        existing("TAKE_OVER"), trouble=dies_after("set_workload_annotations")
    ),
    "stack-adopted": History(fleet(), "adopt"),
    "machine-killed-enlisting": History(NEW_MACHINE, trouble=dies_after_post),
    "machine-killed-commissioning": History(NEW_MACHINE, trouble=dies_after("commission")),
    "machine-failed": History(NEW_MACHINE, scene=fails("commissioning", "new")),
    "machine-adopted": History(existing_machine("ADOPT")),
    "machine-taken-over": History(existing_machine("TAKE_OVER")),
    "configs-applied": History(configured("1")),
    "configs-killed-running": History(
        configured("1"), configured("2"), trouble=dies_when(says("Configuring"))
    ),
    "canary-killed-waiting": History(
        fleet(**CANARY),
        fleet("noble", **CANARY),
        trouble=dies_when(says("The canary is done")),
        needs_a_person=True,
    ),
    "approval-killed-waiting": History(
        fleet(**APPROVED),
        fleet("noble", **APPROVED),
        trouble=dies_when(says("Awaiting approval")),
        needs_a_person=True,
    ),
    "request-killed-rebooting": History(fleet(), asks("reboot"), trouble=dies_after("power_off")),
    "request-killed-releasing": History(fleet(), asks("reinstall"), trouble=dies_after("release")),
    "request-killed-replacing": History(fleet(), asks("replace"), trouble=dies_after("deploy")),
    "supervisor-killed-repairing": History(
        fleet(repair={"after": 0, "steps": ["REINSTALL"]}),
        ("box", {"action": "repair"}),
        trouble=loses_power,
    ),
    "rack-ready": History(rack(tags=["t"], interfaces=[BOND])),
    "rack-killed-enlisting": History(rack(), trouble=dies_after_post),
    "rack-killed-commissioning": History(rack(), trouble=dies_after("commission")),
    "rack-failed-within-min-count": History(
        rack(min_count=1), scene=fails("commissioning", "new-2")
    ),
    "link-killed": History(NEW_LINK, trouble=dies_after("link_subnet")),
    "link-adopted": History(existing_link("ADOPT")),
    "link-taken-over": History(existing_link("TAKE_OVER")),
    "fabric-killed": History(one(maas("Fabric", name="east")), trouble=dies_after_post),
    "zone-adopted": History(one(maas("Zone", name="east", if_exists="ADOPT")), scene=with_zone),
    "zone-taken-over": History(
        one(maas("Zone", name="east", if_exists="TAKE_OVER")), scene=with_zone
    ),
}
