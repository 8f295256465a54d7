"""From a Heat resource to its project's object store."""

from typing import Any

from heat.common import config

from heat_plugins.core import keystone
from heat_plugins.swift.store import Store

CLIENT = "swift"


def store_for(resource: Any) -> Store:
    """Call it in Heat's thread. The store itself never touches Heat's database."""
    endpoint = keystone.endpoint(resource, CLIENT, "object-store")
    return Store(endpoint, resource.context.keystone_session, config.get_ssl_options(CLIENT))
