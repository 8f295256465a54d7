"""Plots a record of ``make demo-live RECORD=FILE``: ``python -m benchmarks.traffic FILE PNG``."""

import argparse
import json
import math
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

#: Seconds over which requests are counted.
BIN = 2


def draw(record: dict[str, Any], path: Path) -> None:
    figure = Figure(figsize=(6.4, 5.2), layout="constrained")
    members, answered, trouble = figure.subplots(3, sharex=True, height_ratios=(2, 3, 1.5))
    exchanges = record["exchanges"]
    edges = range(0, math.floor(record["seconds"]) + 1, BIN)

    times, counts = zip(*record["in_service"], strict=True)
    members.step(times, counts, where="post", color="black")
    members.set(ylabel="Members in service", ylim=(0, max(counts) + 1))
    members.set_title("A rolling reinstall under traffic")

    by_series: dict[str, list[float]] = {}
    for each in exchanges:
        if not each["error"]:
            by_series.setdefault(each["server"].split()[1], []).append(each["ended"])
    answered.hist(
        list(by_series.values()),
        edges,
        weights=[[1 / BIN] * len(ends) for ends in by_series.values()],
        stacked=True,
        histtype="stepfilled",
        label=[f"answered by {series}" for series in by_series],
    )
    answered.set(ylabel="Requests a second")
    answered.legend(loc="lower center")

    for key, label, colour in (
        ("reconnected", "kept connection closed, sent again", "grey"),
        ("error", "failed", "red"),
    ):
        ends = [each["ended"] for each in exchanges if each[key]]
        trouble.hist(ends, edges, color=colour, label=f"{label} ({len(ends)})")
    trouble.set(xlabel="Seconds", ylabel="Requests", xlim=(0, edges[-1]))
    trouble.margins(y=0.7)
    trouble.legend(loc="upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", type=argparse.FileType())
    parser.add_argument("plot", type=Path)
    arguments = parser.parse_args()
    draw(json.load(arguments.record), arguments.plot)
