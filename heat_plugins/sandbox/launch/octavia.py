"""Octavia's API: ``ETC_DIRECTORY PORT REQUEST_LOG DELAY [HAPROXY_AGENT_URL]``."""

import threading
from collections.abc import Iterable
from pathlib import Path

from heat_plugins.sandbox import request_log
from heat_plugins.sandbox.launch import runtime, serving, sqlite
from heat_plugins.sandbox.wsgi import StartResponse, WSGIEnvironment


def main() -> None:
    etc, port, requests, delay, *agent = runtime.begin()
    sqlite.configure()
    from octavia.api import app
    from octavia.db import api as database
    from octavia.db import base_models
    from oslo_db.sqlalchemy import enginefacade

    from heat_plugins.sandbox.launch.octavia_provider import Provider

    # Octavia's migrations fail on SQLite, so the tables come from its models. They lack the rows
    # of the lookup tables, which is why foreign keys stay off.
    database._FACADE = True
    enginefacade.configure(sqlite_fk=False, expire_on_commit=True)
    octavia = app.setup_app(argv=["octavia-api", "--config-file", f"{etc}/octavia.conf"])
    base_models.BASE.metadata.create_all(database.get_engine())

    lock = threading.Lock()
    if agent:
        from heat_plugins.sandbox.launch.octavia_haproxy import HAProxyProvider

        provider: Provider = HAProxyProvider(float(delay), lock, agent[0])
    else:
        provider = Provider(float(delay), lock)
    provider.take_work()
    api = request_log.recording(octavia, Path(requests))

    def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        method = environ["REQUEST_METHOD"]
        handler = provider.control if environ["PATH_INFO"] == "/sandbox" else api
        reply = handler(environ, start_response)
        if method != "GET":
            provider.take_work()
        return reply

    serving.serve({int(port): serving.one_at_a_time(application, lock)}, threads=16)


if __name__ == "__main__":
    main()
