"""Neutron's API. It keeps addresses, routes and floating IPs on record, and moves no packet."""

from collections.abc import Mapping
from typing import Any

from heat_plugins.sandbox.ports import HOST
from heat_plugins.sandbox.service import ini
from heat_plugins.sandbox.services.compute_base import ComputePart

PRIVATE = ("private", "10.0.0.0/24")
#: The private network is routed to each. The first one's router is its gateway.
EXTERNAL = (("public", "203.0.113.0/24"), ("public-2", "198.51.100.0/24"))


class Neutron(ComputePart):
    name = "neutron"
    service_type = "network"
    modules = ("neutron", "cheroot")

    def files(self) -> Mapping[str, str]:
        options: dict[str, dict[str, Any]] = {
            "DEFAULT": {
                "host": "sandbox",
                "my_ip": HOST,
                "state_path": self.data,
                "api_paste_config": self.shipped("api-paste.ini"),
                "core_plugin": "ml2",
                "service_plugins": "router",
                "router_auto_schedule": False,
                "dhcp_agent_notification": False,
                "notify_nova_on_port_status_changes": False,
                "notify_nova_on_port_data_changes": False,
            },
            "database": self.database("neutron"),
            "ml2": {
                "type_drivers": "local",
                "project_network_types": "local",
                "mechanism_drivers": "openvswitch",
                "extension_drivers": "port_security",
            },
        }
        return {"neutron.conf": ini(self.common_options(), options)}

    def populate(self) -> None:
        identity = self.sandbox.identity
        with self.as_admin() as neutron:

            def ensure(kind: str, name: str, owner: str, **fields: Any) -> str:
                wanted = {"name": name, "project_id": owner}
                if found := neutron.get(f"/v2.0/{kind}s", params=wanted).json()[f"{kind}s"]:
                    return found[0]["id"]
                reply = neutron.post(f"/v2.0/{kind}s", json={kind: wanted | fields})
                return reply.json()[kind]["id"]

            def network(name: str, cidr: str, owner: str, **fields: Any) -> tuple[str, str]:
                made = ensure("network", name, owner, **fields)
                subnet = {"network_id": made, "cidr": cidr, "ip_version": 4, "enable_dhcp": False}
                return made, ensure("subnet", name, owner, **subnet)

            # One shared network, since an admin could not tell two of one name apart.
            member = identity.member.project_id
            private, subnet = network(*PRIVATE, member, shared=True)
            for name, cidr in EXTERNAL:
                flag = {"router:external": True}
                external, _ = network(name, cidr, identity.service.project_id, **flag)
                gateway = {"network_id": external}
                router = ensure("router", f"to-{name}", member, external_gateway_info=gateway)
                query = {"device_id": router, "network_id": private}
                if neutron.get("/v2.0/ports", params=query).json()["ports"]:
                    continue
                interface = {"subnet_id": subnet}
                if (name, cidr) != EXTERNAL[0]:
                    interface = {
                        "port_id": ensure("port", f"to-{name}", member, network_id=private)
                    }
                neutron.put(f"/v2.0/routers/{router}/add_router_interface", json=interface)
