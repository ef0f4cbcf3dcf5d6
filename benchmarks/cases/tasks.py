"""The problems of the benchmark for tasks, as a study sees them."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import networkx as nx
import numpy as np

from benchmarks.cases import Asked, Case, Configuration, Tell
from benchmarks.estimates import Floats
from nextbest.problems.radio import TILTS, RadioNetwork, best_known, random_mean
from nextbest.problems.scenarios import (
    SCENARIO_WEIGHTS,
    DrawnFunctions,
    traffic_scenarios,
    weighted_scenario,
)
from nextbest_client import ordinal, real

#: The `best` and the `random` mean: of each task, and last of their weighted mean.
#: And `common`, each task's value at the configuration that is best on average.
Reference = dict[str, list[float]]

SEARCH_STARTS, RANDOM_SAMPLES = 30, 500
DRAWN_TASKS, GRID_STEPS = 8, 201
AXES, LEVELS = 5, (0, 0.15, 0.3, 0.45, 0.6)


@dataclass(frozen=True)
class TaskProblem:
    parameters: list[dict[str, Any]]
    graph: nx.DiGraph | None
    #: A study's `tasks.items`, whose weights sum to 1.
    items: list[dict[str, Any]]
    #: Of a configuration on the task of that number.
    value: Callable[[Configuration, int], float]
    reference: Callable[[], Reference]

    @property
    def names(self) -> list[str]:
        return [item["name"] for item in self.items]

    @property
    def weights(self) -> Floats:
        return np.array([item["weight"] for item in self.items])

    @property
    def fingerprint(self) -> str:
        """Changes when the functions do, so that figures for the old ones are not used."""
        probe = {each["name"]: each.get("values", [0.5])[0] for each in self.parameters}
        return f"{self.mean_value(probe):.8g}"

    def mean_value(self, configuration: Configuration) -> float:
        values = [self.value(configuration, task) for task in range(len(self.items))]
        return float(self.weights @ values)

    def case(self, goal: str) -> Case:
        def simulate(at: Configuration, task: str | None) -> Tell:
            return {"metrics": {"value": self.value(at, self.names.index(str(task)))}}

        spec = {"parameters": self.parameters, "objectives": {"value": "maximize"}}
        tasks = {"goal": goal, "items": self.items}
        return Case(spec | {"graph": self.graph, "tasks": tasks}, simulate)

    def value_of(self, best: Sequence[Asked]) -> float:
        """The weighted mean over the tasks, of one configuration or of one for each."""
        by_task = {task: at for at, task in best}
        chosen = (by_task.get(name) or by_task[None] for name in self.names)
        return float(self.weights @ [self.value(at, task) for task, at in enumerate(chosen)])

    def ends(self, known: Reference, goal: str) -> tuple[float, float]:
        """Of the scale of regret."""
        best = self.weights @ known["best"][:-1] if goal == "per_task" else known["best"][-1]
        return float(best), known["random"][-1]


@cache
def network(seed: int) -> TaskProblem:
    busy = RadioNetwork(seed)
    scenarios = traffic_scenarios(busy, seed)
    each = [scenarios[name] for name in SCENARIO_WEIGHTS]

    def reference() -> Reference:
        every = [*each, weighted_scenario(scenarios)]
        tilts, best = zip(*(best_known(one, SEARCH_STARTS) for one in every), strict=True)
        return {
            "best": list(best),
            "random": [random_mean(one, RANDOM_SAMPLES) for one in every],
            "common": [one.reward(tilts[-1]) for one in each],
        }

    return TaskProblem(
        [ordinal(cell, TILTS) for cell in busy.cells],
        busy.graph,
        [{"name": name, "weight": weight} for name, weight in SCENARIO_WEIGHTS.items()],
        lambda tilts, task: each[task].reward(tilts),
        reference,
    )


@cache
def drawn(seed: int) -> TaskProblem:
    functions = DrawnFunctions(seed, dimension=2, tasks=DRAWN_TASKS)
    extras = [{"features": [feature]} for feature in functions.features.tolist()]
    line = np.linspace(0, 1, GRID_STEPS).tolist()
    return _of_draws(functions, [real("x", 0, 1), real("y", 0, 1)], line, extras)


@cache
def drawn_on_a_grid(tasks: int, seed: int) -> TaskProblem:
    """The study is not told which tasks are alike."""
    parameters = [ordinal(f"x{axis}", LEVELS) for axis in range(AXES)]
    return _of_draws(DrawnFunctions(seed, AXES, tasks), parameters, LEVELS, [{}] * tasks)


def _of_draws(
    functions: DrawnFunctions,
    parameters: list[dict[str, Any]],
    line: Sequence[float],
    extras: Sequence[Mapping[str, Any]],
) -> TaskProblem:
    """The reference tries every parameter at each value of `line`. `extras` are of each task."""

    def reference() -> Reference:
        points = np.array([*itertools.product(line, repeat=len(parameters))])
        values = np.vstack([*map(functions.values, np.split(points, len(line)))])
        every = np.column_stack([values, values.mean(axis=1)])
        return {
            "best": every.max(axis=0).tolist(),
            "random": every.mean(axis=0).tolist(),
            "common": values[every[:, -1].argmax()].tolist(),
        }

    def value(at: Configuration, task: int) -> float:
        position = [at[each["name"]] for each in parameters]
        return float(functions.values(np.array([position]))[0, task])

    items = [
        {"name": f"task-{number}", "weight": 1 / len(extras), **extra}
        for number, extra in enumerate(extras)
    ]
    return TaskProblem(parameters, None, items, value, reference)
