"""How a later run knows that a stack was made from the same inputs.

Heat masks hidden parameters, so they cannot be compared. Instead each create and update carries
one more file, with a digest of all that was sent. Every member of the project can read it, so it
is salted and slow to compute.
"""

import hashlib
import json
import secrets
from typing import Any

from heat_plugins.client.api import Heat, path_of
from heat_plugins.core.protocol import CONVERGE_FILE, PERMIT_FILE

FILE = "heat-plugins.receipt"


def digest(body: dict[str, Any], salt: str) -> str:
    content = hashlib.sha256(json.dumps(body).encode()).digest()
    return hashlib.scrypt(content, salt=salt.encode(), n=2**14, r=8, p=1, dklen=32).hex()


def _updates(heat: Heat, stack: dict[str, Any]) -> list[str]:
    """The ids of the events that began the stack's last creates and updates, newest first."""
    events = heat.get(
        f"{path_of(stack)}/events",
        "events",
        resource_name=stack["stack_name"],
        resource_action=["CREATE", "UPDATE", "ROLLBACK", "RESTORE"],
        resource_status="IN_PROGRESS",
        sort_dir="desc",
        limit=20,
    )
    return [event["id"] for event in events if event["physical_resource_id"] == stack["id"]]


def attach(heat: Heat, stack: dict[str, Any] | None, body: dict[str, Any]) -> dict[str, Any]:
    salt = secrets.token_hex(16)
    follows = _updates(heat, stack)[:1] if stack else []
    receipt = {"version": 1, "salt": salt, "digest": digest(body, salt), "follows": follows}
    return body | {"files": body["files"] | {FILE: json.dumps(receipt)}}


def _stored(heat: Heat, stack: dict[str, Any], body: dict[str, Any]) -> dict[str, Any] | None:
    """The stack's receipt, if it is one for these inputs."""
    files = heat.get(f"{path_of(stack)}/files")
    for name in (CONVERGE_FILE, PERMIT_FILE):
        files.pop(name, None)
    try:
        receipt = json.loads(files.pop(FILE))
        if body.get("existing"):
            files = {name: files[name] for name in body["files"]}
        same = receipt["digest"] == digest(body, receipt["salt"]) and files == body["files"]
    except (KeyError, TypeError, ValueError, AttributeError):
        return None
    return receipt if same else None


def is_for(heat: Heat, stack: dict[str, Any], body: dict[str, Any]) -> bool:
    return _stored(heat, stack, body) is not None


def is_current(heat: Heat, stack: dict[str, Any], body: dict[str, Any]) -> bool:
    """Whether the stack's last create or update was one with these inputs."""
    receipt = _stored(heat, stack, body)
    # "stack update --existing" keeps the files, receipt and all, but it leaves an event.
    # Heat drops the oldest events of a busy stack, so the one to compare may be missing.
    return receipt is not None and _updates(heat, stack)[1:2] in ([], receipt.get("follows"))
