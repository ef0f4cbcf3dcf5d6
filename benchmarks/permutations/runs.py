"""The methods, and the lowest cost that a run of each reaches."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from benchmarks.archive import Archive, short_digest
from benchmarks.methods.product import optimizer_version
from benchmarks.permutations import baselines
from benchmarks.permutations.baselines import Search
from benchmarks.permutations.rows import RUNS, Row
from benchmarks.playing import asked, new_study_name
from benchmarks.servers import Connect
from nextbest.problems.orderings import Ordering
from nextbest_client import permutation

EVALUATIONS = 100
RBFN_RUNS = 3
PAPERS_INITIAL_TRIALS = 10


@dataclass(frozen=True)
class Contender:
    key: str
    title: str
    #: Takes the number of items and a seed.
    start: Callable[[int, int], Search]
    runs: int = RUNS
    #: The baselines take milliseconds, so only the product's runs are kept.
    is_product: bool = False


def contenders(row: Row, connect: Connect) -> list[Contender]:
    """The default, hill climbing, and then the paper's methods if the problem is one of its own."""

    def baseline(key: str, title: str, search: Callable[..., Search]) -> Contender:
        return Contender(key, title, lambda size, seed: search(size, np.random.default_rng(seed)))

    def rbfn(distance: str) -> Contender:
        algorithm = {"name": "rbfn", "distance": distance, "initial_trials": PAPERS_INITIAL_TRIALS}
        start = partial(_study, connect, algorithm | {"initial_design": "random"})
        return Contender(f"rbfn-{distance}", f"`rbfn`, {distance}", start, RBFN_RUNS, True)

    return [
        Contender("nextbest", "Nextbest", partial(_study, connect, None), row.runs, True),
        baseline("climb", "Hill climbing", partial(baselines.hill_climbing, row.move)),
        *([rbfn("hamming"), rbfn("swap")] if row.paper else []),
        baseline("genetic", "Genetic", baselines.genetic),
        baseline("random", "Random", baselines.random_search),
    ]


def lowest_cost(
    archive: Archive, row: Row, problem: Ordering, contender: Contender, seed: int
) -> float:
    run = partial(play, problem, contender.start(problem.size, seed), EVALUATIONS)
    if not contender.is_product:
        return run()
    version = f"{optimizer_version()} for {EVALUATIONS} on {_fingerprint(problem)}"
    return float(archive.once(f"{row.key}/{contender.key}", seed, version, run, lasting=False))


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
