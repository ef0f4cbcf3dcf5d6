"""A convergence plot: mean regret against evaluations, in a band of one standard error."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.estimates import Floats

# Okabe and Ito's palette, which colour-blind readers can tell apart. The product comes first.
COLOURS = ("#D55E00", "#0072B2", "#56B4E9", "#009E73", "#999999", "#CC79A7", "#E69F00")


def draw(title: str, regrets: Mapping[str, Floats], path: Path) -> None:
    """From [seed, evaluation] regrets by method."""
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.subplots()
    for (method, own), colour in zip(regrets.items(), COLOURS, strict=False):
        used, mean = np.arange(1, own.shape[1] + 1), own.mean(axis=0)
        error = own.std(axis=0) / math.sqrt(max(1, len(own) - 1))
        width, label = 2.2 if colour == COLOURS[0] else 1.2, f"{method} (n = {len(own)})"
        axes.plot(used, mean, color=colour, lw=width, label=label)
        axes.fill_between(used, mean - error, mean + error, color=colour, alpha=0.15, lw=0)
    axes.set(title=title, xlabel="Evaluations", ylabel="Mean regret (lower is better)")
    axes.set(yscale="log", xlim=(0, len(used)))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower left", frameon=False, fontsize="small")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
