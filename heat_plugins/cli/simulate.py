"""heat-plugins simulate: run the MAAS simulator in the foreground."""

import argparse
import pickle
import signal
import threading
from contextlib import suppress
from pathlib import Path

from heat_plugins.cli import arguments
from heat_plugins.core.errors import PluginError
from heat_plugins.sandbox.maas import API_KEY, Server, Simulator
from heat_plugins.sandbox.maas.latency import PROFILES
from heat_plugins.sandbox.maas.model.world import DURATIONS, NEWEST, VERSIONS
from heat_plugins.sandbox.maas.store import Store


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("service", choices=["maas"])
    add("--port", type=int, default=5240, help="on 127.0.0.1; 0 for any (default: %(default)s)")
    add(
        "--machines",
        type=arguments.SIMULATED_MACHINES,
        default=10,
        help="Ready machines (default: %(default)s)",
    )
    for name, seconds in DURATIONS.items():
        option = "--" + name.replace("_", "-")
        add(option, type=float, default=seconds, metavar="S", help="(default: %(default)s)")
    add("--api-key", default=API_KEY, help="the administrator's key (default: %(default)s)")
    add("--latency", choices=PROFILES, default="none", help="real: as slow as a real MAAS")
    add(
        "--region-processes",
        type=int,
        default=1,
        metavar="N",
        help="how many share the work under --latency real (default: %(default)s)",
    )
    add("--maas-version", choices=list(VERSIONS), default=NEWEST, help="(default: %(default)s)")
    add("--state", type=Path, metavar="FILE", help="keep the region here from one run to the next")
    add("--tls-cert", metavar="FILE", help="serve HTTPS with this PEM certificate")
    add("--tls-key", metavar="FILE", help="the certificate's key, if it is in another file")


def run(args: argparse.Namespace) -> int:
    durations = {name: getattr(args, name) for name in DURATIONS}
    try:
        simulator = Simulator(
            args.machines,
            api_key=args.api_key,
            latency=args.latency,
            region_processes=args.region_processes,
            version=args.maas_version,
            **durations,
        )
        server = Server(simulator, args.port, args.tls_cert, args.tls_key)
    except ValueError as error:
        raise PluginError(str(error)) from None
    except (OSError, OverflowError) as error:
        with_tls = f" with the certificate {args.tls_cert}" if args.tls_cert else ""
        raise PluginError(f"cannot serve on port {args.port}{with_tls}: {error}") from None
    store = _keep_in_file(server, args) if args.state else None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        print(f"Simulated MAAS with {args.machines} machines at {server.url}", flush=True)
        server.serve_forever()
    server.stop()
    if store:
        store.save()
    return 0


def _keep_in_file(server: Server, args: argparse.Namespace) -> Store:
    store = Store(server.simulator, args.state, seed=(args.machines, args.maas_version))
    try:
        store.load()
        store.save()
    except (EOFError, OSError, pickle.UnpicklingError, ValueError) as error:
        raise PluginError(f"cannot keep the region in {args.state}: {error}") from None
    threading.Thread(target=store.save_after, args=(server.written,), daemon=True).start()
    return store
