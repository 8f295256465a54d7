"""Every benchmark in turn. Each also runs alone: ``python -m benchmarks.fleet``."""

import subprocess
import sys

#: Those in one tuple run side by side. A roll only waits, and disturbs nothing.
BENCHMARKS = (
    ("fleet", "roll"),
    ("keys",),
    ("width",),
    *(
        (name,)
        for name in ("rack", "plan", "supervise", "looks", "signals", "nodes", "joining", "cycles")
    ),
    ("sharing",),
    ("dashboard",),
)


def main() -> int:
    missed = []
    for names in BENCHMARKS:
        print(f"\n== {', '.join(names)}", flush=True)
        runs = {it: subprocess.Popen([sys.executable, "-m", f"benchmarks.{it}"]) for it in names}
        missed += [name for name, run in runs.items() if run.wait()]
    print(f"\nMissed a target: {', '.join(missed)}" if missed else "\nEvery target was met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
