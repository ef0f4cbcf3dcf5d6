"""How often the advice to stop is right, and how many evaluations it saves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks.cases import Asked, Case, catalogue, networks
from benchmarks.cases.fronts import hypervolume
from benchmarks.estimates import regret
from benchmarks.methods.orderings import hill_climbing, lowest_cost, reverse
from benchmarks.methods.served_study import ServedStudy
from benchmarks.rows import Figure, Line, Options, Row, entry, ours
from benchmarks.sections import fronts, tasks
from nextbest.problems.continuous import FUNCTIONS
from nextbest.problems.orderings import tour
from nextbest.problems.problem import with_noise
from nextbest.problems.streams import Purpose, stream

CHECK_EVERY, GOOD_REGRET = 5, 0.02
RANDOM_SAMPLES, SLIGHT_NOISE = 2000, 0.05
CITIES, CLIMBS, CLIMB_STEPS = 12, 30, 1000
FIGURES = [
    entry("Said stop", ".0%"),
    Figure(
        "Too early", lambda run: run.value["Said stop"] and run.value["Regret"] > GOOD_REGRET, ".0%"
    ),
    entry("Saved", ".0%"),
    entry("Regret"),
]


@dataclass(frozen=True)
class Judged:
    case: Case
    #: The two ends of the scale of regret.
    ends: Sequence[float]
    #: Of all the entries of `best` together, where there may be several.
    value_of: Callable[[list[Asked]], float] | None = None


def rows(_: Options) -> list[Row]:
    def row(
        key: str, build: Callable[[int], Judged], most: int, seeds: int, title: str = ""
    ) -> Row:
        methods = [ours(lambda seed, most: follow_advice(build(seed), seed, most))]
        lines = [Line(title, (0, 1, 2))] if title else []
        return Row(f"stopping-{key}", seeds, most, methods, FIGURES, lines)

    def discrete(name: str, most: int, seeds: int, title: str = "") -> Row:
        return row(name, partial(_discrete, name), most, seeds, title)

    rugged = ("pest-control", "contamination", "ising", "labs-50")
    return [
        discrete("network-12", 100, 20, "12 tilts, up to 100"),
        discrete("network-12-throughput", 100, 5),
        row("slight-noise", _slightly_noisy, 200, 5),
        discrete("network-12-noisy", 200, 3),
        row("parts", _with_parts, 400, 3),
        row("pareto", _front, 300, 3),
        row("tasks-average", partial(_with_tasks, "network", "average"), 250, 3),
        row("tasks-per-task", partial(_with_tasks, "drawn", "per_task"), 150, 3),
        discrete("binary-quadratic", 100, 5),
        row("branin", partial(_continuous, "branin"), 100, 3, "Continuous, up to 100"),
        row("hartmann-6", partial(_continuous, "hartmann-6"), 100, 5, "Continuous, up to 100"),
        row("tour", _short_tour, 200, 5),
        *(discrete(name, 200, 2, "Rugged, up to 200") for name in rugged),
    ]


def follow_advice(problem: Judged, seed: int, most: int) -> dict[str, float]:
    case, stopped = problem.case, False
    served = ServedStudy(case, seed)
    study, trials = served.study, case.play(served, most, noise=stream(seed, Purpose.NOISE))
    for used, _ in enumerate(trials, 1):
        if used % CHECK_EVERY == 0 and used > study.algorithm["initial_trials"]:
            if (stopping := study.insights().stopping) is None:
                raise RuntimeError(f"the model failed after trial {used}")
            if stopped := stopping.advice == "stop":
                break
    best = served.best()
    value = problem.value_of(best) if problem.value_of else case.value(*best[0])
    shortfall = float(regret(value, *problem.ends))
    return {"Said stop": stopped, "Saved": 1 - used / most, "Regret": shortfall}


def _random_mean(case: Case) -> float:
    rng = np.random.default_rng(0)
    return float(np.mean([case.value(case.sample(rng)) for _ in range(RANDOM_SAMPLES)]))


def _discrete(name: str, seed: int) -> Judged:
    return Judged(catalogue.discrete(name, seed), catalogue.reference_of(name)(seed))


def _slightly_noisy(seed: int) -> Judged:
    problem = with_noise(catalogue.problem_of("network-12", seed), SLIGHT_NOISE)
    return Judged(catalogue.of_problem(problem), catalogue.reference_of("network-12")(seed))


def _with_parts(seed: int) -> Judged:
    case = networks.tilts(networks.network_of(seed, 63, 63), "area")
    return Judged(case, catalogue.reference_of("network-63")(seed))


def _continuous(name: str, seed: int) -> Judged:
    case = catalogue.continuous(name, seed)
    return Judged(case, (-FUNCTIONS[name](seed).minimum, _random_mean(case)))


def _short_tour(seed: int) -> Judged:
    cities, rng = tour(seed, CITIES), np.random.default_rng(0)
    climbs = (hill_climbing(reverse, CITIES, rng) for _ in range(CLIMBS))
    shortest = min(lowest_cost(cities, climb, CLIMB_STEPS) for climb in climbs)
    case = catalogue.ordering(lambda _: cities, seed)
    return Judged(case, (-shortest, _random_mean(case)))


def _front(seed: int) -> Judged:
    """A front is worth its hypervolume, from the mean of random configurations."""
    case, origin = fronts.network_front(seed), fronts.randoms_of(seed).mean(axis=0)

    def volume(best: list[Asked]) -> float:
        results = [[*case.simulate(*each)["metrics"].values()] for each in best]
        return hypervolume(np.array(results), origin)

    return Judged(case, (hypervolume(np.array(fronts.KNOWN_FRONT(seed)), origin), 0), volume)


def _with_tasks(name: str, goal: str, seed: int) -> Judged:
    problem = tasks.PROBLEMS[name](seed)
    ends = problem.ends(tasks.reference_of(name)(seed), goal)
    return Judged(problem.case(goal), ends, problem.value_of)
