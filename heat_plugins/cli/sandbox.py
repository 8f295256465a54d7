"""heat-plugins sandbox up|down|status|restart|exec"""

import argparse
import os
import shlex
import shutil
from collections.abc import Callable

from heat_plugins.cli import arguments, output
from heat_plugins.maas.api import client
from heat_plugins.sandbox import first_pool, services
from heat_plugins.sandbox.errors import SandboxError
from heat_plugins.sandbox.sandbox import USUAL, Sandbox
from heat_plugins.sandbox.services import maas
from heat_plugins.sandbox.services.dashboard import Dashboard
from heat_plugins.sandbox.services.rackspace import Rackspace


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def action(name: str, act: Callable[..., int], summary: str) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=summary, description=summary)
        command.add_argument(
            "--dir",
            type=_directory,
            default=os.environ.get("HEAT_PLUGINS_SANDBOX") or ".sandbox",
            help="the sandbox's directory (default: $HEAT_PLUGINS_SANDBOX, else .sandbox)",
        )
        command.set_defaults(act=act)
        return command

    up = action("up", _up, "start what is down; options are remembered for the next time")
    for option, dest, summary in (
        ("--with", "add", f"also run these: {', '.join(sorted(services.known()))}"),
        ("--without", "remove", f"do not run these; the default is {', '.join(USUAL)}"),
    ):
        up.add_argument(
            option, dest=dest, type=_names, action="extend", default=[], metavar="A,B", help=summary
        )
    up.add_argument(
        "--maas-url",
        type=_url,
        metavar="URL",
        help="use this MAAS, with the key in $MAAS_API_KEY, instead of the simulator",
    )
    up.add_argument(
        "--machines",
        type=arguments.SIMULATED_MACHINES,
        metavar="N",
        help=f"Ready machines in the simulator (default {maas.MACHINES})",
    )
    up.add_argument(
        "--deploy-seconds",
        type=arguments.seconds(0, 10**9),
        metavar="S",
        help=f"how long a simulated deployment takes (default {maas.DEPLOY_SECONDS:g})",
    )
    up.add_argument(
        "--object-versioning",
        action=argparse.BooleanOptionalAction,
        help="whether Swift offers object versioning (default: it does)",
    )
    up.add_argument(
        "--heat-python",
        type=_program,
        metavar="PATH",
        help="run Heat with this interpreter, which has Heat and this package installed",
    )
    status = action("status", _status, "show the services; the exit status is 1 unless all answer")
    for command in (up, status):
        output.add_format_option(command)
    action("down", _down, "end every process, keeping state and ports")
    restart = action("restart", _restart, "restart services, as after an edit to a plugin")
    restart.add_argument("names", nargs="?", type=_names, default=["heat"], metavar="A,B")
    inside = action("exec", _exec, "run a command in the network of the guests and balancers")
    inside.add_argument("words", nargs="+", metavar="COMMAND", help="put -- before it")


def run(args: argparse.Namespace) -> int:
    return args.act(Sandbox(args.dir), args)


def _up(sandbox: Sandbox, args: argparse.Namespace) -> int:
    names = ("maas_url", "machines", "deploy_seconds", "object_versioning", "heat_python")
    settings = {name: value for name in names if (value := getattr(args, name)) is not None}
    usual = [name for name in USUAL if sandbox.rivals(name).isdisjoint(args.add)]
    add = [*args.add, *(usual if sandbox.setting("services") is None else ())]
    remove = list(args.remove)
    if args.maas_url:
        key = os.environ.get("MAAS_API_KEY", "").strip()
        if not client.key_parts(key):
            raise SandboxError("--maas-url needs MAAS_API_KEY, in the form consumer:token:secret")
        settings["maas_api_key"] = key
        remove.append("maas")
    elif "maas" in (*args.add, *args.remove):
        settings |= {"maas_url": None, "maas_api_key": None}
    sandbox.up(add, remove, settings)
    first_pool.provide(sandbox)
    status = _status(sandbox, args)
    if args.format == "table":
        if sandbox.has("haproxy"):
            print(f"The pool {first_pool.NAME} serves at {first_pool.url(sandbox)}")
        if sandbox.has(Rackspace.name):
            print(f"Rackspace has the load balancer {sandbox.get(Rackspace).first_balancer()}")
        if sandbox.has(Dashboard.name):
            print(sandbox.get(Dashboard).login)
        print(f"To use it: . {shlex.quote(str(sandbox.directory / 'openrc'))}")
    return status


def _down(sandbox: Sandbox, args: argparse.Namespace) -> int:
    if sandbox.exists:
        sandbox.down()
    else:
        print(f"There is no sandbox in {sandbox.directory}.")
    return 0


def _restart(sandbox: Sandbox, args: argparse.Namespace) -> int:
    _require(sandbox)
    running = {service.name for service in sandbox.services()}
    for name in args.names:
        if sandbox.service(name).name not in running:
            raise SandboxError(f"this sandbox does not run {name}; add it with: up --with {name}")
    for name in args.names:
        sandbox.restart(name)
    return 0


def _exec(sandbox: Sandbox, args: argparse.Namespace) -> int:
    _require(sandbox)
    if sandbox.network is None:
        raise SandboxError("this sandbox has no network of its own; add one: up --with guests")
    sandbox.network.check()
    command = [*sandbox.network.entry(), *args.words]
    os.execvp(command[0], command)


def _status(sandbox: Sandbox, args: argparse.Namespace) -> int:
    _require(sandbox)
    rows = []
    for service in sandbox.services():
        pid = service.process.pid
        state = "down" if pid is None else "up" if service.ready() else "not answering"
        rows.append({"service": service.name, "status": state, "pid": pid, "url": service.url})
    if args.format == "json":
        output.print_json(rows)
    else:
        output.print_table([key.upper() for key in rows[0]], [list(r.values()) for r in rows])
    return 0 if all(row["status"] == "up" for row in rows) else 1


def _require(sandbox: Sandbox) -> None:
    if not sandbox.exists:
        raise SandboxError(f"there is no sandbox in {sandbox.directory}")


def _directory(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("it is empty")
    return text


def _names(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",") if name.strip()]
    try:
        for name in names:
            services.named(name)
    except SandboxError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return names


def _url(text: str) -> str:
    if not client.is_url(text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is not like http://maas.example.com:5240/MAAS")
    return text.strip()


def _program(text: str) -> str:
    if found := shutil.which(text):
        # Not resolved: a virtual environment's interpreter is a link to one outside it.
        return os.path.abspath(found)
    raise argparse.ArgumentTypeError(f"{text!r} is not a program")
