"""The hooks of one action in their order, with the container that some of them listen to."""

import functools
from collections.abc import Sequence

from heat_plugins.core import hidden
from heat_plugins.core.engine import gates
from heat_plugins.core.resource import Reconciler
from heat_plugins.deployment.apply.agent import Agent
from heat_plugins.deployment.apply.arrivals import Arrivals
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.hooks import inboxes
from heat_plugins.deployment.hooks.before_release import BeforeRelease
from heat_plugins.deployment.hooks.boot import Boot
from heat_plugins.deployment.hooks.load_balancer import LoadBalancers
from heat_plugins.deployment.hooks.lock import Lock
from heat_plugins.deployment.hooks.power import Power
from heat_plugins.deployment.hooks.signal import SignalWait
from heat_plugins.deployment.hooks.software_config import SoftwareConfigs
from heat_plugins.deployment.plan import user_data
from heat_plugins.deployment.plan.configs import Config
from heat_plugins.deployment.plan.machine_spec import TRANSPORT
from heat_plugins.deployment.plan.state import Member
from heat_plugins.swift import access as swift_access
from heat_plugins.swift import inbox

SIGNAL_KEY = "heat_plugins.signal_key"


def attach(
    resource: Reconciler,
    context: Context,
    nodes: LoadBalancers,
    *,
    signals: bool,
    script: Config | None = None,
) -> None:
    """``signals`` says that machines may be installed or powered on."""
    props, arrivals = context.spec.props, None
    has_agents = any(member.state.agent for member in context.store.members)
    agents = (signals and (props[TRANSPORT] or has_agents)) or (script and has_agents)
    # A container that is not ours is not emptied with this resource, so work there is withdrawn.
    guests = [it for it in context.store.members if it.state.inbox or it.state.adopted]
    agents = agents or (has_agents and inboxes.KEY in resource.data())
    if (signalling := signals and user_data.has_signal_url(props)) or agents:
        store = swift_access.store_for(resource)
        if SIGNAL_KEY not in resource.data():
            resource.data_set(SIGNAL_KEY, inbox.new_key(), redact=True)
        resource.ledger.put(
            inbox=resource.ledger.get("inbox") or inbox.container_for(resource.mark)
        )
        box, key = inbox.Inbox(store, resource.ledger.get("inbox")), resource.data()[SIGNAL_KEY]
        box.open(key)
        arrivals = context.arrivals = Arrivals(box)
        if signalling:
            context.signal_url = functools.partial(box.url, key=key)
        if agents:
            context.agent = Agent(
                arrivals,
                key,
                resource.stack.identifier().stack_path(),
                resource.name,
                hidden.values(resource.stack),
            )
            context.agent.container_of = functools.partial(_container_of, guests)
    signal = SignalWait(arrivals if signalling else None)
    context.hooks = (
        *(Power(), Lock(), signal, BeforeRelease(gates.Gates(resource), script)),
        *(Boot(signal, nodes), SoftwareConfigs(), nodes),
    )


def _container_of(members: Sequence[Member], token: str) -> str | None:
    return next((it.state.inbox for it in members if it.state.agent == token), None)
