"""The time of an ask and its tell, half way through a run."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from benchmarks.continuous.runs import EVALUATIONS, RANDOM_SEARCH, Contender
from benchmarks.regret import Floats
from nextbest.problems.continuous import Function

ROUNDS = 24


@dataclass(frozen=True)
class Pace:
    """Means, so that the rounds with a refit count in full."""

    seconds: float
    processor_seconds: float
    """Of this process and all those under it, so the server's and its worker's too."""


def race(contenders: Sequence[Contender], function: Function, seed: int, rounds: int) -> list[Pace]:
    """They start from the same random results and take turns, so that any load hits all alike."""
    sampled = islice(RANDOM_SEARCH.search(function, seed, []), EVALUATIONS // 2)
    known = [configuration for configuration, _ in sampled]
    # Another seed, or Optuna's first draws would be these very configurations.
    loops = [contender.search(function, seed + 1, known) for contender in contenders]
    for loop in loops:
        next(loop)  # Imports and the first fit happen once in a study.
    clocks, spent = _Clocks(), np.zeros((len(loops), 2))
    for _ in range(rounds):
        for loop, own in zip(loops, spent, strict=True):
            own -= clocks.read()
            next(loop)
            own += clocks.read()
    return [Pace(*own) for own in (spent / rounds).tolist()]


class _Clocks:
    def __init__(self) -> None:
        import psutil

        self._others = psutil.Process().children(recursive=True)

    def read(self) -> Floats:
        others = sum(sum(process.cpu_times()[:2]) for process in self._others)
        return np.array([time.perf_counter(), time.process_time() + others])
