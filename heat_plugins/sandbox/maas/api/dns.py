"""DNS names with their addresses, and other records."""

import re

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.forms import REQUIRED, normal_address
from heat_plugins.sandbox.maas.model import lookup, networking
from heat_plugins.sandbox.maas.model.region import DNSRecord, DNSResource, Domain
from heat_plugins.sandbox.maas.replies import Refusal, Reply, invalid
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import region as views
from heat_plugins.sandbox.maas.views.region import View

_NAME = re.compile(r"@|(\*|[\w-]+)(\.[\w-]+)*", re.ASCII)
_HOST = re.compile(r"[@*]|[a-zA-Z0-9]([a-zA-Z0-9-]{0,62}[a-zA-Z0-9])?")
_TYPES = ("CNAME", "SSHFP", "MX", "TXT", "SRV", "NS")
_SHAPES = {
    "CNAME": (r"[\w.@-]+", "Invalid CNAME: Should be '<server>'."),
    "MX": (
        r"\d{1,5}\s+\S+",
        "Invalid MX: Should be '<preference> <server>'. Range for preference is 0-65535.",
    ),
    "SRV": (
        r"(\d{1,5}\s+){3}\S+",
        "Invalid SRV: Should be '<priority> <weight> <port> <server>'.",
    ),
    "SSHFP": (
        r"\d+\s+\d+\s+[0-9a-fA-F]+",
        "Invalid SSHFP: Should be '<algorithm> <fptype> <fingerprint>'.",
    ),
}
_CNAME_ALONE = "CNAME records for a name cannot coexist with non-CNAME records."


@route("GET", "dnsresources/")
def resources(call: Call) -> list[View]:
    rrtype = call.form.text("rrtype")
    return [
        _resource_view(call, each)
        for each in _filtered(call)
        if not rrtype or lookup.having(call.world.dns_records, resource=each, rrtype=rrtype)
    ]


@route("GET", "dnsresources/{id}/")
def read_resource(call: Call) -> View:
    return _resource_view(call, _resource(call))


@route("POST", "dnsresources/", admin=True)
def create_resource(call: Call) -> View:
    resource = DNSResource(0, *_name_and_domain(call, None))
    _edit_resource(call, resource, resource.name, resource.domain)
    resource.id = call.world.next_id("dns resource")
    call.world.dns_resources.append(resource)
    return _resource_view(call, resource)


@route("PUT", "dnsresources/{id}/")
def update_resource(call: Call) -> View:
    resource = _resource(call)
    call.need_admin()
    _edit_resource(call, resource, *_name_and_domain(call, resource))
    return _resource_view(call, resource)


@route("DELETE", "dnsresources/{id}/")
def delete_resource(call: Call) -> Reply:
    world, resource = call.world, _resource(call)
    call.need_admin()
    world.dns_resources.remove(resource)
    world.dns_records = [each for each in world.dns_records if each.resource is not resource]
    for address in resource.addresses:
        if not any(address in other.addresses for other in world.dns_resources):
            networking.drop_user_address(world, address)
    return replies.deleted()


@route("GET", "dnsresourcerecords/")
def records(call: Call) -> list[View]:
    names, rrtype = _filtered(call), call.form.text("rrtype")
    return [
        _record_view(each)
        for each in call.world.dns_records
        if each.resource in names and rrtype in ("", each.rrtype)
    ]


@route("GET", "dnsresourcerecords/{id}/")
def read_record(call: Call) -> View:
    return _record_view(_record(call))


@route("POST", "dnsresourcerecords/", admin=True)
def create_record(call: Call) -> View:
    world = call.world
    for field in ("rrtype", "rrdata"):
        if field not in call.form:
            raise Refusal(400, f"{field} must be provided.")
    name, domain = _name_and_domain(call, None)
    resource = lookup.first(world.dns_resources, name=name, domain=domain)
    resource = resource or DNSResource(world.next_id("dns resource"), name, domain)
    _edit_record(call, record := DNSRecord(0, resource, "", ""))
    record.id = world.next_id("dns record")
    world.dns_records.append(record)
    if resource not in world.dns_resources:
        world.dns_resources.append(resource)
    return _record_view(record)


@route("PUT", "dnsresourcerecords/{id}/")
def update_record(call: Call) -> View:
    record = _record(call)
    call.need_admin()
    _edit_record(call, record)
    return _record_view(record)


@route("DELETE", "dnsresourcerecords/{id}/")
def delete_record(call: Call) -> Reply:
    world, record = call.world, _record(call)
    call.need_admin()
    world.dns_records.remove(record)
    resource = record.resource
    if not resource.addresses and not lookup.first(world.dns_records, resource=resource):
        world.dns_resources.remove(resource)
    return replies.deleted()


def _resource(call: Call) -> DNSResource:
    return lookup.get(call.world.dns_resources, call.args["id"], "DNSResource")


