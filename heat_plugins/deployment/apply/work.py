"""The list of work that one member's agent reads, with the member's own values filled in."""

import contextlib
from collections.abc import Mapping
from typing import Any

from heat_plugins.core.digests import digest
from heat_plugins.core.errors import RemoteError
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.apply.machine import MemberMachine
from heat_plugins.deployment.plan.configs import Config
from heat_plugins.deployment.plan.state import MemberState
from heat_plugins.maas.api.models import Machine


def _facts(context: Context, state: MemberState, config: Config) -> dict[str, str]:
    """The placeholders that only a config has, as far as this one uses them."""
    values = {"address": state.first_address, "fqdn": state.fqdn, "zone": state.zone}
    used = context.spec.machine(state).facts_in(config)
    if "peers" in used:
        values["peers"] = context.peers.addresses(context.store, state)
    return {name: values[name] or "" for name in used}


def addresses_digest(context: Context, state: MemberState, config: Config) -> str | None:
    """A config runs again when this changes. As with the hostname, a new name is no change."""
    if not (config.mentions("address") or config.mentions("peers")):
        return None
    facts = _facts(context, state, config)
    return digest([facts.get("address"), facts.get("peers")])


def is_outdated(
    context: Context, state: MemberState, config: Config, entry: Mapping[str, Any]
) -> bool:
    """An entry of an earlier release has no digest, as those placeholders were text then."""
    return "addresses" in entry and entry["addresses"] != addresses_digest(context, state, config)


def inputs(machine: MemberMachine, config: Config, found: Machine | None = None) -> dict[str, Any]:
    state = machine.state
    hostname = found.hostname if found else state.hostname or ""
    names = {"hostname": hostname, "system_id": state.system_id}
    names |= _facts(machine.context, state, config)
    return machine.context.spec.machine(state).fill(config.input_values, names)


def item(
    machine: MemberMachine, config: Config, run: str, action: str, found: Machine | None = None
) -> dict[str, Any]:
    agent, state = machine.context.agent, machine.state
    assert agent and state.agent
    values = inputs(machine, config, found)
    return agent.deployment(state.agent, config, run, values, server=state.system_id, action=action)


def publish(machine: MemberMachine, new: Mapping[str, Any] | None = None) -> Steps[None]:
    """List ``new``, and withdraw whatever else has not been run.

    The configs that have run stay listed, as hooks such as docker-compose undo what is missing.
    An agent runs those only if it has lost its disk, so they are listed as a CREATE.
    """
    context, state = machine.context, machine.state
    assert context.agent and state.agent
    entries, listed = state.configs or {}, []
    for key, config in context.spec.configs_of(state).items():
        entry = entries.get(key, {})
        if new and entry.get("run") == new["id"]:
            listed.append(new)
        elif "run" in entry and "outputs" in entry:
            listed.append(item(machine, config, entry["run"], "CREATE"))
    if new and new not in listed:
        listed.append(new)
    yield from context.agent.publish(state.agent, listed)


def try_to_withdraw(machine: MemberMachine) -> Steps[None]:
    """After a wait in vain, whose cause may be that Swift is down."""
    with contextlib.suppress(RemoteError):
        yield from publish(machine)
