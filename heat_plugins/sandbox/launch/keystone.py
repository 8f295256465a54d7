"""Keystone: ``ETC_DIRECTORY PORT``. The first start also makes its database and its users."""

import json
import threading
import uuid
from pathlib import Path
from typing import Any

from heat_plugins.sandbox.launch import runtime, serving, sqlite


def main() -> None:
    etc, port = runtime.begin()
    sqlite.configure()
    from keystone.server.flask import core

    seeded = Path("seeded")
    if not seeded.exists():
        for leftover in Path().glob("keystone.db*"):
            leftover.unlink()
    application = core.initialize_application(
        "public",
        post_log_configured_function=lambda: None if seeded.exists() else _migrate(),
        config_files=[f"{etc}/keystone.conf"],
    )
    if not seeded.exists():
        _seed(json.loads(Path(etc, "seed.json").read_text()))
        seeded.touch()
    serving.serve({int(port): serving.one_at_a_time(application, threading.Lock())}, threads=16)


def _migrate() -> None:
    from keystone.common.sql import upgrades

    upgrades.offline_sync_database_to_version()


def _seed(seed: dict[str, Any]) -> None:
    """Do what keystone-manage bootstrap does, but with ids that heat.conf already holds."""
    from keystone.common.provider_api import ProviderAPIs as keystone

    def new(**fields: Any) -> tuple[str, dict[str, Any]]:
        identifier = fields.setdefault("id", uuid.uuid4().hex)
        return identifier, fields

    def add_user(name: str, password: str, domain: str) -> str:
        user = {"name": name, "password": password, "domain_id": domain, "enabled": True}
        return keystone.identity_api.create_user(user)["id"]

    role = {
        name: keystone.role_api.create_role(*new(name=name))["id"]
        for name in ("admin", "manager", "member", "reader", "service", "heat_stack_user")
    }
    for prior, implied in (("admin", "manager"), ("manager", "member"), ("member", "reader")):
        keystone.role_api.create_implied_role(role[prior], role[implied])

    keystone.resource_api.create_domain(*new(id="default", name="Default", enabled=True))
    for account in seed["accounts"]:
        project = account["project_id"]
        keystone.resource_api.create_project(
            *new(id=project, name=account["project_name"], domain_id="default", enabled=True)
        )
        user = add_user(account["username"], account["password"], "default")
        for name in account["roles"]:
            keystone.assignment_api.add_role_to_user_and_project(user, project, role[name])
        if "admin" in account["roles"]:
            keystone.assignment_api.create_system_grant_for_user(user, role["admin"])

    domain_name, username, password = seed["stack_domain"]
    domain = keystone.resource_api.create_domain(*new(name=domain_name, enabled=True))["id"]
    user = add_user(username, password, domain)
    keystone.assignment_api.create_grant(role["admin"], user_id=user, domain_id=domain)

    keystone.catalog_api.create_region({"id": seed["region"]})
    service = keystone.catalog_api.create_service(
        *new(type="identity", name="keystone", enabled=True)
    )
    endpoint = {"service_id": service["id"], "region_id": seed["region"], "url": seed["url"]}
    for interface in ("public", "internal", "admin"):
        keystone.catalog_api.create_endpoint(*new(interface=interface, enabled=True, **endpoint))


if __name__ == "__main__":
    main()
