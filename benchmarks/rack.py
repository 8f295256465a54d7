"""Enlisting and commissioning 500 and 5,000 rows of a sheet, through real Heat."""

import argparse
import contextlib
import sys

from benchmarks.deployment import (
    Figures,
    hot,
    load_on_maas,
    start,
    timed_create,
)
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.tests.functional.stack import Stack
from heat_plugins.tests.functional.user import User

SIZES = (500, 5000)
COMMISSION_SECONDS = 120
COLUMNS = {
    "size": "Rows",
    "seconds": "Seconds",
    "requests": "Requests",
    "records": "Records read",
    "idle_rate": "Requests/s, commissioning",
    "cpu_seconds": "Engine CPU, s",
    "growth_mb": "Engine growth, MB",
}


def enlist(user: User, size: int) -> Stack:
    rows = (f"n{n},525400ab{n:04x},10.1.{n // 256}.{n % 256},{n // 40}" for n in range(size))
    properties = {
        "inventory": "\n".join(["hostname,pxe_mac,power_address,rack", *rows, ""]),
        "description": "Rack %rack%",
        "zone": "default",
        "tags": ["delivery-1"],
        "power_parameters": {"power_user": "admin", "power_pass": "benchmark"},
    }
    return start(user, hot({"rack": {"type": "OS::MAAS::MachineGroup", "properties": properties}}))


def measure(sandbox: Sandbox, size: int, commission_seconds: int) -> Figures:
    """On a freshly started engine that has enlisted one row, so that imports are done."""
    sandbox.restart("heat")
    maas = sandbox.get(Maas).control()
    with contextlib.closing(User(sandbox, sandbox.identity.admin)) as user:
        maas.reset(0, commission_seconds=0)
        enlist(user, 1).wait()
        maas.reset(0, commission_seconds=commission_seconds)
        _, cost = timed_create(sandbox, lambda: enlist(user, size), commission_seconds)
        figures = {"size": size} | {name: round(it, 1) for name, it in cost._asdict().items()}
        runs = [machine["commissionings"] for machine in maas.machines("Ready")]
        if runs != [1] * size:
            raise RuntimeError(f"of {size} rows, {len(runs)} are Ready after {sum(runs)} runs")
        journal = maas.journal()
        # ``load_on_maas`` takes requests for zones to be another stack's.
        return figures | load_on_maas(journal, maas.timeline()) | {"requests": len(journal)}


def misses(first: Figures, *larger: Figures) -> list[str]:
    rate = first["idle_rate"]
    targets = {
        "at most 3 requests a row": first["requests"] <= 3 * first["size"],
        "under 1 request a second while they commission": rate is not None and rate < 1,
    }
    for row in larger:
        limit = 1.2 * row["size"] / first["size"]
        for name, what in (("seconds", "time"), ("growth_mb", "memory")):
            target = f"{row['size']:,} rows take at most {limit:g} times the {what}"
            targets[target] = row[name] <= limit * first[name]
    return [target for target, met in targets.items() if not met]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=SIZES, help="the smallest first")
    parser.add_argument("--commission-seconds", type=int, default=COMMISSION_SECONDS)
    arguments = parser.parse_args()
    print(f"| {' | '.join(COLUMNS.values())} |\n{'|---' * len(COLUMNS)}|")
    rows = []
    with Sandbox.temporary() as sandbox:
        sandbox.up(["maas"])
        for size in arguments.sizes:
            rows.append(measure(sandbox, size, arguments.commission_seconds))
            print(f"| {' | '.join(str(rows[-1][name]) for name in COLUMNS)} |", flush=True)
    for target in (missed := misses(*rows)):
        print(f"MISSED: {target}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
