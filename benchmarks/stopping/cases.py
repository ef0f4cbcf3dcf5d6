"""The problems that the advice is measured on, as a study sees them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from benchmarks.archive import Archive
from benchmarks.pareto.fronts import hypervolume, long_search, random_results
from benchmarks.permutations.baselines import hill_climbing, reverse
from benchmarks.permutations.runs import play
from benchmarks.runs import build_problem
from benchmarks.tasks.problems import TaskProblem
from nextbest.problems.continuous import FUNCTIONS
from nextbest.problems.orderings import tour
from nextbest.problems.problem import Levels, Problem, with_noise
from nextbest.problems.radio import RadioNetwork
from nextbest.problems.trade_offs import coverage_against_capacity
from nextbest_client import Best, Trial, categorical, ordinal, permutation

RANDOM_SAMPLES = 2000
SLIGHT_NOISE = 0.05
CITIES, CLIMBS, CLIMB_STEPS = 12, 30, 1000


@dataclass(frozen=True)
class Case:
    """Something to maximise, and the two ends of its scale of regret."""

    parameters: Sequence[Mapping[str, Any]]
    #: Gives the fields of a trial's tell.
    evaluate: Callable[[Trial], dict[str, Any]]
    #: Of all the entries of `best` together.
    true_value: Callable[[Sequence[Best]], float]
    best: float
    random_mean: float
    objectives: Sequence[str] = ("value",)
    #: Further fields of its study.
    fields: Mapping[str, Any] = field(default_factory=dict)


def discrete(name: str, archive: Archive, seed: int, problem: Problem | None = None) -> Case:
    """`problem` may be a variant of the named one that has the same true values."""
    problem, reference = problem or build_problem(name, seed), archive.reference(name, seed)
    kind, observe = ordinal if problem.ordered else categorical, problem.observer(seed)

    def levels(configuration: Mapping[str, Any]) -> Levels:
        return tuple(own.index(configuration[name]) for name, own in problem.parameters.items())

    return Case(
        [kind(name, list(values)) for name, values in problem.parameters.items()],
        lambda trial: {"value": observe(levels(trial.parameters))},
        lambda best: problem.evaluate(levels(best[0].parameters)),
        reference.best,
        reference.random_mean,
        fields={"graph": problem.graph, "noisy": bool(problem.noise_sd)},
    )


def slightly_noisy(name: str, archive: Archive, seed: int) -> Case:
    return discrete(name, archive, seed, with_noise(build_problem(name, seed), SLIGHT_NOISE))


def network_with_parts(archive: Archive, seed: int) -> Case:
    network = RadioNetwork(seed, cells=63, adjustable=63)

    def evaluate(trial: Trial) -> dict[str, Any]:
        kpis = network.kpis(trial.parameters)
        return {"value": kpis.reward, "parts": kpis.parts}

    return replace(discrete("network-63", archive, seed), evaluate=evaluate)


def continuous(name: str, _archive: Archive, seed: int) -> Case:
    """For a function on the unit cube."""
    function = FUNCTIONS[name](seed)
    names = [parameter["name"] for parameter in function.parameters]
    samples = np.random.default_rng(0).random((RANDOM_SAMPLES, len(names)))
    mean = np.mean([function.evaluate(dict(zip(names, row, strict=True))) for row in samples])
    return Case(
        function.parameters,
        lambda trial: {"value": -function.evaluate(trial.parameters)},
        lambda best: -function.evaluate(best[0].parameters),
        -function.minimum,
        -float(mean),
    )


def short_tour(_archive: Archive, seed: int) -> Case:
    problem, rng = tour(seed, CITIES), np.random.default_rng(0)
    climbs = (hill_climbing(reverse, CITIES, rng) for _ in range(CLIMBS))
    return Case(
        [permutation("order", range(CITIES))],
        lambda trial: {"value": -problem.cost(np.array(trial.parameters["order"]))},
        lambda best: -problem.cost(np.array(best[0].parameters["order"])),
        -min(play(problem, climb, CLIMB_STEPS) for climb in climbs),
        -float(np.mean([problem.cost(rng.permutation(CITIES)) for _ in range(RANDOM_SAMPLES)])),
    )


def trade_off(_archive: Archive, seed: int) -> Case:
    """A front is worth its hypervolume, from the mean of random configurations."""
    problem = coverage_against_capacity(seed)
    origin = np.mean(list(random_results(problem).values()), axis=0)

    def results(entry: Trial | Best) -> tuple[float, ...]:
        return problem.evaluate(problem.levels(entry.parameters))

    return Case(
        [ordinal(name, values) for name, values in problem.parameters.items()],
        lambda trial: {"metrics": dict(zip(problem.objectives, results(trial), strict=True))},
        lambda best: hypervolume(np.array(list(map(results, best))), origin),
        hypervolume(long_search(problem), origin),
        0.0,
        problem.objectives,
        {"graph": problem.graph},
    )


def with_tasks(
    generate: Callable[[int], TaskProblem], goal: str, _archive: Archive, seed: int
) -> Case:
    problem = generate(seed)
    known = problem.reference()

    def value(entry: Trial | Best) -> float:
        return problem.value(entry.parameters, problem.names.index(str(entry.task)))

    def true_value(best: Sequence[Best]) -> float:
        if goal == "average":
            return problem.mean_value(best[0].parameters)
        by_task = {entry.task: value(entry) for entry in best}
        return float(problem.weights @ [by_task[name] for name in problem.names])

    return Case(
        problem.parameters,
        lambda trial: {"value": value(trial)},
        true_value,
        known["best"][-1] if goal == "average" else float(problem.weights @ known["best"][:-1]),
        known["random"][-1],
        fields={"graph": problem.graph, "tasks": {"goal": goal, "items": problem.items}},
    )
