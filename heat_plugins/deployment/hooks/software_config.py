"""``software_configs``: applied in order after each install, and in place when they change."""

import json
from typing import Any

from heat_plugins.core import clock, ledger, schema
from heat_plugins.core.engine import gates
from heat_plugins.core.errors import Overdue
from heat_plugins.core.ledger import Section
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply import agent, work
from heat_plugins.deployment.apply.hook import Hook, NotReady
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.plan import configs
from heat_plugins.deployment.plan.configs import Config
from heat_plugins.deployment.plan.state import Stage
from heat_plugins.maas.api.models import Machine

#: Bytes of outputs that are kept for one member.
MOST_OUTPUT = 16_000


def config_keys(**options: Any) -> dict[str, Any]:
    return {
        "config": schema.text("The id of a software config.", longest=255, **options),
        "input_values": schema.mapping(
            "Its inputs. They may hold %index%, %hostname%, %system_id%, %address%, %fqdn%, "
            "%zone%, %peers% and a member's vars."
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
        schema.mapping(
            keys={
                **config_keys(required=True),
                "run": schema.text(
                    "ONCE is for each install and each change. EVERY_BOOT is also after each "
                    "reboot by a request or a repair.",
                    choices=["EVERY_BOOT", "ONCE"],
                    default="EVERY_BOOT",
                ),
            }
        ),
        most=20,
    ),
}


class SoftwareConfigs(Hook[MemberMachine]):
    """docs/develop/stored-data.md has the keys of a member's ``configs``."""

    def after_deploy(self, machine: MemberMachine, deployed: Machine) -> Steps[None]:
        # One that only returns to service keeps what it has until its turn comes.
        if machine.state.stage is Stage.PREPARING:
            yield from self.reconfigure(machine, deployed)

    def reconfigure(self, machine: MemberMachine, deployed: Machine) -> Steps[None]:
        context, member = machine.context, machine.member
        if not (context.agent and member.state.agent):
            return
        identities = configs.numbered(config.identity for config in context.spec.configs)
        member.note(configured=[it for it in identities if it in _created(machine, identities)])
        wanted = context.spec.configs_of(member.state)
        yield from _await_peers(machine)
        stored = member.get("configs", {})
        kept = {
            key: entry
            for key, entry in stored.items()
            if key in wanted and not work.is_outdated(context, member.state, wanted[key], entry)
        }
        unrun = any("outputs" not in entry for key, entry in stored.items() if key not in kept)
        if unrun or len(wanted) < len(stored):
            yield from work.publish(machine)
        # Forgotten first, so that going back after a failed change applies the old config again.
        member.note(configs=kept or None)
        for position, (key, config) in enumerate(wanted.items()):
            yield from _Step(machine, key, config, identities[position]).take(position)

    def after_release(self, machine: MemberMachine) -> None:
        if machine.context.agent and machine.state.agent:
            machine.context.agent.withdraw(machine.state.agent)


def _created(machine: MemberMachine, identities: list[str]) -> list[str]:
    """An earlier release kept no such list, so there each config that has run counts."""
    state = machine.state
    if state.configured is not None:
        return state.configured
    if state.rebooted is not None and not state.in_service:
        return identities
    return identities[: sum("outputs" in entry for entry in (state.configs or {}).values())]


def _await_peers(machine: MemberMachine) -> Steps[None]:
    context, spec = machine.context, machine.context.spec.machine(machine.state)
    needs_them = any("peers" in spec.facts_in(config) for config in context.spec.configs)
    if needs_them and not (
        yield from context.peers.await_addresses(context.store, context.stack_deadline)
    ):
        raise Overdue(f"the stack timed out while {machine} waited for the addresses in %peers%")


class _Step:
    """One config on one member."""

    def __init__(self, machine: MemberMachine, key: str, config: Config, identity: str) -> None:
        assert machine.context.agent and machine.state.agent
        self._machine, self._agent = machine, machine.context.agent
        self._token = machine.state.agent
        self._key, self._config, self._identity = key, config, identity

    @property
    def _entry(self) -> dict[str, Any]:
        return (self._machine.state.configs or {}).get(self._key, {})

    def _save(self, **changes: Any) -> Steps[None]:
        if (entry := ledger.merged(self._entry, changes)) != self._entry:
            yield from Section(self._machine.member, "configs").save(**{self._key: entry})

    def take(self, position: int) -> Steps[None]:
        machine, config = self._machine, self._config
        if "outputs" in self._entry:
            yield from self._finish(self._entry["outputs"], position=position)
            return
        action = "UPDATE" if self._identity in (machine.state.configured or ()) else "CREATE"
        addresses = work.addresses_digest(machine.context, machine.state, config)
        if not config.has_work_for(action):
            yield from self._finish({}, position=position, addresses=addresses)
            return
        result = None
        # The agent runs an id once, so a run that has left no result needs another.
        if self._entry.get("overdue"):
            result = yield from self._agent.result(self._token, self._entry["run"], clock.now())
        if result is None:
            run = (not self._entry.get("overdue") and self._entry.get("run")) or gates.new_token()
            yield from self._save(run=run, position=position, addresses=addresses, overdue=None)
            result = yield from self._run(run, action)
        yield from self._accept(result, position)

    def _run(self, run: str, action: str) -> Steps[dict[str, Any]]:
        machine = self._machine
        yield from work.publish(machine, work.item(machine, self._config, run, action))
        result = yield from self._agent.result(self._token, run, machine.context.deadline())
        if result is None:
            yield from self._save(overdue=True)
            yield from work.try_to_withdraw(machine)
            raise Overdue(
                f"{machine} did not answer for {self._config.label} in time; see that Heat's "
                "agents run on it, and that the config neither reboots it nor prints over 900 kB, "
                "and update to run it again"
            )
        return result

    def _accept(self, result: dict[str, Any], position: int) -> Steps[None]:
        machine, config, run = self._machine, self._config, self._entry["run"]
        try:
            outputs = self._agent.outputs_of(config, result, work.inputs(machine, config))
            others = [entry.get("outputs") for entry in machine.state.configs_in_order.values()]
            if len(json.dumps([outputs, others])) > MOST_OUTPUT:
                raise agent.ConfigFailed(f"a member's outputs are limited to {MOST_OUTPUT} bytes")
        except agent.ConfigFailed as error:
            yield from Section(machine.member, "configs").save(**{self._key: None})
            self._agent.discard_result(self._token, run)
            raise NotReady(f"{config.label} failed on {machine}: {error}") from None
        machine.member.note(printed=self._agent.printed(result) or None)
        yield from self._finish(outputs, position=position, overdue=None)
        self._agent.discard_result(self._token, run)

    def _finish(self, outputs: dict[str, Any], **more: Any) -> Steps[None]:
        state = self._machine.state
        entry = ledger.merged(self._entry, {"outputs": outputs, **more})
        yield from self._machine.member.save(
            configs=(state.configs or {}) | {self._key: entry},
            configured=list(dict.fromkeys([*(state.configured or ()), self._identity])),
        )
