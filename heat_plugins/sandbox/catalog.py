"""Keeps Keystone's catalog equal to the services that the sandbox runs."""

from collections.abc import Mapping

from heat_plugins.sandbox.identity import REGION, Account


def publish(admin: Account, endpoints: Mapping[str, str]) -> None:
    """List exactly ``endpoints`` (service type to URL) beside Keystone itself."""
    session, keystone = admin.session(), admin.auth_url
    for service in session.get(f"{keystone}/services").json()["services"]:
        if service["type"] != "identity":
            session.delete(f"{keystone}/services/{service['id']}")
    for kind, url in endpoints.items():
        reply = session.post(f"{keystone}/services", json={"service": {"type": kind, "name": kind}})
        endpoint = {"service_id": reply.json()["service"]["id"], "region_id": REGION, "url": url}
        for interface in ("public", "internal"):
            body = {"endpoint": {**endpoint, "interface": interface}}
            session.post(f"{keystone}/endpoints", json=body)
    session.close()
