"""Deploying 1 to 5,000 machines, as a group and as separate Deployments."""

import argparse
import concurrent.futures
import contextlib
import json
import queue
import sys
from pathlib import Path

from benchmarks import chart
from benchmarks.deployment import DEPLOY_SECONDS, Case, Figures, measure
from heat_plugins.sandbox.sandbox import Sandbox

#: These mostly wait, so several sandboxes run them side by side; the longest come first.
LIGHT = [
    Case(form, size, latency)
    for size in (500, 100, 10, 1)
    for form in ("separate", "group")
    for latency in ("real", "none")
    # 500 separate resources pass the 1,000 events at which Heat 27.0.1 stalls.
    if size < 500 or (form, latency) == ("group", "real")
]
#: These have targets, and the machine to themselves.
HEAVY = [Case("group", 500, neighbour=True), Case("group", 5000)]
LANES = 5
COLUMNS = {
    "form": "Form",
    "size": "Machines",
    "latency": "Latency",
    "over_floor": "Seconds over the floor",
    "requests": "Requests",
    "baseline_requests": "(baseline)",
    "records": "Records read",
    "baseline_records": "(baseline) ",
    "idle_rate": "Requests/s, idle",
    "cpu_seconds": "Engine CPU, s",
    "growth_mb": "Engine growth, MB",
}


def run_cases(cases: list[Case], lanes: int, *services: str) -> list[Figures]:
    with contextlib.ExitStack() as lifetime, concurrent.futures.ThreadPoolExecutor(lanes) as pool:
        free: queue.SimpleQueue[Sandbox] = queue.SimpleQueue()
        for _ in range(lanes):
            sandbox = lifetime.enter_context(Sandbox.temporary())
            sandbox.up(["maas", *services])
            free.put(sandbox)

        def one(case: Case) -> Figures:
            sandbox = free.get()
            try:
                figures = measure(sandbox, case)
            finally:
                free.put(sandbox)
            print(json.dumps(figures), file=sys.stderr, flush=True)
            return figures

        return list(pool.map(one, cases))


def misses(rows: list[Figures]) -> list[str]:
    runs = {(row["form"], row["size"], row["latency"]): row for row in rows}
    targets = {}
    if row := runs.get(("group", 500, "none")):
        slowest = max(row["neighbour_busy"], row["neighbour_waiting"])
        targets |= {
            "at most 3.5 requests a machine": row["requests"] <= 3.5 * 500,
            "at most 2 records read a machine": row["records"] <= 2 * 500,
            "at most 1 request a second while nothing changes": row["idle_rate"] <= 1,
            "complete within 20 s of the floor": row["over_floor"] <= 20,
            "the engine grows by less than 100 MB": row["growth_mb"] < 100,
            "stack show makes at most 3 requests": row["show_requests"] <= 3,
            # Heat polls a resource once a second, so a smaller difference is not one.
            "another stack is as fast as alone": slowest <= row["neighbour_alone"] + 1,
        }
        if large := runs.get(("group", 5000, "none")):
            times = [each["over_floor"] + DEPLOY_SECONDS for each in (row, large)]
            targets |= {
                "5,000 take at most 12 times as long as 500": times[1] <= 12 * times[0],
                "5,000 take at most 12 times the memory": large["growth_mb"]
                <= 12 * row["growth_mb"],
            }
    targets["no resource data value passes 32 KB"] = all(r["largest_value"] <= 32000 for r in rows)
    return [target for target, met in targets.items() if not met]


def table(rows: list[Figures]) -> str:
    lines = [list(COLUMNS.values()), ["---"] * len(COLUMNS)]
    for row in sorted(rows, key=lambda row: (row["form"], row["latency"], row["size"])):
        values = (row[name] for name in COLUMNS)
        lines.append([f"{v:,}" if isinstance(v, int) else str(v or "-") for v in values])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["light", "heavy"], help="run one half")
    parser.add_argument("--plot", type=Path, help="write the chart to this file")
    parser.add_argument(
        "--production", action="store_true", help="only 5,000, on MariaDB, RabbitMQ and two workers"
    )
    arguments = parser.parse_args()
    if arguments.production:
        rows = run_cases(HEAVY[-1:], 1, "production")
    else:
        rows = [] if arguments.only == "heavy" else run_cases(LIGHT, LANES)
        rows += [] if arguments.only == "light" else run_cases(HEAVY, 1)
    print(table(rows))
    if arguments.plot:
        chart.draw(rows, arguments.plot)
    for target in (missed := misses(rows)):
        print(f"MISSED: {target}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
