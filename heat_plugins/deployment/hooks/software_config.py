"""``software_configs``: applied in order after each install, and in place when they change."""

import json
from typing import Any

from heat_plugins.core import schema
from heat_plugins.core.engine import gates
from heat_plugins.core.errors import Overdue
from heat_plugins.core.ledger import Section
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply import agent
from heat_plugins.deployment.apply.hook import Hook, NotReady
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.plan.configs import Config
from heat_plugins.deployment.plan.state import Stage
from heat_plugins.maas.api.models import Machine

#: Bytes of outputs that are kept for one member.
MOST_OUTPUT = 16_000


def config_keys(**options: Any) -> dict[str, Any]:
    return {
        "config": schema.text("The id of a software config.", longest=255, **options),
        "input_values": schema.mapping(
            "Its inputs. They may hold %index%, %hostname%, %system_id% and a member's vars."
        ),
    }


PROPERTIES = {
    "software_config_transport": schema.text(
        "POLL_TEMP_URL sets up Heat's agents, which the image or the user data must provide. "
        "Turning it on needs a reinstall.",
        choices=["POLL_TEMP_URL"],
    ),
    "software_configs": schema.listing(
        "Applied in order before a machine joins. A change is applied in place, in turns like a "
        "reinstall, and stops at the first failure.",
        schema.mapping(keys=config_keys(required=True)),
        most=20,
    ),
}


class SoftwareConfigs(Hook[MemberMachine]):
    """A member's ``configs`` has, by digest, each one's ``run``, ``position`` and ``outputs``."""

    def after_deploy(self, machine: MemberMachine, deployed: Machine) -> Steps[None]:
        # One that only returns to service keeps what it has until its turn comes.
        if machine.state.stage is Stage.PREPARING:
            yield from self.reconfigure(machine, deployed)

    def reconfigure(self, machine: MemberMachine, deployed: Machine) -> Steps[None]:
        context, member = machine.context, machine.member
        if not (context.agent and member.state.agent):
            return
        wanted = context.spec.configs_of(member.state)
        # Forgotten first, so that going back after a failed change applies the old config again.
        kept = {digest: it for digest, it in member.get("configs", {}).items() if digest in wanted}
        member.note(configs=kept or None)
        entries = Section(member, "configs")
        published: list[dict[str, Any]] = []
        for digest, config in wanted.items():
            stored = entries.get(digest)
            entry: dict[str, Any] = stored or {"run": gates.new_token()}
            entry = entry | {"position": len(published)}
            values = context.spec.machine(member.state).fill(config.input_values, deployed)
            action = "UPDATE" if member.state.in_service else "CREATE"
            published.append(
                context.agent.deployment(
                    config, entry["run"], values, server=deployed.system_id, action=action
                )
            )
            if entry != stored or "outputs" not in entry:
                yield from entries.save(**{digest: entry})
            if "outputs" not in entry:
                yield from context.agent.publish(member.state.agent, published)
                yield from _await(machine, context.agent, config, digest, entry)

    def after_release(self, machine: MemberMachine) -> None:
        if machine.context.agent and machine.state.agent:
            machine.context.agent.withdraw(machine.state.agent)


def _await(
    machine: MemberMachine, agents: agent.Agent, config: Config, digest: str, entry: dict[str, Any]
) -> Steps[None]:
    run, entries = entry["run"], Section(machine.member, "configs")
    if (result := (yield from agents.result(run, machine.context.deadline()))) is None:
        raise Overdue(
            f"{machine} did not answer for {config.label} in time; see that Heat's agents run on "
            "it, and update to wait again"
        )
    try:
        outputs = agent.outputs_of(config, result)
        if len(json.dumps([outputs, machine.state.configs])) > MOST_OUTPUT:
            raise agent.ConfigFailed(f"a member's outputs are limited to {MOST_OUTPUT} bytes")
    except agent.ConfigFailed as error:
        yield from entries.save(**{digest: None})
        agents.discard_result(run)
        raise NotReady(f"{config.label} failed on {machine}: {error}") from None
    yield from entries.save(**{digest: entry | {"outputs": outputs}})
    agents.discard_result(run)