def _record(call: Call) -> DNSRecord:
    return lookup.get(call.world.dns_records, call.args["id"], "DNSData")


def _record_view(item: DNSRecord) -> View:
    view = views.fields(item, "id rrtype rrdata ttl", f"dnsresourcerecords/{item.id}/")
    return view | {"fqdn": item.resource.fqdn}


def _resource_view(call: Call, item: DNSResource) -> View:
    its = lookup.having(call.world.dns_records, resource=item)
    return views.fields(item, "id fqdn address_ttl", f"dnsresources/{item.id}/") | {
        "ip_addresses": [views.user_address(each) for each in item.addresses],
        "resource_records": [_record_view(each) for each in its],
    }


def _split(call: Call) -> tuple[str, Domain | None]:
    """The name and domain given. An ``fqdn`` that is no domain is cut at its first dot."""
    form, domains = call.form, call.world.domains
    name, domain = form.text("name"), form.text("domain")
    if (fqdn := form.text("fqdn")) and not (name or domain):
        if fqdn.startswith("@."):
            raise Refusal(500, "cannot unpack non-iterable NoneType object")
        name, _, domain = (
            ("@", "", fqdn) if lookup.first(domains, name=fqdn) else fqdn.partition(".")
        )
        domain = domain or call.world.default_domain.name
    return name, lookup.get(domains, domain, "Domain") if domain else None


def _filtered(call: Call) -> list[DNSResource]:
    name, domain = _split(call)
    found = call.world.dns_resources
    return [each for each in found if name in ("", each.name) and domain in (None, each.domain)]


def _name_and_domain(call: Call, old: DNSResource | None) -> tuple[str, Domain]:
    name, domain = _split(call)
    if old:
        name, domain = name or old.name, domain or old.domain
    if not _NAME.fullmatch(name):
        call.form.error("name", f"Invalid dnsresource name: {name}." if name else REQUIRED)
    if domain is None:
        call.form.error("domain", REQUIRED)
    call.form.check()
    assert domain
    return name, domain


def _edit_resource(call: Call, resource: DNSResource, name: str, domain: Domain) -> None:
    form, world = call.form, call.world
    if lookup.first(world.dns_resources, name=name, domain=domain) not in (None, resource):
        form.error("__all__", "Labels must be unique within their zone.")
    if ("ip_addresses" in form or resource.addresses) and not _HOST.fullmatch(name):
        form.error("__all__", f"Invalid dnsresource name: {name}.")
    ttl = form.integer("address_ttl", resource.address_ttl, low=0)
    ips = [normal_address(word) or "" for word in form.text("ip_addresses").split()]
    if not all(ips):
        form.error("ip_addresses", "Enter a valid IPv4 or IPv6 address.")
    elif len(ips) > 0 and lookup.having(world.dns_records, resource=resource, rrtype="CNAME"):
        form.error("__all__", _CNAME_ALONE)
    form.check()
    resource.name, resource.domain, resource.address_ttl = name, domain, ttl
    # An address that is replaced stays reserved.
    if "ip_addresses" in form:
        resource.addresses = [
            lookup.first(world.user_addresses, ip=ip)
            or networking.add_user_address(world, ip, call.user)
            for ip in dict.fromkeys(ips)
        ]


def _edit_record(call: Call, record: DNSRecord) -> None:
    form = call.form
    rrtype, rrdata = form.text("rrtype", record.rrtype).upper(), form.text("rrdata", record.rrdata)
    ttl = form.integer("ttl", record.ttl, low=0)
    if rrtype not in _TYPES:
        form.error("rrtype", f"{rrtype} is not one of {' '.join(_TYPES)}.")
    if not rrdata:
        form.error("rrdata", REQUIRED)
    form.check()
    if rrtype in _SHAPES and not re.fullmatch(_SHAPES[rrtype][0], rrdata):
        raise invalid("__all__", _SHAPES[rrtype][1])
    its = lookup.having(call.world.dns_records, resource=record.resource)
    others = [each for each in its if each is not record]
    types = {each.rrtype for each in others}
    if rrtype == "CNAME" and rrtype in types:
        raise invalid("__all__", "Only one CNAME can be associated with a name.")
    if "CNAME" in types or (rrtype == "CNAME" and (others or record.resource.addresses)):
        raise invalid("__all__", _CNAME_ALONE)
    # Records of one name and type share a TTL. MAAS fails on logging a change to or from none.
    differing = [each for each in others if each.rrtype == rrtype and each.ttl != ttl]
    if differing and (ttl is None or differing[0].ttl is None):
        raise Refusal(500, "%d format: a real number is required, not NoneType")
    for each in (record, *differing):
        each.ttl = ttl
    record.rrtype, record.rrdata = rrtype, rrdata
