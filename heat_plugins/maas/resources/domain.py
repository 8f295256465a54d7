"""OS::MAAS::Domain."""

from typing import Any

from heat_plugins.core.errors import InvalidProperty, PluginError, RemoteError
from heat_plugins.core.ownership import Relation
from heat_plugins.core.properties import Properties
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import directory as refs
from heat_plugins.maas.objects import dns, fields, forwarders
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Change, Use, Values

_valid_name = fields.matching(r"[a-zA-Z0-9_-]+(\.[a-zA-Z0-9_-]+)*\.?", "is not a domain name")


class Domain(RegionObject):
    """A DNS domain, or a new name for the default one."""

    # Ledger keys: earlier_default, and forwarders (all that the domain may have been given).

    TYPE_NAME = "OS::MAAS::Domain"
    NOUN = "domain"
    ROUTE = "domains"
    FIELDS = {
        "name": fields.text(
            "The domain's name.",
            required=True,
            longest=255,
            clean=lambda text: _valid_name(text).rstrip("."),
        ),
        "ttl": fields.integer("Its records' default TTL.", least=1, most=604800, unset=""),
        "authoritative": fields.boolean("Whether MAAS answers for it.", unset=True),
        "forward_dns_servers": fields.words(
            "forward_dns_servers",
            "Servers to ask, if it is not authoritative. MAAS adds these, and neither returns "
            "nor removes any.",
            write=" ".join,
            unset=None,
            use=Use.WRITE_ONLY,
        ),
        "is_default": fields.boolean(
            "Make it the domain of new machines, until this resource is deleted.", use=Use.LOCAL
        ),
        "rename_default": fields.boolean(
            "Make no domain, but give the one that MAAS starts with this name, until this "
            "resource is deleted.",
            use=Use.LOCAL,
        ),
    }

    def vet_together(self, props: Properties) -> None:
        if props.get("forward_dns_servers") and props.get("authoritative", False) is not False:
            raise InvalidProperty("forward_dns_servers", "needs authoritative: false")

    @classmethod
    def look_up(cls, directory: Directory, text: str) -> Record:
        return refs.DOMAIN.find(directory, text)

    @classmethod
    def built_in(cls, directory: Directory, record: Record) -> bool:
        return record["id"] == 0 or record["is_default"]

    @classmethod
    def has_key(cls, record: Record, key: Values) -> bool:
        if key.get("rename_default"):
            return record["id"] == 0
        return record["name"].lower() == key["name"].lower()

    def key_in(self, values: Values) -> Values:
        return super().key_in(values) | {"rename_default": values.get("rename_default")}

    def always_there(self, directory: Directory, record: Record) -> bool:
        return bool(self.wanted["rename_default"])

    def changes_needed(self, record: Record, values: Values) -> dict[Change, str]:
        if values.get("rename_default") and record["id"] != 0:
            return {Change.REMAKE: "rename_default"}
        taken_out = "authoritative" in self.ledger.get("managed", [])
        stops_forwarding = not record["authoritative"] and values.get("authoritative", taken_out)
        if stops_forwarding and self._forwarders() and self.relation is not Relation.BORROWED:
            return {Change.REMAKE: "authoritative"}
        return super().changes_needed(record, values)

    @classmethod
    def form(cls, values: Values) -> dict[str, Any]:
        # MAAS answers 500 to an empty list.
        return super().form({name: value for name, value in values.items() if value != []})

    def _forwarders(self) -> list[str]:
        """The last properties count too, for a ledger from before the key existed."""
        stated = self.last_complete["forward_dns_servers"] or []
        return sorted({*self.ledger.get("forwarders", []), *map(str.strip, stated)})

    def make(self, directory: Directory, values: Values) -> Record:
        self.ledger.put(forwarders=values.get("forward_dns_servers"))
        try:
            return super().make(directory, values)
        except RemoteError as error:
            if not forwarders.stand_in_the_way(error):
                raise
            raise PluginError(
                "MAAS refuses every new authoritative domain, because it has kept a forwarder of "
                "a domain that was deleted; give that server to any domain as forward_dns_servers"
            ) from None

    def edit(self, directory: Directory, record: Record, changes: Values) -> None:
        try:
            super().edit(directory, record, changes)
        except RemoteError as error:
            if not forwarders.stand_in_the_way(error):
                raise
            cause = f"{self.label(record)} has forwarders, which MAAS cannot remove"
            raise InvalidProperty("authoritative", cause) from None

    def align(self, directory: Directory, record: Record, values: Values) -> Record:
        earlier = [] if record["authoritative"] else self._forwarders()
        servers = sorted({*earlier, *values.get("forward_dns_servers", [])})
        self.ledger.put(forwarders=servers or None)
        return super().align(directory, record, values)

    def finish(self, directory: Directory, record: Record, values: Values) -> Steps[None]:
        if not values.get("is_default"):
            self._give_up_default(directory, record)
        elif not record["is_default"]:
            [earlier] = [each["id"] for each in self.live(directory) if each["is_default"]]
            if earlier != record["id"]:
                self.ledger.put(earlier_default=earlier)
            directory.maas.post(self.route_to(self.id_of(record)), op="set_default")
        yield from nothing()

    def faults(self, directory: Directory, record: Record, values: Values) -> list[str]:
        lost = values.get("is_default") and not record["is_default"]
        return ["is not the default"] if lost else []

    def _give_up_default(self, directory: Directory, record: Record) -> None:
        earlier = self.ledger.get("earlier_default")
        if earlier is not None and record["is_default"]:
            remaining = [each["id"] for each in self.live(directory) if each["id"] != record["id"]]
            successor = earlier if earlier in remaining else min(remaining, default=record["id"])
            directory.maas.post(self.route_to(str(successor)), op="set_default")

    def put_back(self, directory: Directory, record: Record) -> None:
        self._give_up_default(directory, record)
        super().put_back(directory, record)

    def remove(self, directory: Directory, record: Record) -> None:
        if not record["authoritative"]:
            self._retire_forwarders(directory, record)
        self._give_up_default(directory, record)
        for name in filter(dns.is_kms_name, self._names(directory, record)):
            directory.maas.delete(("dnsresources", name["id"]))
        super().remove(directory, record)

    def _retire_forwarders(self, directory: Directory, record: Record) -> None:
        if servers := self._forwarders():
            forwarders.hand_over(directory.maas, servers)
            return
        try:
            # MAAS's refusal of this is the only sign that a domain has any.
            directory.maas.put(self.route_to(self.id_of(record)), {"authoritative": True})
        except RemoteError as error:
            if not forwarders.stand_in_the_way(error):
                raise
            raise PluginError(
                f"{self.label(record)} has forwarders that the template does not list, and MAAS "
                "would refuse every new authoritative domain once it is deleted; list them all "
                "in forward_dns_servers first, or keep it with deletion_policy Retain"
            ) from None

    def _names(self, directory: Directory, record: Record) -> list[Record]:
        return directory.maas.get("dnsresources", {"domain": record["id"]})

    def dependants(self, directory: Directory, record: Record) -> list[str]:
        # MAAS refuses too, but with a 500 and a Python exception's text.
        records = [each for each in self._names(directory, record) if not dns.is_kms_name(each)]
        nodes = directory.members("domain", record["name"])
        return [each["fqdn"] for each in (*records, *nodes)]
