"""Convergence plots: mean regret against evaluations, in a band of one standard error."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from benchmarks.evaluations.comparison import Comparison

# Okabe and Ito's palette, which colour-blind readers can tell apart. The product comes first.
COLOURS = ("#D55E00", "#0072B2", "#56B4E9", "#009E73", "#999999", "#CC79A7", "#E69F00")
# A logarithmic axis has no room for a regret of 0, so a line that reaches it leaves at the bottom.
LOWEST_REGRET = 1e-3
COLUMNS = 3
DPI = 110


def draw_headline(comparison: Comparison, path: Path) -> None:
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.subplots()
    _draw(axes, comparison)
    axes.set(xlabel="Evaluations", ylabel="Mean regret (lower is better)")
    labels = [
        f"{outcome.method.title} (n = {outcome.seeds})"
        for outcome in [comparison.ours, *comparison.others]
    ]
    axes.legend(axes.lines, labels, loc="lower left", frameon=False, fontsize="small")
    _save(figure, path)


def draw_overview(comparisons: Sequence[Comparison], path: Path) -> None:
    rows = math.ceil(len(comparisons) / COLUMNS)
    figure = Figure(figsize=(3.5 * COLUMNS, 2.5 * rows + 0.7), layout="constrained")
    for position, comparison in enumerate(comparisons, start=1):
        _draw(figure.add_subplot(rows, COLUMNS, position), comparison)
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    figure.legend(handles=list(lines.values()), loc="outside upper center", ncols=7, frameon=False)
    figure.supxlabel("Evaluations", fontsize="medium")
    figure.supylabel("Mean regret", fontsize="medium")
    _save(figure, path)


def _draw(axes: Axes, comparison: Comparison) -> None:
    lowest = 1.0
    for outcome, colour in zip([comparison.ours, *comparison.others], COLOURS, strict=False):
        used = np.arange(1, outcome.regret.shape[1] + 1)
        mean = outcome.regret.mean(axis=0)
        error = outcome.regret.std(axis=0) / math.sqrt(max(1, outcome.seeds - 1))
        width, layer = (2.2, 3) if outcome is comparison.ours else (1.2, 2)
        axes.plot(used, mean, color=colour, lw=width, zorder=layer, label=outcome.method.title)
        axes.fill_between(used, mean - error, mean + error, color=colour, alpha=0.15, lw=0)
        lowest = min(lowest, np.nanmin(mean))
    # Where no method gets far, a linear axis reads better.
    if lowest < 0.1:
        axes.set(yscale="log", ylim=(max(LOWEST_REGRET, lowest / 2), 1.2))
    else:
        axes.set_ylim(0, 1.05)
    axes.set_xlim(0, comparison.row.setup.evaluations)
    axes.set_title(comparison.row.title, fontsize="medium")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#EEEEEE")


def _save(figure: Figure, path: Path) -> None:
    """With a palette, the file is a third of the size."""
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=DPI)
    with Image.open(path) as image:
        reduced = image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
    reduced.save(path, optimize=True)
