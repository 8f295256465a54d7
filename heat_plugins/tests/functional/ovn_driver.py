"""The OVN provider's real driver, in a process of its own: ``CONNECTION NETWORK_ID``.

Each line of input is a JSON list of a driver's method and its members, as Octavia's API shows them.
A line is printed when the driver has finished. Neutron and Octavia's callbacks are mocks.
"""

import json
import os
import sys
import types
import uuid

import mock
from octavia_lib.api.drivers import data_models as models

from heat_plugins.tests.functional.stack import wait_for

BALANCER, LISTENER, POOL, SUBNET, PORT = (str(uuid.uuid4()) for _ in range(5))
CIDR = "192.0.2.0/24"
FIELDS = ("address", "protocol_port", "admin_state_up", "weight", "backup")
MONITOR = ("monitor_address", "monitor_port")


def member(record):
    fields = {name: record[name] for name in (*FIELDS, *MONITOR) if name in record}
    return models.Member(member_id=record["id"], pool_id=POOL, subnet_id=SUBNET, **fields)


def start(connection, network):
    from oslo_config import cfg
    from ovn_octavia_provider import driver, helper
    from ovn_octavia_provider.common import clients, config

    config.register_opts()
    cfg.CONF.set_override("ovn_nb_connection", connection, "ovn")
    subnet = types.SimpleNamespace(id=SUBNET, network_id=network, gateway_ip=None, cidr=CIDR)
    port = types.SimpleNamespace(id=PORT, name="vip", network_id=network)
    neutron = mock.MagicMock(**{"get_subnet.return_value": subnet})
    for owner, name, result in (
        (clients, "get_neutron_client", neutron),
        (clients, "get_octavia_client", mock.MagicMock()),
        (helper.o_driver_lib, "DriverLibrary", mock.MagicMock()),
        (helper.OvnProviderHelper, "_get_port_from_info", (port, subnet)),
        (helper.OvnProviderHelper, "_get_subnet_from_pool", (SUBNET, CIDR)),
    ):
        mock.patch.object(owner, name, return_value=result).start()
    return driver.OvnProviderDriver()


def main():
    connection, network = sys.argv[1:]
    driver = start(connection, network)

    def call(method, *arguments):
        getattr(driver, method)(*arguments)
        wait_for(lambda: not driver._ovn_helper.requests.unfinished_tasks, f"the end of {method}")

    common = {"loadbalancer_id": BALANCER, "admin_state_up": True}
    vip = {"vip_address": "192.0.2.100", "vip_network_id": network, "vip_port_id": PORT}
    call("loadbalancer_create", models.LoadBalancer(**common, **vip))
    common |= {"listener_id": LISTENER, "protocol": "TCP"}
    call("listener_create", models.Listener(**common, protocol_port=80, default_pool_id=None))
    call("pool_create", models.Pool(**common, pool_id=POOL, lb_algorithm="SOURCE_IP_PORT"))
    for line in sys.stdin:
        method, *records = json.loads(line)
        members = list(map(member, records))
        call(method, *([POOL, members] if method == "member_batch_update" else members))
        print("done", flush=True)
    os._exit(0)  # The driver's threads take seconds to end.


if __name__ == "__main__":
    main()
