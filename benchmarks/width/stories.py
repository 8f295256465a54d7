"""The life of one group or rack, as named steps."""

import contextlib
import dataclasses
from collections.abc import Callable, Generator
from functools import partial
from typing import Any

from benchmarks.deployment import hot
from benchmarks.width.clients import RESOURCE, Api, Command, Template
from benchmarks.width.guests import Guests
from heat_plugins.tests.functional.user import User

#: Each step is carried out before the next is asked for.
Story = Generator[tuple[str, Callable[[], object]], None, None]

LONG_SCRIPT = "#!/bin/sh\necho %role% %rack%\n" + 'echo "a line of a long script" >> log\n' * 1725
SIGNALLING_SCRIPT = "#!/bin/sh\necho %role% %rack%\ncurl -X PUT '%signal_url%'\n"


@dataclasses.dataclass
class Group:
    """The template of a DeploymentGroup, which a story edits step by step."""

    named: bool
    #: By hostname. Only their number matters to a counted group.
    roles: dict[str, str]
    properties: dict[str, Any]
    others: dict[str, Any] = dataclasses.field(default_factory=dict)

    def template(self) -> Template:
        machines = [
            {"machine": name, "vars": {"role": role, "rack": name[::-1]}}
            for name, role in self.roles.items()
        ]
        size = {"machines": machines} if self.named else {"count": len(machines)}
        options = {"on_change": "REDEPLOY", "max_in_flight": 10_000, "repair": {}}
        properties = size | options | self.properties
        fleet = {"type": "OS::MAAS::DeploymentGroup", "properties": properties}
        outputs = {"addresses": {"value": {"get_attr": [RESOURCE, "first_addresses"]}}}
        return hot({RESOURCE: fleet, **self.others}) | {"outputs": outputs}

    def serve(self, pool: str, subnet: str) -> None:
        """Give each member a signal, a balancer, a bond and a config."""
        bond = {"name": "bond0", "type": "bond", "parents": ["eth0", "eth1"]}
        self.configure("true")
        self.properties |= {
            "user_data": SIGNALLING_SCRIPT,
            "ready_timeout": 3000,
            "load_balancers": [{"pool": pool, "port": 80, "draining_timeout": 1}],
            "interfaces": [bond | {"links": [{"subnet": subnet}]}],
            "software_config_transport": "POLL_TEMP_URL",
            "software_configs": [{"config": {"get_resource": "app"}}],
        }

    def configure(self, script: str) -> None:
        config = {"group": "script", "config": script}
        self.others["app"] = {"type": "OS::Heat::SoftwareConfig", "properties": config}


def of_a_group(
    client: Api | Command, user: User, maas: Any, size: int, *, named: bool, serving: bool
) -> Story:
    maas.reset(size + 1, deploy_seconds=0, release_seconds=0)
    *names, spare = (machine["hostname"] for machine in maas.machines())
    group, guests = (
        Group(named, dict.fromkeys(names, "a"), {"user_data": LONG_SCRIPT}),
        Guests(maas),
    )
    if serving:
        pool = user.balancers.create_pool(client.name)
        group.serve(pool.id, maas.call("GET", "subnets/")[0]["cidr"])
    with guests.running() if serving else contextlib.nullcontext():
        yield "create", partial(client.create, group.template())
        yield from _looks(client)
        group.roles |= {names[size // 2]: "b"} if named else {spare: "a"}
        yield "dry run of one", partial(client.dry_run, group.template())
        yield "change one", partial(client.update, group.template())
        _require_installs(maas, size + 1)
        guests.expect_work(names[1])
        yield "reboot one", partial(client.request, "reboot", names[1])
        yield "reinstall one", partial(client.request, "reinstall", names[2])
        group.properties["remove"] = [names[3]]
        del group.roles[names[3]]
        yield "remove one", partial(client.update, group.template())
        if serving:
            group.configure("echo new")
            guests.expect_work()
            yield "new config", partial(client.update, group.template())
        elif isinstance(client, Api):
            yield "suspend", partial(client.act, "suspend")
            yield "resume", partial(client.act, "resume")
        group.properties["user_data"] += "echo new\n"
        yield "roll", partial(client.update, group.template())
        _require_installs(maas, size + 2 + len(group.roles))
        yield "delete", client.delete
    if len(maas.machines("Ready")) != size + 1:
        raise RuntimeError("a machine was not given back")


def of_a_rack(client: Api | Command, maas: Any, size: int) -> Story:
    """A MachineGroup with storage."""
    maas.reset(0, commission_seconds=0)
    racks = {n: str(n // 40) for n in range(size)}

    def template() -> Template:
        rows = (f"n{n},525400ab{n:04x},10.1.{n // 256}.{n % 256},{it}" for n, it in racks.items())
        properties = {
            "inventory": "\n".join(["hostname,pxe_mac,power_address,rack", *rows, ""]),
            "description": "Rack %rack%",
            "power_parameters": {"power_user": "admin", "power_pass": "benchmark"},
            "storage": {"layout": "lvm"},
        }
        return hot({RESOURCE: {"type": "OS::MAAS::MachineGroup", "properties": properties}})

    yield "create", partial(client.create, template())
    if isinstance(client, Api):
        yield from _looks(client)
    racks[size // 2] = "moved"
    yield "dry run of one", partial(client.dry_run, template())
    yield "change one", partial(client.update, template())
    if "Rack moved" not in maas.machine(f"n{size // 2}")["description"]:
        raise RuntimeError("the row was not changed")
    yield "delete", client.delete


def _looks(client: Api | Command) -> Story:
    if isinstance(client, Api):
        yield "stack show", client.show
        yield "check", partial(client.act, "check")
    else:
        yield "supervisor's look", partial(client.run, "supervise", "--once")
        yield "members list", partial(client.run, "members", "list", client.name)
        yield "machines orphans", partial(client.run, "machines", "orphans")
        yield "import maas", client.import_maas


def _require_installs(maas: Any, expected: int) -> None:
    # The truth about a machine has its user data, and the timeline is far smaller.
    installs = sum(change["to"] == "Deploying" for change in maas.timeline())
    if installs != expected:
        raise RuntimeError(f"there have been {installs} installs, and not {expected}")
