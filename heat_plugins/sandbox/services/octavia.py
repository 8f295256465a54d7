"""Octavia's API, with a provider that reports back after a delay, and can drive HAProxy."""

import uuid
from collections.abc import Mapping
from typing import Any

import requests

from heat_plugins.sandbox.service import Sections, Service, ini, sqlite
from heat_plugins.sandbox.services.haproxy import HAProxy

DELAY = 2.0
#: An address that Octavia refuses for a member.
RESERVED_ADDRESS = "192.0.2.249"


class Octavia(Service):
    name = "octavia"
    modules = ("octavia", "cheroot")
    requires = ("keystone",)
    probe = "/sandbox"

    #: Octavia asks no Neutron here, so any UUID passes as a subnet.
    subnet = str(uuid.UUID(int=1, version=4))

    @property
    def after(self) -> tuple[str, ...]:  # type: ignore[override]
        return (HAProxy.name,) if self.sandbox.has(HAProxy.name) else ()

    def endpoints(self) -> Mapping[str, str]:
        return {"load-balancer": self.url}

    def files(self) -> Mapping[str, str]:
        configuration: Sections = {
            "DEFAULT": {"use_stderr": True, "transport_url": "fake://", "host": "sandbox"},
            "database": sqlite(self.data / "octavia.db") | {"pool_timeout": ""},
            "api_settings": {
                "enabled_provider_drivers": "noop_driver:Balances nothing",
                "default_provider_driver": "noop_driver",
            },
            "controller_worker": {
                f"{kind}_driver": f"{kind}_noop_driver"
                for kind in ("network", "compute", "amphora", "image")
            },
            # For the default of 50,000, HAProxy wants more descriptors than a process may have.
            "haproxy_amphora": {"default_connection_limit": 400},
            "networking": {"reserved_ips": RESERVED_ADDRESS},
            "certificates": {"cert_manager": "noop_cert_manager"},
            "oslo_messaging": {"topic": "octavia"},
            "oslo_messaging_notifications": {"driver": "noop"},
            "keystone_authtoken": self.sandbox.identity.authtoken(),
        }
        return {"octavia.conf": ini(configuration)}

    def command(self) -> list[str]:
        agent = [self.sandbox.get(HAProxy).url] if self.sandbox.has(HAProxy.name) else []
        return self.launcher("octavia", self.etc, self.port, self.request_log, DELAY, *agent)

    def set_delay(self, seconds: float) -> None:
        """Set how long a balancer stays busy after each later write, until the next restart."""
        self._control(delay=seconds)

    def set_status(self, load_balancer: str, status: str) -> None:
        """Hold a balancer in ERROR or PENDING_UPDATE; ACTIVE lets it go on."""
        self._control(load_balancer=load_balancer, status=status)

    def fail_members(self, *addresses: str) -> None:
        """Report ERROR for each later write to a member with one of these addresses."""
        self._control(failing=addresses)

    def reset(self) -> None:
        """Undo ``set_delay`` and ``fail_members``."""
        self._control(delay=DELAY, failing=[])

    def _control(self, **order: Any) -> None:
        with requests.Session() as session:
            session.trust_env = False
            session.post(f"{self.url}/sandbox", json=order, timeout=120).raise_for_status()
