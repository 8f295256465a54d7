"""From a Heat resource to its project's object store."""

from typing import Any

from heat.common import config
from keystoneauth1 import exceptions as keystone_errors

from heat_plugins.core.errors import NotConfigured
from heat_plugins.swift.store import Store, keystone_failure

CLIENT = "swift"


def store_for(resource: Any) -> Store:
    """Call it in Heat's thread. The store itself never touches Heat's database."""
    interface = config.get_client_option(CLIENT, "endpoint_type")
    try:
        endpoint = resource.client_plugin(CLIENT).url_for(
            service_type="object-store", endpoint_type=interface
        )
    except keystone_errors.CatalogException:
        raise NotConfigured(
            f"signals need Swift, and the catalog has no object-store endpoint ({interface})"
        ) from None
    except keystone_errors.ClientException as error:
        raise keystone_failure(error) from None
    return Store(endpoint, resource.context.keystone_session, config.get_ssl_options(CLIENT))
