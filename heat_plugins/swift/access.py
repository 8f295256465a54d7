"""From a Heat resource to its project's object store."""

import contextlib
from typing import Any

from heat.common import config
from oslo_config import cfg

from heat_plugins.core import keystone
from heat_plugins.core.engine import trust
from heat_plugins.core.errors import NotConfigured
from heat_plugins.swift.store import Store

CLIENT = "swift"


def senders_interface(conf: Any) -> str:
    """``[clients]`` often names an internal interface for Heat's sake, which machines lack."""
    return conf[f"clients_{CLIENT}"].endpoint_type or "public"


def store_for(resource: Any) -> Store:
    """Call it in Heat's thread. Any thread may use the store."""
    context = trust.in_own_project(resource)
    endpoint = keystone.endpoint(resource, CLIENT, "object-store", context=context)
    for_senders = None
    with contextlib.suppress(NotConfigured):
        interface = senders_interface(cfg.CONF)
        for_senders = keystone.endpoint(resource, CLIENT, "object-store", interface, context)
    tls = config.get_ssl_options(CLIENT)
    return Store(endpoint, keystone.Session(resource, context), tls, for_senders)
