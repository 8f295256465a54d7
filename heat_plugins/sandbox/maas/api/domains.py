"""DNS domains."""

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.forms import DNS_LABEL
from heat_plugins.sandbox.maas.model import kms, lookup
from heat_plugins.sandbox.maas.model.region import Domain
from heat_plugins.sandbox.maas.replies import Refusal, Reply
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import region as views
from heat_plugins.sandbox.maas.views.region import View


@route("GET", "domains/")
def domains(call: Call) -> list[View]:
    return [views.domain(call.world, domain) for domain in call.world.domains]


@route("GET", "domains/{id}/")
def read(call: Call) -> View:
    return views.domain(call.world, _domain(call))


@route("POST", "domains/", admin=True)
def create(call: Call) -> View:
    call.form.require("name")
    _edit(call, domain := Domain(0, ""))
    domain.id = call.world.next_id("domain")
    call.world.domains.append(domain)
    kms.publish(call.world, domain)
    return views.domain(call.world, domain)


@route("PUT", "domains/{id}/")
def update(call: Call) -> View:
    domain = _domain(call)
    call.need_admin()
    _edit(call, domain)
    return views.domain(call.world, domain)


@route("POST", "domains/{id}/", "set_default")
def set_default(call: Call) -> View:
    domain = _domain(call)
    call.need_admin()
    for each in call.world.domains:
        each.is_default = each is domain
    return views.domain(call.world, domain)


@route("DELETE", "domains/{id}/")
def delete(call: Call) -> Reply:
    world, domain = call.world, _domain(call)
    call.need_admin()
    if domain.is_default:
        raise Refusal(400, "This domain is the default domain, it cannot be deleted.")
    nodes = lookup.having(world.fleet.by_id.values(), domain=domain)
    names = lookup.having(world.dns_resources, domain=domain)
    for model, users in (
        ("DNSResource", [f"name={each.name}" for each in names]),
        ("Node", [f"{node.system_id} ({node.hostname})" for node in nodes]),
    ):
        if users:
            listed = ", ".join(f"<{model}: {user}>" for user in users)
            raise Refusal(
                500,
                "(\"Cannot delete some instances of model 'Domain' because they are referenced "
                f"through protected foreign keys: '{model}.domain'.\", {{{listed}}})",
            )
    world.domains.remove(domain)
    return replies.deleted()


def _domain(call: Call) -> Domain:
    return lookup.get(call.world.domains, call.args["id"], "Domain")


def _edit(call: Call, domain: Domain) -> None:
    form = call.form
    name = form.short_text("name").removesuffix(".") or domain.name
    if wrong := [label for label in name.split(".") if name and not DNS_LABEL.fullmatch(label)]:
        form.error("name", "Domain name contains invalid characters.")
        form.error("name", f"Label contains disallowed characters: {wrong[0]!r}.")
    form.unique("name", "Domain", lookup.first(call.world.domains, name=name) not in (None, domain))
    ttl = form.integer("ttl", domain.ttl, low=0)
    authoritative = form.switch("authoritative", domain.authoritative)
    if authoritative and form.text("forward_dns_servers"):
        form.error("__all__", "A domain cannot be both authoritative and have forward dns servers")
    elif authoritative and _forwarders(call, domain):
        form.error("__all__", "A Domain cannot be both authoritative and haveforward DNS servers")
    if "forward_dns_servers" in form and not form.text("forward_dns_servers"):
        raise Refusal(500, "string index out of range")
    form.check()
    domain.name, domain.ttl, domain.authoritative = name, ttl, authoritative
    domain.forwarders |= set(form.words("forward_dns_servers"))
    call.world.forwarders |= domain.forwarders


def _forwarders(call: Call, domain: Domain) -> set[str]:
    """A domain that is not saved yet is taken to have those that deleted domains left behind."""
    world = call.world
    if domain in world.domains:
        return domain.forwarders
    return world.forwarders.difference(*(each.forwarders for each in world.domains))
