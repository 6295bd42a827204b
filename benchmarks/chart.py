"""The chart of docs/performance.md."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

PATH = Path(__file__).parents[1] / "docs/speed.svg"


def draw(rows):
    """Each row is (work, the baseline's ms, ours, their ratio)."""
    figure = Figure(figsize=(8, 3), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [row[0] for row in rows], [row[3] - 1 for row in rows], left=1, color="#2453d4"
    )
    labels = [
        f"{ratio:.1f} times ({plain:.3g} to {ours:.3g} ms)" for _, plain, ours, ratio, *_ in rows
    ]
    axes.bar_label(bars, labels, padding=4, fontsize=9)
    axes.set(xscale="log", xlim=(1, 600), xlabel="The baseline's time over ours (log scale)")
    axes.set_xticks([1, 2, 5, 10, 20, 50], ["1", "2", "5", "10", "20", "50"])
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed"}):
        figure.savefig(PATH, metadata={"Date": None, "Creator": None})
