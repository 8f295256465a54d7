"""The version, users and their SSH keys."""

import base64
import re

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.model import lookup
from heat_plugins.sandbox.maas.model.region import SSHKey, User
from heat_plugins.sandbox.maas.model.world import VERSIONS
from heat_plugins.sandbox.maas.replies import Refusal, Reply, invalid, not_found
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import region as views
from heat_plugins.sandbox.maas.views.region import View

_KEYS = "account/prefs/sshkeys/"
_KEY = re.compile(r"((?:ssh|ecdsa|sk)-\S+)\s+([A-Za-z0-9+/]+={0,2})(?:\s+(.*))?")
_CAPABILITIES = [
    "networks-management",
    "static-ipaddresses",
    "ipv6-deployment-ubuntu",
    "devices-management",
    "storage-deployment-ubuntu",
    "network-deployment-ubuntu",
    "bridging-interface-ubuntu",
    "bridging-automatic-ubuntu",
    "authenticate-api",
]


@route("GET", "version/", anonymous=True)
def version(call: Call) -> View:
    return {
        "version": VERSIONS[call.world.version],
        "subversion": "",
        "capabilities": _CAPABILITIES,
    }


@route("GET", "users/")
def users(call: Call) -> list[View]:
    return [views.user(user) for _, user in sorted(call.world.users.items())]


@route("GET", "users/", "whoami")
def whoami(call: Call) -> View:
    return views.user(call.user)


@route("GET", "users/{name}/")
def read_user(call: Call) -> View:
    if not (user := call.world.users.get(call.args["name"])):
        raise not_found("User")
    return views.user(user)


@route("POST", "users/", admin=True)
def create_user(call: Call) -> View:
    name, email, _, flag = map(call.form.demand, ("username", "email", "password", "is_superuser"))
    if flag not in ("0", "1"):
        raise Refusal(500, f"Not a valid Boolean value (0 or 1): '{flag}'")
    mailbox, at, domain = email.strip().rpartition("@")
    email = f"{mailbox}@{domain.lower()}" if at else email
    if name in call.world.users or lookup.having(call.world.users.values(), email=email):
        raise replies.database_conflict()
    user = call.world.users[name] = User(name, email, flag == "1")
    return views.user(user)


@route("DELETE", "users/{name}/", admin=True)
def delete_user(call: Call) -> Reply:
    world = call.world
    if not (user := world.users.get(call.args["name"])):
        return replies.deleted()
    if user is call.user:
        raise Refusal(400, "An administrator cannot self-delete.")
    heir = call.form.reference("transfer_resources_to", world.users.get)
    call.form.check()
    nodes = lookup.having(world.fleet.by_id.values(), owner=user)
    addresses = lookup.having(world.user_addresses, owner=user)
    ranges = lookup.having(world.ranges, user=user)
    if heir is None:
        held = {"static IP address(es)": len(addresses), "IP range(s)": len(ranges)}
        held["node(s)"] = len(nodes)
        if listed := ", ".join(f"{count} {what}" for what, count in held.items() if count):
            raise Refusal(400, f"User {user.name} cannot be deleted: {listed} are still allocated")
    else:
        for node in nodes:
            node.owner = heir
        for address in addresses:
            address.owner = heir
        for ip_range in ranges:
            ip_range.user = heir
    world.ssh_keys = [key for key in world.ssh_keys if key.user is not user]
    del world.users[user.name]
    return replies.deleted()


@route("GET", _KEYS)
def keys(call: Call) -> list[View]:
    return [_key_view(key) for key in lookup.having(call.world.ssh_keys, user=call.user)]


@route("GET", _KEYS + "{id}/")
def read_key(call: Call) -> View:
    return _key_view(lookup.get(call.world.ssh_keys, call.args["id"], "SSHKey"))


@route("POST", _KEYS)
def create_key(call: Call) -> Reply:
    form, world, user = call.form, call.world, call.user
    if name := form.text("user"):
        if not user.is_superuser:
            raise Refusal(400, "Only administrators can specify a user when creating an SSH key.")
        if name not in world.users:
            raise Refusal(400, "Supplied username does not match any current users.")
        user = world.users[name]
    form.require("key")
    form.check()
    text = _normal_key(form.text("key"))
    if lookup.first(world.ssh_keys, user=user, key=text):
        raise invalid("__all__", "This key has already been added for this user.")
    world.ssh_keys.append(key := SSHKey(world.next_id("ssh key"), user, text))
    return replies.as_json({"id": key.id, "key": key.key}, 201)


@route("DELETE", _KEYS + "{id}/")
def delete_key(call: Call) -> Reply:
    key = lookup.get(call.world.ssh_keys, call.args["id"], "SSHKey")
    if key.user is not call.user:
        raise Refusal(403, "Can't delete a key you don't own.")
    call.world.ssh_keys.remove(key)
    return replies.deleted()


def _key_view(key: SSHKey) -> View:
    return views.fields(key, "id key", f"{_KEYS}{key.id}/") | {"keysource": ""}


def _normal_key(text: str) -> str:
    # The encoded part of a public key starts with its own type.
    match = _KEY.fullmatch(text)
    if not match or len(match[2]) % 4 or match[1].encode() not in base64.b64decode(match[2]):
        raise invalid("key", "Invalid SSH public key: Invalid value.")
    return " ".join(text.split())
