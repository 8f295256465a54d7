"""A plot of what waiting costs MAAS."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.deployment import Figures


def draw(rows: list[Figures], path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for form, label, marker in (
        ("baseline", "One GET a machine every 10 s", "s"),
        ("group", "DeploymentGroup", "o"),
        ("separate", "Deployments", "x"),
    ):
        points = sorted(
            (row["size"], row["idle_rate"])
            for row in rows
            if (row["form"], row["latency"]) == (form, "none") and row["idle_rate"]
        )
        axes.plot([x for x, _ in points], [y for _, y in points], marker=marker, label=label)
    axes.set(xscale="log", yscale="log", xlabel="Machines deploying", ylabel="Requests a second")
    axes.set_title("Load on MAAS while machines install")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)
