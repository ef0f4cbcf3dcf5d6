"""Continuous, mixed and branching spaces, against Optuna's samplers on the same, defined by run."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from benchmarks.cases import Case, Study
from benchmarks.cases.branching import Branching, deceptive_tree, jenatton, model_choice
from benchmarks.estimates import Trace, curve, trace_of_lowest
from benchmarks.methods.optuna_study import OptunaStudy, optuna_method
from benchmarks.methods.served_study import ServedStudy
from benchmarks.rows import Figure, Line, Options, Row, Run, ours
from nextbest.problems.continuous import FUNCTIONS

Peer = tuple[str, str, Callable[[Case, int], Any]]
"""Its key, its title, and how it starts a study."""

GP: Peer = "optuna-gp", "GPSampler", partial(OptunaStudy, "GPSampler")
RANDOM: Peer = "optuna-random", "Random", partial(OptunaStudy, "RandomSampler")
TPE: Peer = "optuna-tpe", "TPE", partial(OptunaStudy, "TPESampler")
GROUPED: Peer = (
    "optuna-tpe-grouped",
    "Grouped TPE",
    partial(OptunaStudy, "TPESampler", multivariate=True, group=True),
)


def rows(_: Options) -> list[Row]:
    def function(name: str, seed: int) -> Branching:
        found = FUNCTIONS[name](seed)
        return Branching(found.parameters, found.evaluate, found.minimum)

    titles = {
        "branin": "Branin",
        "hartmann-6": "Hartmann-6",
        "mixed": "Mixed",
        "hartmann-6-in-50": "Hartmann-6 among 50",
    }
    return [
        _row(key, title, partial(function, key), 5, (100, 50), [GP, RANDOM])
        for key, title in titles.items()
    ]


def branching_rows(_: Options) -> list[Row]:
    row = partial(_row, seeds=10, marks=(60, 150), peers=[TPE, GROUPED, GP, RANDOM])
    return [
        row("digits", "Four models on `digits`", partial(model_choice, "digits")),
        row("jenatton", "Jenatton's tree", jenatton),
        row("deceptive", "Deceptive tree", deceptive_tree),
        row("deceptive-discrete", "Deceptive tree, 7 levels", partial(deceptive_tree, levels=7)),
    ]


def _row(
    key: str,
    title: str,
    build: Callable[[int], Branching],
    seeds: int,
    marks: Sequence[int],
    peers: Sequence[Peer],
) -> Row:
    """The manual shows the first of the marks."""

    def play(start: Callable[[Case, int], Study], seed: int, evaluations: int) -> Trace:
        case = build(seed).case
        return trace_of_lowest(case.values(start(case, seed), evaluations))

    def excess(mark: int, run: Run) -> float:
        """Over the minimum, or else over the least that any run has found."""
        if (minimum := build(run.seed).minimum) is None:
            minimum = min(trace[-1][1] for traces in run.everyone.values() for trace in traces)
        return float(curve(run.value, mark)[-1] - minimum)

    methods = [ours(partial(play, ServedStudy))]
    methods += [optuna_method(name, label, partial(play, start)) for name, label, start in peers]
    figures = [Figure(f"Excess after {mark}", partial(excess, mark), ".2g") for mark in marks]
    return Row(key, seeds, max(marks), methods, figures, [Line(f"{title}, {marks[0]}")])
