"""Which Heat resource holds an object, for the many on which MAAS keeps no mark."""

from typing import Any

from heat_plugins.core import heat_internals, ledger


def other_holder(resource: Any, physical_id: str, claim: str) -> str | None:
    """The mark of another resource of this Heat, in any project, whose ledger has the claim."""
    for uuid, text in heat_internals.data_of_holders(physical_id, ledger.KEY).items():
        entries = ledger.decode(text)
        if uuid != resource.uuid and entries.get("claim") == claim and not entries.get("adopting"):
            return str(entries["mark"])
    return None
