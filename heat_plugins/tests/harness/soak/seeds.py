"""HEAT_PLUGINS_SOAK=N runs seeds 0 to N-1, and HEAT_PLUGINS_SOAK=FIRST-LAST those."""

import os

CI_SEEDS = 4


def seeds():
    first, _, last = os.environ.get("HEAT_PLUGINS_SOAK", str(CI_SEEDS)).rpartition("-")
    return range(int(first), int(last) + 1) if first else range(int(last))
