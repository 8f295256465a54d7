"""Deleting a domain that forwards, without harm.

MAAS's API adds forwarders to a domain, but neither lists nor removes them. One that outlives its
last domain makes MAAS refuse every new authoritative domain. So before such a domain is deleted,
its forwarders are also given to a domain that stays, under a name that nobody can look up.
"""

from heat_plugins.core.errors import RemoteError
from heat_plugins.maas.api.client import Maas

KEEPER = "retired-forwarders.invalid"


def hand_over(maas: Maas, servers: list[str]) -> None:
    form = {"authoritative": False, "forward_dns_servers": " ".join(servers)}
    if not _add_to_keeper(maas, form):
        try:
            maas.post("domains", form | {"name": KEEPER})
        except RemoteError as error:
            # Another resource may have made it since we looked.
            if error.status != 400 or not _add_to_keeper(maas, form):
                raise


def _add_to_keeper(maas: Maas, form: dict[str, object]) -> bool:
    for domain in maas.get("domains"):
        if domain["name"] == KEEPER:
            maas.put(("domains", domain["id"]), form)
            return True
    return False


def stand_in_the_way(error: RemoteError) -> bool:
    """Whether MAAS refused to make a domain authoritative because of forwarders."""
    return error.status == 400 and "cannot be both authoritative" in error.detail
