"""The MAAS that Heat talks to: the simulator, or the real one in the setting ``maas_url``."""

import sys
from pathlib import Path
from typing import Any

import requests
from oauthlib import oauth1

from heat_plugins.sandbox.service import PACKAGE, Sections, Service

#: The resource pool from which the member's project may deploy.
MEMBER_POOL = "members"
MACHINES = 10
DEPLOY_SECONDS = 2.0


class Maas(Service):
    name = "maas"
    probe = "/MAAS/api/2.0/version/"
    grace = 10

    @property
    def simulated(self) -> bool:
        return self.sandbox.setting("maas_url") is None

    @property
    def in_use(self) -> bool:
        return self.sandbox.has(self.name) or not self.simulated

    @property
    def url(self) -> str:
        return self.sandbox.setting("maas_url") or f"{super().url}/MAAS"

    @property
    def api_key(self) -> str:
        if not self.simulated:
            return self.sandbox.setting("maas_api_key")
        parts = ("consumer", "token", "secret")
        return ":".join(self.sandbox.state.secret(f"MAAS {part}")[:18] for part in parts)

    @property
    def deploy_key(self) -> str | None:
        """The key of an ordinary user. The sandbox is given none for a real MAAS."""
        from heat_plugins.sandbox.maas import USER_KEY

        return USER_KEY if self.simulated else None

    def command(self) -> list[str]:
        options = {
            "port": self.port,
            "machines": self.sandbox.setting("machines", MACHINES),
            "deploy-seconds": self.sandbox.setting("deploy_seconds", DEPLOY_SECONDS),
            "api-key": self.api_key,
            "state": self.data / "region",
        }
        words = [f"--{name}={value}" for name, value in options.items()]
        return [sys.executable, "-m", "heat_plugins", "simulate", "maas", *words]

    def started(self) -> None:
        self._add_member_pool()

    def control(self) -> Any:
        """The simulator's ControlClient."""
        from heat_plugins.sandbox.maas import ControlClient

        return ControlClient(self.url)

    def reset(self, machines: int) -> None:
        """Start the simulator's world again, with that many Ready machines."""
        self.control().reset(machines)
        self._add_member_pool()

    def _add_member_pool(self) -> None:
        control = self.control()
        if all(pool["name"] != MEMBER_POOL for pool in control.call("GET", "resourcepools/")):
            control.call("POST", "resourcepools/", {"name": MEMBER_POOL})

    def request(self, method: str, path: str, **parameters: object) -> requests.Response:
        """Call the API as its admin, without the client that the plugins use."""
        url = f"{self.url.rstrip('/')}/api/2.0/{path}"
        consumer, token, secret = self.api_key.split(":")
        signer = oauth1.Client(consumer, "", token, secret, signature_method="PLAINTEXT")
        in_query = method in ("GET", "DELETE")
        with requests.Session() as session:
            session.trust_env = not self.simulated
            return session.request(
                method,
                url,
                headers=signer.sign(url)[1],
                params=parameters if in_query else None,  # type: ignore[arg-type]
                data=None if in_query else parameters,
                timeout=120,
            )

    def options(self, key_file: Path) -> Sections:
        member = self.sandbox.identity.member
        return {
            "maas": {
                "url": self.url,
                "api_key_file": key_file,
                "poll_interval": 1,
                "project_pools": f"{member.project_id}:{MEMBER_POOL}",
            }
        }

    def sources(self) -> list[Path]:
        return list((PACKAGE / "sandbox" / "maas").rglob("*.py"))
