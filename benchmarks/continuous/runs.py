"""Runs of each method, kept as their regret after each evaluation that improved it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import islice

import numpy as np

from benchmarks.archive import Archive
from benchmarks.continuous import searches
from benchmarks.regret import Floats
from nextbest.problems.continuous import FUNCTIONS

EVALUATIONS = 100
# Raise this after a change to a function, or to how a run is played.
VERSION = "1"


@dataclass(frozen=True)
class Contender:
    key: str
    title: str
    search: searches.Search
    version: Callable[[], str]
    is_peer: bool = True


def _optuna(key: str, title: str, sampler: str) -> Contender:
    return Contender(key, title, partial(searches.optuna, sampler), partial(version, "optuna"))


OPTUNA_GP = _optuna("optuna-gp", "Optuna GPSampler", "GPSampler")
RANDOM_SEARCH = _optuna("random", "Random search", "RandomSampler")


def regrets(archive: Archive, contender: Contender, problem: str, seed: int) -> Floats:
    """(EVALUATIONS,) how far the best value so far lies over the minimum."""

    def play() -> list[tuple[int, float]]:
        function = FUNCTIONS[problem](seed)
        steps = islice(contender.search(function, seed, []), EVALUATIONS)
        best = np.minimum.accumulate([value - function.minimum for _, value in steps])
        return [(int(at), float(best[at])) for at in np.flatnonzero(np.diff(best, prepend=np.inf))]

    name, kept_as = f"{problem}/{contender.key}", f"{contender.version()}, play {VERSION}"
    curve = np.empty(EVALUATIONS)
    for at, regret in archive.once(name, seed, kept_as, play, lasting=contender.is_peer):
        curve[at:] = regret
    return curve
