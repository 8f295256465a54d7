"""Deploying 1 to 5,000 machines, as a group and as separate Deployments."""

import argparse
import concurrent.futures
import contextlib
import json
import queue
import sys
from pathlib import Path

from benchmarks import baseline, chart
from benchmarks.deployment import DEPLOY_SECONDS, Case, Figures, measure
from heat_plugins.sandbox.sandbox import Sandbox

#: These mostly wait, so several sandboxes run them side by side; the longest come first.
LIGHT = [
    Case("group", 500, "real"),
    Case("group", 500, "parallel"),
    # 500 separate resources would take eight waves of the engine's 64 threads.
    Case("separate", 100, "real"),
    *(
        Case(form, size, latency)
        for size in (100, 10, 1)
        for form in ("separate", "group")
        for latency in ("real", "parallel", "none")
        if (form, latency) != ("separate", "real")
    ),
]
BASELINES = [(size, latency) for size in (500, 100, 10, 1) for latency in ("real", "none")]
#: These have targets, and the machine to themselves.
HEAVY = [Case("group", 500, neighbour=True), Case("group", 5000)]
LANES = 5
COLUMNS = {
    "form": "Form",
    "size": "Machines",
    "latency": "Latency",
    "over_floor": "Seconds over the floor",
    "requests": "Requests",
    "writes_before_last_install": "Writes a machine until the last install",
    "records": "Records read",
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


def run_light() -> list[Figures]:
    with concurrent.futures.ThreadPoolExecutor(len(BASELINES) + 1) as pool:
        least = pool.submit(baseline.least_seconds, LIGHT[0].size)
        baselines = [pool.submit(baseline.polling, *each) for each in BASELINES]
        rows = run_cases(LIGHT, LANES)
    rows[0]["least_seconds"] = least.result()
    print(f"MAAS needs {least.result()} s for {LIGHT[0].size} allocations and deploys alone")
    return rows + [each.result() for each in baselines]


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
    if row := runs.get(("group", 500, "real")):
        near = row["over_floor"] <= 1.15 * row["least_seconds"]
        targets["within 1.15 times what MAAS needs for the allocations and deploys alone"] = near
    groups = [row for row in rows if row["form"] == "group"]
    targets["at most 2.1 writes a machine until a group's last install starts"] = all(
        row["writes_before_last_install"] <= 2.1 for row in groups
    )
    targets["no resource data value passes 32 KB"] = all(
        row["largest_value"] <= 32000 for row in rows if row["form"] != "baseline"
    )
    return [target for target, met in targets.items() if not met]


def table(rows: list[Figures]) -> str:
    lines = [list(COLUMNS.values()), ["---"] * len(COLUMNS)]
    for row in sorted(rows, key=lambda row: (row["form"], row["latency"], row["size"])):
        values = (row.get(name) for name in COLUMNS)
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
        rows = [] if arguments.only == "heavy" else run_light()
        rows += [] if arguments.only == "light" else run_cases(HEAVY, 1)
    print(table(rows))
    if arguments.plot:
        chart.draw(rows, arguments.plot)
    for target in (missed := misses(rows)):
        print(f"MISSED: {target}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
