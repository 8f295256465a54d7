"""What a machine says of its place in a group, for whoever takes it over. It holds no secret."""

import dataclasses
import hmac
import json
import re
from collections.abc import Mapping
from typing import Any

from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.storage import kept

KEY = "heat-member"
_TEXT = {
    "agent": re.compile(r"[\w-]{1,64}", re.ASCII),
    "inbox": re.compile(r"heat-signals-[0-9a-f-]{73}"),
    "address_subnet": re.compile(".{1,255}"),
    "user_data": re.compile("[0-9a-f]{16}"),
    "held": re.compile(r"[^\x00-\x1f\x7f-\x9f]{1,200}"),
}


@dataclasses.dataclass(frozen=True)
class Identity:
    index: int | None = None
    #: The name of its agent's work, and the container that has it. A URL also needs a signature.
    agent: str | None = None
    inbox: str | None = None
    #: Why it is held. Someone may be at work on it, whatever has become of its stack.
    held: str | None = None
    #: A project had it through ``project_pools``, so it is erased when it is given up.
    lent: bool = False
    #: For ``import maas``: it is a Deployment's, and these properties give it its nodes.
    single: bool = False
    load_balancers: list[Any] | None = None
    address_subnet: str | None = None
    #: The ``fingerprint`` of what this install got, which a restored database does not know.
    user_data: str | None = None

    def annotations(self) -> dict[str, str]:
        entries = {k: v for k, v in vars(self).items() if v is not None and v is not False}
        return {KEY: json.dumps(entries, separators=(",", ":"), sort_keys=True)}

    @classmethod
    def parse(cls, annotations: Mapping[str, str]) -> "Identity":
        """The machine's owner can edit it, so whatever does not fit is left out."""
        try:
            entries = dict(json.loads(annotations.get(KEY, "{}")))
        except (ValueError, TypeError, RecursionError):
            return cls()
        index, targets = entries.get("index"), entries.get("load_balancers")
        texts: dict[str, Any] = {
            name: value
            for name, pattern in _TEXT.items()
            if isinstance(value := entries.get(name), str) and pattern.fullmatch(value)
        }
        return cls(
            index=index if type(index) is int and 0 <= index < 2**31 else None,
            lent=entries.get("lent") is True,
            single=entries.get("single") is True,
            load_balancers=targets if isinstance(targets, list) else None,
            **texts,
        )


def fingerprint(key: str, machine: Machine, revision: Mapping[str, str]) -> str:
    """Of this install's user data. Without the key, nobody can test guesses at its secrets."""
    text = f"{machine.system_id}:{machine.installation}:{revision.get('user_data')}"
    return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()[:16]


def was_lent(machine: Machine, *, presumed: bool) -> bool:
    """Before 0.3 nothing noted this, so it may be ``presumed``, but never of kept disks."""
    if KEY in machine.annotations:
        return Identity.parse(machine.annotations).lent
    return presumed and not kept.on(machine)
