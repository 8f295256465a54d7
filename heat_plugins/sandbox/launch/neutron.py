"""Neutron's API: ``ETC_DIRECTORY PORT REQUEST_LOG``."""

import os
from typing import Any

from heat_plugins.sandbox.launch import runtime


def main() -> None:
    etc, port, requests = runtime.begin()
    from heat_plugins.sandbox.launch import compute_runtime

    compute_runtime.prepare()
    from oslo_service import backend

    backend.init_backend(backend.BackendType.THREADING)
    import sqlalchemy
    from neutron import server
    from neutron.db.migration.models import head
    from neutron.plugins.ml2.drivers.openvswitch.mech_driver import mech_openvswitch
    from neutron.server import api

    head.get_metadata().create_all(sqlalchemy.create_engine("sqlite:///neutron.db"))
    mech_openvswitch.OpenvswitchMechanismDriver.bind_port = _bind
    os.environ.update(OS_NEUTRON_CONFIG_DIR=etc, OS_NEUTRON_CONFIG_FILES="neutron.conf")
    compute_runtime.serve_in_turn(server.boot_server(api.api_server), port, requests)


def _bind(driver: Any, port: Any) -> None:
    """Nova boots nothing on an unbound port, and there is no agent to bind one."""
    port.set_binding(port.segments_to_bind[0]["id"], "ovs", {}, status="ACTIVE")


if __name__ == "__main__":
    main()
