"""OpenStack credentials from ``OS_*`` or clouds.yaml."""

import argparse

import openstack.config
import openstack.exceptions
import yaml
from keystoneauth1 import adapter
from keystoneauth1 import exceptions as keystone_errors

from heat_plugins.cli import output
from heat_plugins.client.api import REQUEST_TIMEOUT, Heat
from heat_plugins.core.errors import PluginError


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--os-cloud",
        metavar="NAME",
        help="an entry of clouds.yaml (default: OS_CLOUD, or else the other OS_* variables)",
    )


def heat(args: argparse.Namespace) -> Heat:
    return Heat(connect(args, "orchestration"), output.warn)


def connect(args: argparse.Namespace, service_type: str) -> adapter.Adapter:
    """Requests to one service of the catalog. Nothing is sent until it is used."""
    try:
        region = openstack.config.OpenStackConfig().get_one(cloud=args.os_cloud)
        session = region.get_session()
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
    session.timeout = session.timeout or REQUEST_TIMEOUT
    return adapter.Adapter(
        session,
        service_type=service_type,
        interface=region.get_interface(service_type),
        region_name=region.get_region_name(service_type) or None,
        endpoint_override=region.get_endpoint(service_type),
    )
