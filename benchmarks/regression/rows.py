"""The families whose results are frozen. A run gives one number, and higher is better."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks.calibration import families
from benchmarks.calibration.families import Family
from benchmarks.pareto.fronts import hypervolume, random_results
from benchmarks.regression.local_study import LocalStudy
from benchmarks.tasks import problems
from benchmarks.warm_start.runs import next_month, this_month
from nextbest.problems.continuous import FUNCTIONS
from nextbest.problems.orderings import flow_shop, tour
from nextbest.problems.radio import Attribution
from nextbest.problems.trade_offs import coverage_against_capacity
from nextbest_client import metric_limit, ordinal

RANDOM_SAMPLES = 100
NOISE_STREAM = 7
FINEST = 1e-9


@dataclass(frozen=True)
class Row:
    key: str
    seeds: int
    #: Of a seed: the true value of what the study ends on, less that of a random guess.
    gain: Callable[[int], float]
    #: The gain is minus the decimal logarithm of the distance from a known optimum instead.
    in_digits: bool = False


def played(
    family: Family, seed: int, evaluations: int, batch: int = 1, source: LocalStudy | None = None
) -> LocalStudy:
    objectives, rng = {"value": "maximize"}, np.random.default_rng(seed + NOISE_STREAM)
    study = LocalStudy(
        source, parameters=family.parameters, objectives=objectives, seed=seed, **family.fields
    )
    for _ in range(evaluations // batch):
        for asked in study.ask(batch):
            value = family.value(*asked) + family.noise_sd * rng.normal()
            study.tell(asked, {"value": value, "parts": family.parts and family.parts(asked[0])})
    return study


def gain_of(family: Family, study: LocalStudy) -> float:
    """With tasks, of their weighted mean."""
    rng, best = np.random.default_rng(0), study.best()
    items = family.fields.get("tasks", {"items": [{"name": None, "weight": 1}]})["items"]
    samples, gain = [family.far(rng) for _ in range(RANDOM_SAMPLES)], 0.0
    for place, item in enumerate(items):
        guess = np.mean([family.value(each, item["name"]) for each in samples])
        gain += item["weight"] * (family.value(best[place % len(best)][0], item["name"]) - guess)
    return float(gain)


def _plain(
    build: Callable[[int], Family], evaluations: int, batch: int = 1
) -> Callable[[int], float]:
    def gain(seed: int) -> float:
        family = build(seed)
        return gain_of(family, played(family, seed, evaluations, batch))

    return gain


def _without_graph(name: str, seed: int) -> Family:
    family = families.discrete(name, seed)
    return Family(family.parameters, family.value)


def _digits(name: str, evaluations: int, seed: int) -> float:
    family = families.continuous(name, seed)
    (best,) = played(family, seed, evaluations).best()
    return -math.log10(FINEST - family.value(*best) - FUNCTIONS[name](seed).minimum)


def _warm(cells: int, by: Attribution | None, evaluations: int, seed: int) -> float:
    """The earlier study has twice as many."""
    source = played(families.of_network(this_month(cells, seed), by), seed, 2 * evaluations)
    family = families.of_network(next_month(cells, seed), by)
    return gain_of(family, played(family, seed + 1, evaluations, source=source))


def _two_metrics(is_front: bool, evaluations: int, seed: int) -> float:
    """The hypervolume of both, or the capacity with no less than the live coverage."""
    problem = coverage_against_capacity(seed)
    live = metric_limit("coverage", at_least=problem.evaluate(problem.live)[0])
    study = LocalStudy(
        parameters=[ordinal(name, values) for name, values in problem.parameters.items()],
        objectives=dict.fromkeys(problem.objectives if is_front else ["capacity"], "maximize"),
        graph=problem.graph,
        baseline=None if is_front else problem.configuration(problem.live),
        constraints=[] if is_front else [live],
        seed=seed,
    )
    for _ in range(evaluations):
        (asked,) = study.ask()
        results = problem.evaluate(problem.levels(asked[0]))
        study.tell(asked, {"metrics": dict(zip(problem.objectives, results, strict=True))})
    best = np.array([problem.evaluate(problem.levels(each)) for each, _ in study.best()])
    guess = np.mean(list(random_results(problem).values()), axis=0)
    return hypervolume(best, guess) if is_front else float(best[0, 1] - guess[1])


def _discrete(name: str, seeds: int, evaluations: int) -> Row:
    return Row(name, seeds, _plain(partial(families.discrete, name), evaluations))


def _continuous(name: str, seeds: int, evaluations: int) -> Row:
    return Row(name, seeds, partial(_digits, name, evaluations), in_digits=True)


def _parts(cells: int, by: Attribution, seeds: int, evaluations: int) -> Row:
    family = partial(families.with_parts, cells, by)
    return Row(f"parts-{cells}-{by}", seeds, _plain(family, evaluations))


ROWS = [
    _discrete("network-12", 100, 60),
    Row("no-graph", 40, _plain(partial(_without_graph, "network-12"), 60)),
    Row("throughput", 40, _plain(partial(_without_graph, "network-12-throughput"), 60)),
    Row("batches", 40, _plain(partial(families.discrete, "network-12"), 64, batch=8)),
    _discrete("network-12-noisy", 30, 100),
    _discrete("network-63", 16, 120),
    _discrete("binary-quadratic", 40, 40),
    *(_discrete(name, 10, 120) for name in ("pest-control", "contamination", "labs-50", "ising")),
    _continuous("branin", 10, 50),
    _continuous("hartmann-6", 10, 80),
    _continuous("mixed", 10, 80),
    _continuous("hartmann-6-in-50", 20, 80),
    Row("tour", 5, _plain(partial(families.ordering, tour), 100)),
    Row("flow-shop", 5, _plain(partial(families.ordering, flow_shop), 100)),
    _parts(63, "area", 8, 100),
    _parts(63, "serving", 8, 100),
    _parts(300, "area", 3, 60),
    _parts(300, "serving", 3, 60),
    Row("average", 30, _plain(partial(families.with_tasks, problems.network, "average"), 70)),
    Row("per-task", 50, _plain(partial(families.with_tasks, problems.drawn, "per_task"), 50)),
    Row("front", 10, partial(_two_metrics, True, 60)),
    Row("limit", 20, partial(_two_metrics, False, 50)),
    Row("warm-12", 20, partial(_warm, 12, None, 25)),
    Row("warm-63-parts", 5, partial(_warm, 63, "serving", 30)),
]
