"""The methods, and the lowest cost that a run of each reaches."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from benchmarks.archive import Archive, short_digest
from benchmarks.methods.base import Method
from benchmarks.methods.product import own_method
from benchmarks.permutations import baselines
from benchmarks.permutations.baselines import Search
from benchmarks.permutations.rows import Row
from benchmarks.playing import asked, new_study_name
from benchmarks.servers import Connect
from nextbest.problems.orderings import Ordering
from nextbest_client import permutation

EVALUATIONS = 100
RBFN_RUNS = 3
PAPERS_INITIAL_TRIALS = 10

#: Starts from the number of items and a seed.
OrderMethod = Method[Callable[[int, int], Search]]


def methods_for(row: Row, connect: Connect) -> dict[OrderMethod, int]:
    """With the number of runs of each. `rbfn` takes part on its paper's problems."""

    def baseline(key: str, title: str, search: Callable[..., Search]) -> OrderMethod:
        return Method(key, title, lambda size, seed: search(size, np.random.default_rng(seed)), str)

    def rbfn(distance: str) -> OrderMethod:
        algorithm = {"name": "rbfn", "distance": distance, "initial_trials": PAPERS_INITIAL_TRIALS}
        start = partial(_study, connect, algorithm | {"initial_design": "random"})
        return own_method(f"rbfn-{distance}", f"`rbfn`, {distance}", start)

    climbing = baseline("climb", "Hill climbing", partial(baselines.hill_climbing, row.move))
    return {
        own_method("nextbest", "Nextbest", partial(_study, connect, None)): row.runs,
        climbing: row.runs,
        **{rbfn(distance): RBFN_RUNS for distance in ("hamming", "swap") if row.paper},
        baseline("genetic", "Genetic", baselines.genetic): row.runs,
        baseline("random", "Random", baselines.random_search): row.runs,
    }


def lowest_cost(
    archive: Archive, row: Row, problem: Ordering, method: OrderMethod, seed: int
) -> float:
    run = partial(play, problem, method.start(problem.size, seed), EVALUATIONS)
    if method.is_peer:  # The baselines take milliseconds, so their runs are not kept.
        return run()
    setup = f"for {EVALUATIONS} on {_fingerprint(problem)}"
    return float(archive.run_once(method, row.key, seed, setup, run))


def play(problem: Ordering, search: Search, evaluations: int) -> float:
    costs = [problem.cost(next(search))]
    while len(costs) < evaluations:
        costs.append(problem.cost(search.send(costs[-1])))
    return min(costs)


def _study(connect: Connect, algorithm: Mapping[str, Any] | None, size: int, seed: int) -> Search:
    study = connect().create_study(
        new_study_name(),
        [permutation("order", range(size))],
        objectives={"cost": "minimize"},
        algorithm=algorithm,
        seed=seed,
    )
    for trial in asked(study):
        trial.tell((yield np.array(trial.parameters["order"])))


def _fingerprint(problem: Ordering) -> str:
    """Changes when the problem does, so that runs on the old one are not used."""
    rng = np.random.default_rng(0)
    probes = [f"{problem.cost(rng.permutation(problem.size)):.8g}" for _ in range(8)]
    return short_digest(repr(probes))
