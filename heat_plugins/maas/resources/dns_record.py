"""OS::MAAS::DNSRecord."""

from collections.abc import Sequence

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.ownership import Relation
from heat_plugins.core.properties import Properties
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.maas.api import names
from heat_plugins.maas.api.client import Route
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import directory as refs
from heat_plugins.maas.objects import dns, fields
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Change, Use, Values

_LABEL = r"[A-Za-z0-9_*-]+"
_dotted = fields.matching(rf"@|{_LABEL}(\.{_LABEL})*\.?", "is not a DNS name")


def _name(text: str) -> str:
    return _dotted(text).rstrip(".")


class DNSRecord(RegionObject):
    """One DNS record, or all the addresses of one name."""

    TYPE_NAME = "OS::MAAS::DNSRecord"
    NOUN = "DNS record"
    ROUTE = "dnsresourcerecords"
    KEY = ("fqdn", "rrtype", "rrdata")
    FIELDS = {
        "fqdn": fields.text(
            "The whole name, in one of MAAS's domains.", clean=_name, change=Change.REPLACE
        ),
        "name": fields.text(
            "Instead of fqdn: the name within the domain, or @ for the domain itself.",
            clean=_name,
            use=Use.LOCAL,
        ),
        "domain": fields.reference(
            refs.DOMAIN, "The domain of name. Default: the default one.", use=Use.LOCAL
        ),
        "rrtype": fields.text(
            "A (the default), AAAA, CNAME, MX, NS, SRV, SSHFP or TXT. A and AAAA are the same: "
            "MAAS keeps one list of addresses for a name.",
            clean=lambda text: dns.rrtype(text.strip().upper()),
            change=Change.REMAKE,
        ),
        "rrdata": fields.text("The data, such as '10 mail'; or addresses, with spaces between."),
        "ip_addresses": fields.words(
            "ip_addresses",
            "Instead of rrdata: the addresses.",
            each=fields.ip_address,
            least=1,
            write=" ".join,
        ),
        "ttl": fields.integer(
            "Seconds to cache it. Default: the domain's.", least=0, most=2**31 - 1, unset=""
        ),
    }

    def vet_together(self, props: Properties) -> None:
        for pair in (("fqdn", "name"), ("fqdn", "domain"), ("rrdata", "ip_addresses")):
            fields.at_most_one(props, *pair)
        for pair in (("fqdn", "name"), ("rrdata", "ip_addresses")):
            if fields.left_out(props, *pair):
                raise InvalidProperty(pair[0], f"is needed, or {pair[1]}")
        if props.get("rrtype", "A") not in (None, "A") and props.get("ip_addresses"):
            raise InvalidProperty("ip_addresses", f"a {props['rrtype']} record takes rrdata")
        if props.get("rrtype", "") in (None, "A") and props.get("rrdata"):
            self._addresses_in(props["rrdata"])
        if props.get("rrtype", "") in (None, "A"):
            # Where the domain begins in an fqdn, only MAAS can tell.
            if props.get("name"):
                dns.vet_host("name", props["name"])
            if props.get("fqdn"):
                dns.vet_host("fqdn", props["fqdn"].partition(".")[0])

    def _addresses_in(self, rrdata: str) -> list[str]:
        return self.FIELDS["ip_addresses"].cleaned("rrdata", rrdata.replace(",", " ").split())

    def complete(self, directory: Directory, values: Values) -> Values:
        given = "fqdn" if "fqdn" in values else "name"
        values = {"rrtype": "A"} | values | dns.place(directory, values)
        if values["rrtype"] == "A":
            dns.vet_host(given, values["name"])
        if values["rrtype"] == "A" and "rrdata" in values:
            values["ip_addresses"] = self._addresses_in(values.pop("rrdata"))
        return values

    def key_in(self, values: Values) -> Values:
        # A name has one list of addresses, or one CNAME, but any number of other records.
        key = ["name", "domain", "fqdn", "rrtype"]
        key += ["rrdata"] if values["rrtype"] not in ("A", "CNAME") else []
        return {name: values[name] for name in key}

    @classmethod
    def id_of(cls, record: Record) -> str:
        return f"addresses/{record['id']}" if record["rrtype"] == "A" else str(record["id"])

    @classmethod
    def route_to(cls, identity: str) -> Route:
        kind, _, number = identity.rpartition("/")
        return ("dnsresources" if kind else cls.ROUTE, number)

    @classmethod
    def live(cls, directory: Directory) -> list[Record]:
        return dns.address_records(directory.maas.get("dnsresources")) + super().live(directory)

    @classmethod
    def candidates(cls, directory: Directory, key: Values) -> list[Record]:
        where = {"name": key["name"], "domain": key["domain"]}
        if key["rrtype"] == "A":
            return dns.address_records(directory.maas.find("dnsresources", where) or [])
        return directory.maas.find(cls.ROUTE, where) or []

    @classmethod
    def fetch(cls, directory: Directory, identity: str) -> Record | None:
        record = super().fetch(directory, identity)
        if record and "/" in identity:
            return next(iter(dns.address_records([record])), None)
        return record

    @classmethod
    def look_up(cls, directory: Directory, text: str) -> Record:
        records = [each | {"physical": cls.id_of(each)} for each in cls.live(directory)]
        return names.pick(cls.NOUN, text, records, "physical", "fqdn")

    @classmethod
    def label(cls, record: Record) -> str:
        return f"the {record['rrtype']} record of {record['fqdn']} (id {cls.id_of(record)})"

    def make(self, directory: Directory, values: Values) -> Record:
        where = {"name": values["name"], "domain": values["domain"]}
        if values["rrtype"] != "A":
            data = {name: values.get(name) for name in ("rrtype", "rrdata", "ttl")}
            if data["ttl"] is None and (others := self._siblings_ttl(directory, values)):
                raise InvalidProperty("ttl", f"is needed: the name's other records have {others}")
            return directory.maas.post(self.ROUTE, where | data)
        self._note_addresses(directory, values["ip_addresses"])
        form = dns.address_form(self.form(values))
        # The name may exist already, for records of other types.
        if existing := directory.maas.get("dnsresources", where):
            made = directory.maas.put(("dnsresources", existing[0]["id"]), form)
        else:
            made = directory.maas.post("dnsresources", where | form)
        return made | {"rrtype": "A"}

    def _siblings_ttl(self, directory: Directory, values: Values) -> int | None:
        """MAAS answers 500 where only some records of a name and type have a TTL."""
        same = [r for r in self.candidates(directory, values) if r["rrtype"] == values["rrtype"]]
        return same[0]["ttl"] if same else None

    def edit(self, directory: Directory, record: Record, changes: Values) -> None:
        if record["rrtype"] != "A":
            return super().edit(directory, record, changes)
        addresses = self.values_of(record)["ip_addresses"]
        self._note_addresses(directory, [*addresses, *changes.get("ip_addresses", [])], addresses)
        directory.maas.put(self.route_to(self.id_of(record)), dns.address_form(self.form(changes)))
        return None

    def finish(self, directory: Directory, record: Record, values: Values) -> Steps[None]:
        self._release_addresses(directory, keeping=values.get("ip_addresses", []))
        yield from nothing()

    def remove(self, directory: Directory, record: Record) -> None:
        if record["rrtype"] == "A":
            addresses = self.values_of(record)["ip_addresses"]
            self._note_addresses(directory, addresses, addresses)
            # Deleting the name outright would take its other records, and free any address.
            self.ledger.put(emptied=record["id"])
            form = {"ip_addresses": "", "address_ttl": ""}
            directory.maas.put(self.route_to(self.id_of(record)), form)
        else:
            super().remove(directory, record)

    def tidy(self, directory: Directory) -> None:
        if (number := self.ledger.get("emptied")) is not None:
            name = directory.maas.find(("dnsresources", number))
            if name and not name["ip_addresses"] and not name["resource_records"]:
                directory.maas.delete(("dnsresources", number))
        self._release_addresses(directory, keeping=[])

    def _note_addresses(
        self, directory: Directory, addresses: list[str], present: Sequence[str] = ()
    ) -> None:
        """MAAS reserves each address that a name is given, and keeps it when the name drops it."""
        noted = set(self.ledger.get("reserved", []))
        taken = self.relation is Relation.TAKEN and self.ledger.get("reserved") is None
        noted |= set(present) if taken else set()
        fresh = [each for each in addresses if each not in present and each not in noted]
        noted |= {each for each in fresh if dns.only_for_names(directory, each)}
        self.ledger.put(reserved=sorted(noted))

    def _release_addresses(self, directory: Directory, keeping: list[str]) -> None:
        if (noted := self.ledger.get("reserved")) is not None:
            dns.release_unused(directory, [each for each in noted if each not in keeping])
            if self.settled:
                self.ledger.put(reserved=[each for each in noted if each in keeping])
