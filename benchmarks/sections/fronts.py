"""Several objectives: hypervolume against Optuna's samplers, and fronts that are known."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from benchmarks.archive import Reference, short_digest
from benchmarks.cases import Case, Study, networks, shapes
from benchmarks.cases.fronts import hypervolume, long_search, random_results
from benchmarks.cases.shapes import KnownFront, drawn, shaped
from benchmarks.estimates import Floats
from benchmarks.methods.optuna_study import OptunaStudy, optuna_method
from benchmarks.methods.served_study import ServedStudy
from benchmarks.rows import Figure, Line, Method, Options, Row, Run, ours
from nextbest.optimize.front import undominated
from nextbest.problems.trade_offs import coverage_against_capacity

SEEDS, CONTINUOUS_EVALUATIONS = 10, 40
LISTED: dict[str, Callable[[int], KnownFront]] = {
    "front-convex": partial(shaped, shapes.convex, (12,), (5, 5)),
    "front-concave": partial(shaped, shapes.concave, (12,), (5, 5)),
    "front-broken": partial(shaped, shapes.broken, (16,), (5, 4)),
    "front-sphere": partial(shaped, shapes.sphere, (4, 4), (5, 4)),
    "front-patches": partial(shaped, shapes.patches, (6, 6), (3, 3)),
    "front-labels": partial(drawn, False),
    "front-skewed": partial(drawn, True),
}
CONTINUOUS: dict[str, Callable[[int], KnownFront]] = {
    "ends-zdt1": partial(shaped, shapes.convex, (None,), (None,) * 3),
    "ends-zdt2": partial(shaped, shapes.concave, (None,), (None,) * 3),
}


def rows(_: Options) -> list[Row]:
    listed = (_listed_row(*each) for each in LISTED.items())
    return [_network_row(), *listed, *(_ends_row(*each) for each in CONTINUOUS.items())]


def results_of(case: Case, study: Study, evaluations: int) -> Iterator[Floats]:
    return (np.array([*told["metrics"].values()]) for _, told in case.play(study, evaluations))


def evaluations_to_find(front: Floats, results: Iterator[Floats]) -> float:
    """All of the front. Infinite, if the results end first."""
    missing = set(map(tuple, front))
    for count, costs in enumerate(results, 1):
        missing.discard(tuple(costs))
        if not missing:
            return count
    return math.inf


def gaps_to_ends(ends: Floats, results: Iterator[Floats]) -> list[float]:
    """From each end to the nearest result."""
    found = np.array([*results])
    return [float(np.linalg.norm(found - end, axis=1).min()) for end in ends]


@cache
def randoms_of(seed: int) -> Floats:
    return np.array([*random_results(coverage_against_capacity(seed)).values()])


def _front(values: Floats) -> Any:
    return values[undominated(values)].round(7).tolist()


def _fingerprint(seed: int) -> str:
    return short_digest(" ".join(f"{value:.8g}" for value in randoms_of(seed)[:8].ravel()))


KNOWN_FRONT = Reference(
    "pareto-2", _fingerprint, lambda seed: _front(long_search(coverage_against_capacity(seed)))
)


def network_front(seed: int) -> Case:
    return networks.two_metrics(networks.network_of(seed), "coverage", "capacity")


def _network_row() -> Row:
    def play(start: Callable[[Case, int], Study], seed: int, evaluations: int) -> Any:
        case = network_front(seed)
        return _front(np.array([*results_of(case, start(case, seed), evaluations)]))

    def missed(origin_of: Callable[..., Floats], run: Run) -> float:
        """The share of the hypervolume of all that is known."""
        origin = origin_of(randoms_of(run.seed), axis=0)
        whole = hypervolume(np.vstack([run.reference, *run.on_this_seed]), origin)
        return 1 - hypervolume(np.array(run.value), origin) / whole

    def peer(key: str, title: str, sampler: str, **options: Any) -> Method:
        return optuna_method(key, title, partial(play, partial(OptunaStudy, sampler, **options)))

    methods = [
        ours(partial(play, ServedStudy)),
        peer("optuna-gp", "GPSampler", "GPSampler"),
        peer("optuna-nsga2", "NSGA-II", "NSGAIISampler"),
        # At its default of 50, a hundred evaluations are only two generations.
        peer("optuna-nsga2-10", "NSGA-II of 10", "NSGAIISampler", population_size=10),
        peer("random", "Random", "RandomSampler"),
    ]
    figures = [
        Figure("Hypervolume missed, from the mean", partial(missed, np.mean)),
        Figure("From the worst", partial(missed, np.min)),
    ]
    lines = [Line("Front of coverage and capacity, 100")]
    return Row("pareto-2", 5, 100, methods, figures, lines, KNOWN_FRONT, _fingerprint)


def _measured(
    build: Callable[[int], KnownFront], measure: Callable[[Floats, Iterator[Floats]], Any]
) -> Callable[[int, int], Any]:
    def play(seed: int, evaluations: int) -> Any:
        problem = build(seed)
        case = problem.case
        return measure(problem.front, results_of(case, ServedStudy(case, seed), evaluations))

    return play


def _listed_row(key: str, build: Callable[[int], KnownFront]) -> Row:
    """A run has up to half of the space."""
    space = math.prod(len(each["values"]) for each in build(0).parameters)
    figures = [
        Figure("Median evaluations", lambda run: run.value, ".0f", np.median),
        Figure("Complete", lambda run: run.value < math.inf, ".0%"),
    ]
    return Row(key, SEEDS, space // 2, [ours(_measured(build, evaluations_to_find))], figures)


def _ends_row(key: str, build: Callable[[int], KnownFront]) -> Row:
    figures = [Figure("Gap to the further end", lambda run: max(run.value))]
    return Row(key, SEEDS, CONTINUOUS_EVALUATIONS, [ours(_measured(build, gaps_to_ends))], figures)
