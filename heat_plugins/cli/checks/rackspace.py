"""The Rackspace account, where heat.conf has one."""

from heat_plugins.cli.checks.finding import Check, Findings
from heat_plugins.cli.checks.site import Site
from heat_plugins.core.errors import PluginError
from heat_plugins.loadbalancer.rackspace import config
from heat_plugins.loadbalancer.rackspace.account import Account


def account(site: Site, check: Check) -> Findings:
    if not site.written.get("rackspace"):
        return
    try:
        login = Account(config.settings(site.conf))
        yield from site.review(check, "rackspace", config.OPTIONS)
        reply = login.request("GET", "/loadbalancers", params={"limit": 1})
        if not reply.ok:
            raise login.error(reply)
    except PluginError as error:
        yield check.fail(error, "correct [rackspace] as in heat-plugins.conf.sample")
    else:
        yield check.ok(f"{login.settings.username} can list load balancers")
