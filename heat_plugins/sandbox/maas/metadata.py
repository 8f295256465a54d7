"""The metadata service, which cloud-init on a deployed machine asks with a key of its own."""

import hmac
import re
from typing import TypedDict

from heat_plugins.sandbox.maas import oauth, replies
from heat_plugins.sandbox.maas.model import lookup
from heat_plugins.sandbox.maas.model.nodes import Node
from heat_plugins.sandbox.maas.model.status import Status
from heat_plugins.sandbox.maas.model.world import World
from heat_plugins.sandbox.maas.replies import Refusal, Reply

PATH = "/MAAS/metadata/"
_ITEM = re.compile(PATH + r"+(?:latest|2012-03-01)/(.*)")


class Install(TypedDict):
    """What an installer leaves on a machine, and the state of the machine's power."""

    system_id: str
    hostname: str
    #: For the metadata service. Each install has another.
    key: str
    ephemeral: bool
    mac: str
    #: Each with the length of its prefix.
    addresses: list[str]
    powered: bool
    power_ons: int
    #: Its power button has been pressed, and it has yet to halt.
    shutting_down: bool


def installs(world: World, secret: str) -> list[Install]:
    return [
        Install(
            system_id=node.system_id,
            hostname=node.hostname,
            key=_key(world, node, secret),
            ephemeral=node.ephemeral_deploy,
            mac=node.boot_interface.mac,
            addresses=[_with_prefix(world, address) for address in node.addresses],
            powered=node.power != "off",
            shutting_down=node.shutting_down,
            power_ons=node.power_ons,
        )
        for node in _deployed(world)
        if node.boot_interface
    ]


def answer(world: World, secret: str, path: str, authorization: str) -> Reply:
    keys = oauth.Keys({node.system_id: _key(world, node, secret) for node in _deployed(world)})
    try:
        system_id = keys.identify(authorization)
    except Refusal as refusal:
        return refusal.reply
    if system_id is None:
        return Reply(401, b"Forbidden", replies.BARE_TEXT)
    node = world.fleet.by_id[system_id]
    ssh_keys = [each.key for each in world.ssh_keys if each.user is node.owner]
    texts = {
        "meta-data/instance-id": node.system_id,
        "meta-data/local-hostname": node.fqdn,
        "meta-data/public-keys": "\n".join(ssh_keys),
    }
    item = match[1] if (match := _ITEM.fullmatch(path)) else None
    if item in texts:
        return Reply(200, texts[item].encode(), replies.BARE_TEXT)
    if item == "user-data" and node.user_data_served is not None:
        return Reply(200, node.user_data_served, "application/octet-stream")
    return Reply(404, b"Not Found")


def _deployed(world: World) -> list[Node]:
    return sorted(world.fleet.by_status[Status.DEPLOYED], key=lambda node: node.serial)


def _key(world: World, node: Node, secret: str) -> str:
    # The epoch stands still for as long as the machine is Deployed.
    install = f"{world.began} {node.system_id} {node.epoch}"
    return (
        f"node:{node.system_id}:{hmac.new(secret.encode(), install.encode(), 'sha256').hexdigest()}"
    )


def _with_prefix(world: World, address: str) -> str:
    subnet = lookup.subnet_holding(world, address)
    return f"{address}/{subnet.network.prefixlen}" if subnet else address
