"""Nova's API, conductor, scheduler and one fake hypervisor, in one process."""

from collections.abc import Mapping
from typing import Any

from heat_plugins.sandbox.ports import HOST
from heat_plugins.sandbox.service import Sections, ini
from heat_plugins.sandbox.services.compute_base import ComputePart
from heat_plugins.sandbox.services.glance import Glance
from heat_plugins.sandbox.services.heat import Heat
from heat_plugins.sandbox.services.neutron import Neutron
from heat_plugins.sandbox.services.placement import Placement

#: Name, MiB of RAM, processors, GiB of disk.
FLAVORS = (
    ("m1.tiny", 512, 1, 1),
    ("m1.small", 2048, 1, 20),
    ("m1.medium", 4096, 2, 40),
    ("m1.large", 8192, 4, 80),
    ("c1.large", 8192, 8, 40),
)


class Nova(ComputePart):
    name = "nova"
    service_type = "compute"
    modules = ("nova", "glance", "neutron", "placement", "cheroot")
    requires = ("keystone", Placement.name, Glance.name, Neutron.name)

    def endpoints(self) -> dict[str, str]:
        return {self.service_type: f"{self.url}/v2.1"}

    def command(self) -> list[str]:
        # It waits for these itself, so that its long import runs beside theirs.
        needed = [self.sandbox.service(name).port for name in self.requires]
        return [*super().command(), *map(str, needed)]

    def files(self) -> Mapping[str, str]:
        account = self.sandbox.identity.service.options()
        options: dict[str, dict[str, Any]] = {
            "DEFAULT": {
                "host": "sandbox",
                "my_ip": HOST,
                "state_path": self.data,
                "compute_driver": "fake.FakeDriver",
                "allow_resize_to_same_host": True,
                "vif_plugging_is_fatal": False,
                "vif_plugging_timeout": 0,
                # The fake hypervisor forgets its guests when it restarts.
                "sync_power_state_interval": -1,
                # On a busy machine a late heartbeat would take the only host out of service.
                "service_down_time": 86400,
                "report_interval": 600,
            },
            "api_database": self.database("api"),
            "database": self.database("cell1"),
            "wsgi": {"api_paste_config": self.shipped("api-paste.ini")},
            "vnc": {"enabled": False},
            "quota": dict.fromkeys(("instances", "cores", "ram"), -1),
            "filter_scheduler": {"build_failure_weight_multiplier": 0},
            # Neutron lets a member's token delete a server's port only together with Nova's.
            "service_user": {**account, "send_service_user_token": True},
            # Nova starts before these are in the catalog.
            "placement": {**account, "endpoint_override": self.sandbox.get(Placement).url},
            "neutron": {**account, "endpoint_override": self.sandbox.get(Neutron).url},
            "glance": {"endpoint_override": self.sandbox.get(Glance).url},
        }
        return {"nova.conf": ini(self.common_options(), options)}

    def heat_options(self) -> Sections:
        # Heat 22 asks for Nova's newest microversion, even one that its client does not know.
        old = int(self.sandbox.get(Heat).version.partition(".")[0]) < 27
        return {"DEFAULT": {"max_nova_api_microversion": "2.96"}} if old else {}

    def populate(self) -> None:
        with self.as_admin() as nova:
            present = {flavor["name"] for flavor in nova.get("/flavors").json()["flavors"]}
            for name, ram, vcpus, disk in FLAVORS:
                if name not in present:
                    flavor = {"name": name, "ram": ram, "vcpus": vcpus, "disk": disk}
                    nova.post("/flavors", json={"flavor": flavor})
