"""200 machines with real latency: a group and a polling client, with each kind of MAAS key."""

import concurrent.futures
import sys

from benchmarks import baseline
from benchmarks.deployment import Case, Figures
from benchmarks.fleet import run_cases

SIZE = 200
MOST_OF_BASELINE, MOST_OVER_LEAST = 0.5, 1.1
#: By whether the key is an ordinary user's.
KEYS = {True: "ordinary", False: "administrator's"}


def run() -> dict[tuple[str, bool], Figures]:
    """Each has a simulator of its own and mostly waits, so all run side by side."""
    with concurrent.futures.ThreadPoolExecutor(2 * len(KEYS)) as pool:
        polling = [pool.submit(baseline.polling, SIZE, "real", key) for key in KEYS]
        least = {key: pool.submit(baseline.least_seconds, SIZE, key) for key in KEYS}
        rows = run_cases([Case("group", SIZE, "real", ordinary=key) for key in KEYS], len(KEYS))
    rows += [each.result() for each in polling]
    for key, seconds in least.items():
        alone = {"over_floor": seconds.result(), "requests": 2 * SIZE, "records": 0}
        rows.append({"form": "least", "ordinary": key} | alone)
    return {(row["form"], row["ordinary"]): row for row in rows}


def main() -> int:
    rows = run()
    print("| Client | Key | Seconds over the floor | Requests | Records read |")
    print("|---|---|--:|--:|--:|")
    for (form, key), row in rows.items():
        figures = " | ".join(f"{row[name]:,}" for name in ("over_floor", "requests", "records"))
        print(f"| {form} | {KEYS[key]} | {figures} |")
    seconds = {case: row["over_floor"] for case, row in rows.items()}
    limits = {
        f"{MOST_OF_BASELINE} times the polling client with an administrator's key": (
            MOST_OF_BASELINE * seconds["baseline", False]
        ),
        f"{MOST_OVER_LEAST} times what MAAS needs": MOST_OVER_LEAST * seconds["least", True],
    }
    missed = [target for target, limit in limits.items() if seconds["group", True] > limit]
    for target in missed:
        print(f"MISSED: with deploy_key_file, a group takes at most {target}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
