"""All of Nova: ``ETC_DIRECTORY PORT REQUEST_LOG PORTS_TO_WAIT_FOR...``.

One process, as ``fake://`` messages reach no further.
"""

import os
import time
from pathlib import Path
from typing import Any

from heat_plugins.sandbox.launch import runtime


def main() -> None:
    etc, port, requests, *needed = runtime.begin()
    os.environ["OS_NOVA_DISABLE_EVENTLET_PATCHING"] = "true"
    from nova import monkey_patch

    monkey_patch.patch()
    from heat_plugins.sandbox import request_log
    from heat_plugins.sandbox.launch import compute_runtime, serving
    from heat_plugins.sandbox.service import Service

    compute_runtime.prepare()
    from nova.api.openstack import wsgi_app
    from nova.conf import CONF
    from paste import deploy

    wsgi_app.init_global_data([f"{etc}/nova.conf"], "osapi_compute", "nova")
    _create_databases(CONF)
    application = deploy.loadapp(f"config:{CONF.wsgi.api_paste_config}", name="osapi_compute")
    while not all(Service.answers(int(each)) for each in needed):
        time.sleep(0.2)
    _start_services()
    serving.serve({int(port): request_log.recording(application, Path(requests))}, threads=16)


def _create_databases(conf: Any) -> None:
    """Tables from the models take a moment, where the migrations take a minute."""
    import uuid

    import sqlalchemy
    from nova import context, objects
    from nova.db.api import models as api_models
    from nova.db.main import models

    cell1 = conf.database.connection
    cell0 = cell1.removesuffix("cell1.db") + "cell0.db"
    for url, kind in ((conf.api_database.connection, api_models), (cell0, models), (cell1, models)):
        kind.BASE.metadata.create_all(sqlalchemy.create_engine(url))

    admin = context.get_admin_context()
    mapped = {cell.name for cell in objects.CellMappingList.get_all(admin)}
    for name, identifier, url, transport in (
        ("cell0", objects.CellMapping.CELL0_UUID, cell0, "none:///"),
        ("cell1", str(uuid.uuid4()), cell1, "fake://"),
    ):
        if name not in mapped:
            fields = {"database_connection": url, "transport_url": transport}
            objects.CellMapping(admin, name=name, uuid=identifier, **fields).create()


def _start_services() -> None:
    from nova import context, service
    from nova.compute import rpcapi
    from nova.objects import host_mapping

    service.Service.create(binary="nova-conductor").start()
    service.Service.create(binary="nova-scheduler").start()
    service.Service.create(binary="nova-compute", topic_alt=rpcapi.RPC_TOPIC_ALT).start()
    host_mapping.discover_hosts(context.get_admin_context())


if __name__ == "__main__":
    main()
