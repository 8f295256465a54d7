"""OpenStack credentials from ``OS_*`` or clouds.yaml."""

import argparse
from collections.abc import Callable
from typing import Any

import openstack.config
import openstack.exceptions
import yaml
from keystoneauth1 import adapter
from keystoneauth1 import exceptions as keystone_errors

from heat_plugins.cli import output
from heat_plugins.client.api import REQUEST_TIMEOUT, Heat
from heat_plugins.core.errors import PluginError

Connect = Callable[[argparse.Namespace], Heat]


def heat(args: argparse.Namespace) -> Heat:
    return Heat(connect(args, "orchestration"), output.warn)


def heat_of(clients: Any) -> Heat:
    """With the login of OpenStackClient's client manager."""
    region = clients.sdk_connection.config
    return Heat(_adapter(region, clients.session, "orchestration"), output.warn)


def connect(args: argparse.Namespace, service_type: str) -> adapter.Adapter:
    """Requests to one service of the catalog. Nothing is sent until it is used."""
    try:
        region = openstack.config.OpenStackConfig().get_one(cloud=args.os_cloud)
        return _adapter(region, region.get_session(), service_type)
    except (
        openstack.exceptions.ConfigException,
        keystone_errors.ClientException,
        OSError,
    ) as error:
        raise PluginError(
            f"no usable OpenStack credentials ({error}); set the OS_* variables or give --os-cloud"
        ) from None
    except yaml.YAMLError:
        # The parser's message would quote a line, which may be the password.
        raise PluginError("clouds.yaml or secure.yaml is not valid YAML") from None


def _adapter(region: Any, session: Any, service_type: str) -> adapter.Adapter:
    session.timeout = session.timeout or REQUEST_TIMEOUT
    return adapter.Adapter(
        session,
        service_type=service_type,
        interface=region.get_interface(service_type),
        region_name=region.get_region_name(service_type) or None,
        endpoint_override=region.get_endpoint(service_type),
    )
