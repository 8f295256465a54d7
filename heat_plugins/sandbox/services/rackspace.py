"""Rackspace Cloud Load Balancers: Mimic, behind a layer for what it lacks."""

from collections.abc import Mapping
from pathlib import Path

from heat_plugins.sandbox.rackspace import mimic
from heat_plugins.sandbox.rackspace.account import Account
from heat_plugins.sandbox.service import PACKAGE, Sections, Service

USERNAME = "sandbox"
FIRST_BALANCER = "first"


class Mimic(Service):
    name = "mimic"

    def fetch(self) -> None:
        mimic.install()

    def command(self) -> list[str]:
        return mimic.command(self.port)


class Rackspace(Service):
    name = "rackspace"
    modules = ("cheroot",)
    after = ("mimic",)

    @property
    def api_key(self) -> str:
        return self.sandbox.state.secret("Rackspace API key")

    def account(self) -> Account:
        return Account(self.sandbox.get(Mimic).port, USERNAME, self.api_key)

    def first_balancer(self) -> int:
        """The number of one for a newcomer's template. Mimic forgets it when it stops."""
        account = self.account()
        listed = account.request("GET", "")["loadBalancers"]
        found = [each["id"] for each in listed if each["name"] == FIRST_BALANCER]
        return found[0] if found else account.create(name=FIRST_BALANCER)

    def files(self) -> Mapping[str, str]:
        return {"api.key": self.api_key}

    def command(self) -> list[str]:
        behind = self.sandbox.get(Mimic).port
        return self.launcher("rackspace", self.port, behind, self.etc / "api.key", self.request_log)

    def heat_options(self) -> Sections:
        return {
            "rackspace": {
                "auth_url": f"{self.url}/identity/v2.0",
                "username": USERNAME,
                "api_key_file": self.etc / "api.key",
                "poll_interval": 1,
            }
        }

    def sources(self) -> list[Path]:
        return list((PACKAGE / "sandbox" / "rackspace").glob("*.py"))
