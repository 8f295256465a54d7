"""What each action costs at 20, 200 and 2,000 members, in the production shape."""

import argparse
import contextlib
import itertools
import sys
from collections.abc import Iterator, Sequence

from benchmarks.deployment import Figures, set_deploy_key
from benchmarks.width import stories
from benchmarks.width.clients import Api, Command
from benchmarks.width.meter import Meter
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.sandbox.services.octavia import Octavia
from heat_plugins.tests.functional.user import User

SIZES = (20, 200, 2000)
#: A serving group has signals, a balancer, bonds and a config. A rack is a MachineGroup.
SHAPES = ("named", "counted", "named-serving", "counted-serving", "rack")
CLIENTS = ("api", "command")
#: Members of a first story, which is not measured, so that the engine's imports are done.
WARMING = 5
COLUMNS = {
    "shape": "Shape",
    "client": "Client",
    "size": "Members",
    "action": "Action",
    "seconds": "Seconds",
    "cpu_seconds": "Engine CPU, s",
    "command_seconds": "Command CPU, s",
    "growth_mb": "Engine growth, MB",
    "sql_mb": "SQL read, MB",
    "requests": "Requests",
    "records": "Records read",
}
#: The figures whose growth is limited, each with the value below which it is only noise.
NOISE = {
    "cpu_seconds": 0.1,
    "command_seconds": 0.1,
    "growth_mb": 10,
    "sql_mb": 0.01,
    "requests": 1,
    "records": 1,
}
MOST_GROWTH = 1.2
OF_ONE = ("dry run of one", "change one", "reboot one")
MOST_RECORDS_FOR_ONE, MOST_CPU_FOR_ONE = 20, 2.0
MOST_RECORDS_EACH = {"create": 2.2, "roll": 4}


def run(
    shapes: Sequence[str], clients: Sequence[str], sizes: Sequence[int], until: str | None
) -> Iterator[Figures]:
    hooks = ["swift", "octavia"] * any(shape.endswith("serving") for shape in shapes)
    with Sandbox.temporary() as sandbox:
        sandbox.up(["maas", "production", *hooks])
        if hooks:
            sandbox.get(Octavia).set_delay(0)  # As MAAS's installs take no time either.
        set_deploy_key(sandbox, True)
        sandbox.restart("heat")
        maas, meter = sandbox.get(Maas).control(), Meter(sandbox)
        with contextlib.closing(User(sandbox, sandbox.identity.admin)) as user:

            def story(shape: str, way: str, size: int) -> stories.Story:
                client = Api(user, meter) if way == "api" else Command(sandbox)
                if shape == "rack":
                    return stories.of_a_rack(client, maas, size)
                named, serving = shape.startswith("named"), shape.endswith("serving")
                return stories.of_a_group(client, user, maas, size, named=named, serving=serving)

            for _, step in story("named", "api", WARMING):
                step()
            for size, shape, way in itertools.product(sizes, shapes, clients):
                case = {"shape": shape, "client": way, "size": size}
                with contextlib.closing(story(shape, way, size)) as steps:
                    for action, step in steps:
                        yield case | {"action": action} | meter.measure(step)
                        if action == until:
                            break


def misses(rows: Sequence[Figures]) -> Iterator[str]:
    smaller: dict[str, Figures] = {}
    for row in sorted(rows, key=lambda row: row["size"]):
        case, size = f"{row['shape']}, {row['client']}, {row['action']}", row["size"]
        limits: dict[str, float] = {}
        if before := smaller.get(case):
            factor = MOST_GROWTH * size / before["size"]
            limits = {name: factor * max(before[name], noise) for name, noise in NOISE.items()}
        targets = [*limits.items()]
        if row["action"] in OF_ONE:
            targets += [("records", MOST_RECORDS_FOR_ONE), ("cpu_seconds", MOST_CPU_FOR_ONE)]
        if row["shape"] == "named" and row["action"] in MOST_RECORDS_EACH:
            targets.append(("records", MOST_RECORDS_EACH[row["action"]] * size))
        for name, limit in targets:
            if row[name] > limit:
                yield f"{case} at {size:,}: {COLUMNS[name]} is {row[name]}, over {limit:.4g}"
        smaller[case] = row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=SIZES, help="at least 5")
    parser.add_argument("--shape", action="append", choices=SHAPES, help="default: all")
    parser.add_argument("--client", action="append", choices=CLIENTS, help="default: both")
    parser.add_argument("--until", metavar="ACTION", help="end each story after this action")
    arguments = parser.parse_args()
    print(f"| {' | '.join(COLUMNS.values())} |\n{'|---' * len(COLUMNS)}|")
    rows = []
    for row in run(
        arguments.shape or SHAPES, arguments.client or CLIENTS, arguments.sizes, arguments.until
    ):
        rows.append(row)
        print(f"| {' | '.join(str(row[name]) for name in COLUMNS)} |", flush=True)
    for target in (missed := list(misses(rows))):
        print(f"MISSED: {target}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
