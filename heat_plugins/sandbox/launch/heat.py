"""Heat: ``all|api|engine ETC_DIRECTORY``.

``all`` is the APIs and an engine in one process, as ``fake://`` messages reach no further.
"""

import importlib.metadata
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from heat_plugins.sandbox.launch import runtime

# Heat 22 and 24 run on eventlet, and 27 on real threads. Its own engine command knows which.
_ENGINE = importlib.metadata.distribution("openstack-heat").locate_file("heat/cmd/engine.py")
_THREADED = "BackendType.THREADING" in _ENGINE.read_text()


def main() -> None:
    if not _THREADED:
        import eventlet

        eventlet.monkey_patch(os=False)
    role, etc = runtime.begin()
    sys.argv += ["--config-file", f"{etc}/heat.conf", "--config-dir", f"{etc}/heat.conf.d"]
    if _THREADED:
        from oslo_service import backend

        backend.init_backend(backend.BackendType.THREADING)
    {"all": _all, "api": _api, "engine": _engine}[role]()


def _all() -> None:
    from heat_plugins.sandbox.launch import sqlite

    # Without foreign keys a deleted resource's data stays, and the next resource inherits it.
    sqlite.configure(foreign_keys=True)
    # Heat 22 leaves reading transactions open. Green threads do not switch between reads anyway.
    sqlite.take_turns(readers_too=_THREADED)
    applications = _applications()
    _create_tables()
    from heat.engine import service
    from heat.rpc import api as rpc_api
    from oslo_config import cfg

    service.EngineService(cfg.CONF.host, rpc_api.ENGINE_TOPIC).start()
    _serve(applications)


def _api() -> None:
    _serve(_applications())


def _engine() -> None:
    """Run the heat-engine command, with each worker announcing itself once it takes requests."""
    from heat.cmd import engine
    from heat.engine import service

    shutil.rmtree("workers", ignore_errors=True)
    os.mkdir("workers")
    start, launch = service.EngineService.start, engine.service.launch

    def start_and_announce(self: Any) -> None:
        start(self)
        Path("workers", str(os.getpid())).touch()

    def migrate_and_launch(*args: Any, **kwargs: Any) -> Any:
        _create_database()
        _migrate()
        runtime.loaded()
        return launch(*args, **kwargs)

    service.EngineService.start = start_and_announce
    engine.service.launch = migrate_and_launch
    engine.main()


def _applications() -> dict[int, Any]:
    try:
        from heat.api.openstack import wsgi
    except ImportError:  # Heat 22
        from heat.httpd import heat_api as wsgi
    from heat.common import config
    from oslo_config import cfg

    native = wsgi.init_application()
    # The CloudFormation API takes the signed URLs of scaling policies and wait conditions.
    cfn = config.load_paste_app("heat-api-cfn")
    ports = {}
    for group, application in (("heat_api", native), ("heat_api_cfn", cfn)):
        # Heat 27 no longer has these options, as it leaves listening to a WSGI server.
        if group not in cfg.CONF or "bind_port" not in cfg.CONF[group]:
            cfg.CONF.register_opt(cfg.PortOpt("bind_port"), group)
        ports[cfg.CONF[group].bind_port] = application
    return ports


def _create_tables() -> None:
    """Heat's migrations use two connections at once, which one writer at a time rules out."""
    from heat.db import api, models

    for table in models.BASE.metadata.tables.values():
        # Heat deletes rows by ids that it read earlier, trusting that an id is never reused.
        table.dialect_options["sqlite"]["autoincrement"] = True
    models.BASE.metadata.create_all(api.get_engine())


def _create_database() -> None:
    import sqlalchemy
    from oslo_config import cfg

    url = sqlalchemy.engine.make_url(cfg.CONF.database.connection)
    engine = sqlalchemy.create_engine(url.set(database="mysql"))
    with engine.begin() as connection:
        connection.exec_driver_sql(
            f"CREATE DATABASE IF NOT EXISTS {url.database} CHARACTER SET utf8"
        )
    engine.dispose()


def _migrate() -> None:
    from heat.db import api, migration

    migration.db_sync()
    api.get_engine().dispose()  # Workers must not inherit a connection.


def _serve(applications: dict[int, Any]) -> None:
    if _THREADED:
        from heat_plugins.sandbox.launch import serving

        serving.serve(applications)
    else:
        from heat_plugins.sandbox.launch import green_serving

        green_serving.serve(applications)


if __name__ == "__main__":
    main()
