"""The options of a study that names none. It needs no torch, as the API fills specs in with it."""

from collections.abc import Sequence

from nextbest.optimize.contract import Axis, Options

MANY_LEVELS = 32
"""An ordered axis with more is *wide*: as good as continuous to a model and to a search."""

PERMUTATION_TRIALS = 5
"""A model of permutations predicts only near its results, so a long design is wasted on it."""


def default_name(axes: Sequence[Axis]) -> str:
    return "bo" if any(axis.continuous and axis.size > 1 for axis in axes) else "gbo"


def default_options(
    name: str, axes: Sequence[Axis], *, permutations: bool, tasks: int, warm: bool
) -> Options:
    """`tasks` is their count, or 0; `warm` says that the study has an earlier one to learn from."""
    kernel, trials = Options.kernel, Options.initial_trials
    if name == "bo" and any(axis.ordered and axis.size > MANY_LEVELS for axis in axes):
        kernel, trials = "matern", min(trials, 2 + 2 * sum(axis.size > 1 for axis in axes))
    if warm:
        trials = 2
    elif permutations and name != "rbfn":
        trials = PERMUTATION_TRIALS
    else:
        trials = max(trials, 2 * tasks)
    return Options(name, initial_trials=trials, kernel=kernel)
