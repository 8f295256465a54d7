"""The [rackspace] section of heat.conf."""

import urllib.parse
from typing import Any

from oslo_config import cfg

from heat_plugins.core import secrets, shared
from heat_plugins.core.errors import NotConfigured
from heat_plugins.loadbalancer.rackspace.account import Account, Settings

OPTIONS = [
    cfg.StrOpt("username", help="The Rackspace user whose account holds the load balancers."),
    cfg.StrOpt("api_key", secret=True, help="That user's API key."),
    cfg.StrOpt("api_key_file", help="A file that holds the API key, instead of api_key."),
    cfg.StrOpt(
        "auth_url",
        default="https://identity.api.rackspacecloud.com/v2.0",
        help="The address of Rackspace Identity.",
    ),
    cfg.StrOpt(
        "region", help="The load balancers' region, such as ORD. By default the account's own."
    ),
    cfg.StrOpt("ca_file", help="CA certificates to verify the service with, for a private CA."),
    cfg.FloatOpt(
        "poll_interval",
        default=Settings.poll_interval,
        min=0.1,
        help="Seconds between the shared polls of a load balancer that nodes wait for.",
    ),
    cfg.MultiStrOpt(
        "allowed_projects",
        default=[],
        help="Ids of the projects that may add nodes to any of the account's load balancers "
        "without the admin role. Separate them with commas, or repeat the option.",
    ),
]


def list_opts() -> list[tuple[str, list[Any]]]:
    return [("rackspace", OPTIONS)]


def _configured(conf: Any) -> Any:
    conf.register_opts(OPTIONS, group="rackspace")
    if not conf.rackspace.username:
        raise NotConfigured(
            "Rackspace is not configured: heat.conf needs a section [rackspace] with username, "
            "and api_key or api_key_file"
        )
    return conf.rackspace


def settings(conf: Any = cfg.CONF) -> Settings:
    section = _configured(conf)
    try:
        url = urllib.parse.urlsplit(section.auth_url or "")
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise NotConfigured("auth_url in [rackspace] must be an http or https URL")
    ca_file = secrets.ca_file(section, "[rackspace]")
    return Settings(
        auth_url=section.auth_url,
        username=section.username,
        api_key=secrets.api_key(section, "[rackspace]"),
        region=section.region,
        ca_file=ca_file,
        poll_interval=section.poll_interval,
    )


def connect() -> Account:
    """The engine process's one login. A rotated key file takes effect at once."""
    current = settings()
    return shared.get(current, lambda: Account(current))


def allowed_projects(conf: Any = cfg.CONF) -> frozenset[str]:
    return frozenset(" ".join(_configured(conf).allowed_projects).replace(",", " ").split())
