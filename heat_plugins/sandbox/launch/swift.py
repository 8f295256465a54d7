"""Swift's proxy and its three back ends as a process each: ``ETC_DIRECTORY REQUEST_LOG``."""

import configparser
import logging
import os
import time
from pathlib import Path

from heat_plugins.sandbox import request_log
from heat_plugins.sandbox.launch import runtime
from heat_plugins.sandbox.ports import HOST


def main() -> None:
    etc, requests = runtime.begin()
    os.environ["TZ"] = "UTC+0"
    time.tzset()
    import eventlet.hubs
    from swift.common import utils
    from swift.common.utils import logs

    utils.set_swift_dir(etc)
    eventlet.hubs.use_hub(utils.get_hub())
    utils.monkey_patch()
    # Swift has no option that keeps it from writing to the machine's syslog.
    logs.ThreadSafeSysLogHandler = lambda **_: logging.StreamHandler()

    from swift.common import http_protocol, wsgi

    from heat_plugins.sandbox.launch import green_serving

    Path("disk").mkdir(exist_ok=True)
    _require_extended_attributes("disk")
    applications = {}
    for kind in ("account", "container", "object", "proxy"):
        configuration = configparser.ConfigParser()
        configuration.read(f"{etc}/{kind}.conf")
        port = configuration.getint("DEFAULT", "bind_port")
        if kind != "proxy":
            _write_ring(kind, port)
        applications[port] = wsgi.loadapp(f"{etc}/{kind}.conf", {"log_name": kind})
    applications[port] = request_log.recording(applications[port], Path(requests))
    green_serving.serve(
        applications,
        apart=True,
        protocol=http_protocol.SwiftHttpProtocol,
        capitalize_response_headers=False,
    )


def _require_extended_attributes(directory: str) -> None:
    try:
        os.setxattr(directory, "user.sandbox", b"")
    except OSError as error:
        raise SystemExit(
            f"Swift needs a file system with extended attributes ({error.strerror});"
            " put the sandbox on another one, with --dir or TMPDIR"
        ) from error


def _write_ring(kind: str, port: int) -> None:
    from swift.common.ring import RingBuilder

    builder = RingBuilder(part_power=2, replicas=1, min_part_hours=0)
    builder.add_dev(
        {"region": 1, "zone": 1, "ip": HOST, "port": port, "device": "disk", "weight": 1}
    )
    builder.rebalance()
    builder.get_ring().save(f"{kind}.ring.gz")


if __name__ == "__main__":
    main()
