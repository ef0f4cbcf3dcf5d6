"""More capacity from a network, with no loss of coverage and no more downtilt in all."""

import math
from functools import partial

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.methods.product import own_method
from benchmarks.pareto.methods import run_study
from benchmarks.progress import tracked
from benchmarks.regret import Estimate
from benchmarks.scope import Scope
from benchmarks.servers import Connect, servers
from benchmarks.topic import Topic
from nextbest.problems.problem import Levels
from nextbest.problems.trade_offs import TradeOff, coverage_against_capacity
from nextbest_client import linear, metric_limit

PAGE = report.DOCS / "constraints.md"
KEY, SEEDS, EVALUATIONS = "constraints", 5, 60
ANNEALING_STEPS = 12_000
HOTTEST, COLDEST = 2e-3, 5e-5
ALGORITHMS = {"Nextbest": None, "Random search within the linear limit": "random"}


def run(scope: Scope, archive: Archive) -> None:
    seeds = scope.seeds(SEEDS)
    with servers() as connect:
        outcomes = [_compare(connect, archive, seed) for seed in tracked(KEY, seeds)]
    by_method = zip(ALGORITHMS, np.array(outcomes).transpose(1, 2, 0), strict=True)
    table = report.table(
        ["Method", "Share of the best known gain", "Over the linear limit", "Lost coverage"],
        (
            [title, f"{Estimate.of(gains):.2f}", f"{over.sum():.0f}", f"{lost.mean():.0%}"]
            for title, (gains, over, lost) in by_method
        ),
    )
    heading = f"{len(seeds)} networks, {EVALUATIONS} evaluations. The last columns count trials."
    report.publish(PAGE, KEY, [heading, table], scope.is_full_size)


def _compare(connect: Connect, archive: Archive, seed: int) -> list[list[float]]:
    """For each algorithm, the three figures of its line in the table."""
    problem = coverage_against_capacity(seed)
    live = problem.evaluate(problem.live)
    on, runs = f"on {live[0]:.8g} {live[1]:.8g}", []
    for title, name in ALGORITHMS.items():
        method = own_method(
            name or "default", title, partial(_search, connect, problem, seed, name)
        )
        runs.append(archive.run_once(method, KEY, seed, f"for {EVALUATIONS} {on}", method.start))
    version = f"{ANNEALING_STEPS} {on}"
    (annealed,) = archive.once(
        f"{KEY}/reference", seed, version, lambda: [_anneal(problem)], lasting=True
    )
    best = max(annealed, *(capacity for capacity, *_ in runs))
    return [[(capacity - live[1]) / (best - live[1]), *rest] for capacity, *rest in runs]


def _search(connect: Connect, problem: TradeOff, seed: int, algorithm: str | None) -> list[float]:
    """The best's capacity; the trials over the linear limit; and the share that lost coverage."""
    most_tilt = _total_tilt(problem, problem.live)
    study = run_study(
        connect(),
        problem,
        EVALUATIONS,
        objectives={"capacity": "maximize"},
        baseline=problem.configuration(problem.live),
        constraints=[
            linear(dict.fromkeys(problem.parameters, 1), at_most=most_tilt),
            metric_limit("coverage", at_least=1, relative=True),
        ],
        algorithm=algorithm,
        seed=seed,
    )
    best, least_coverage = study.best(), problem.evaluate(problem.live)[0]
    if best is None:
        raise RuntimeError("not even the baseline is called the best")
    tried = [problem.levels(trial.parameters) for trial in study.trials()]
    return [
        problem.evaluate(problem.levels(best.parameters))[1],
        sum(_total_tilt(problem, levels) > most_tilt for levels in tried),
        sum(problem.evaluate(levels)[0] < least_coverage for levels in tried) / len(tried),
    ]


def _anneal(problem: TradeOff) -> float:
    """The highest capacity on a long walk within both limits, two cells at a time."""
    rng, current, sizes = np.random.default_rng(0), problem.live, np.array(problem.sizes)
    least_coverage, capacity = problem.evaluate(current)
    best, most_tilt = capacity, _total_tilt(problem, current)
    for heat in np.geomspace(HOTTEST, COLDEST, ANNEALING_STEPS):
        moved, axes = np.array(current), rng.integers(len(current), size=2)
        moved[axes] = rng.integers(sizes[axes])
        if _total_tilt(problem, levels := tuple(moved.tolist())) > most_tilt:
            continue
        coverage, reached = problem.evaluate(levels)
        if coverage >= least_coverage and reached - capacity > heat * math.log(rng.random()):
            current, capacity, best = levels, reached, max(best, reached)
    return best


def _total_tilt(problem: TradeOff, levels: Levels) -> int:
    return sum(problem.configuration(levels).values())


TOPIC = Topic([KEY], run)
