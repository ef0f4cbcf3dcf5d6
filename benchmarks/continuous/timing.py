"""The time of an ask and its tell, half way through a run."""

import time
from collections.abc import Sequence
from itertools import islice

import numpy as np

from benchmarks.continuous.methods import RANDOM_SEARCH, LoopMethod
from benchmarks.footprint import processor_seconds, server_processes
from benchmarks.regret import Floats
from nextbest.problems.continuous import Function


def time_in_turns(
    methods: Sequence[LoopMethod], function: Function, seed: int, results: int, rounds: int
) -> Floats:
    """[method, clock] the mean seconds of a round, and its processor seconds, the server's too.

    The methods start from the same random results and take turns, so that any load hits all alike.
    """
    sampled = islice(RANDOM_SEARCH.start(function, seed, []), results)
    known = [configuration for configuration, _ in sampled]
    # Another seed, or Optuna's first draws would be these very configurations.
    loops = [method.start(function, seed + 1, known) for method in methods]
    for loop in loops:
        next(loop)  # Imports and the first fit happen once in a study.
    processes, spent = server_processes(), np.zeros((len(loops), 2))

    def clocks() -> Floats:
        servers = processor_seconds(processes)
        return np.array([time.perf_counter(), time.process_time() + servers])

    for _ in range(rounds):
        for loop, own in zip(loops, spent, strict=True):
            own -= clocks()
            next(loop)
            own += clocks()
    return spent / rounds
