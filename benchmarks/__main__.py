"""Every benchmark in turn. Each also runs alone: ``python -m benchmarks.fleet``."""

import subprocess
import sys

BENCHMARKS = ("fleet", "rack", "plan", "supervise", "signals", "nodes", "joining", "cycles")


def main() -> int:
    missed = []
    for name in BENCHMARKS:
        print(f"\n== {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
            missed.append(name)
    print(f"\nMissed a target: {', '.join(missed)}" if missed else "\nEvery target was met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
