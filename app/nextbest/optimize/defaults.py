"""The options of a study that names none. It needs no torch, as the API fills specs in with it."""

from collections.abc import Sequence

from nextbest.optimize.contract import Axis, Options

PERMUTATION_TRIALS = 5
"""A model of permutations predicts only near its results, so a long design is wasted on it."""


def default_name(axes: Sequence[Axis]) -> str:
    return "bo" if any(axis.continuous and axis.size > 1 for axis in axes) else "gbo"


def default_options(
    name: str, axes: Sequence[Axis], *, permutations: bool, tasks: int, warm: bool
) -> Options:
    """`tasks` is their count, or 0; `warm` says that the study has an earlier one to learn from."""
    if warm:
        return Options(name, initial_trials=2)
    if permutations and name != "rbfn":
        return Options(name, initial_trials=PERMUTATION_TRIALS)
    return Options(name, initial_trials=max(Options.initial_trials, 2 * tasks))
