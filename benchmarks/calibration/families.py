"""The problems that predictions are checked on, and fresh configurations of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks.runs import build_problem
from benchmarks.tasks.problems import TaskProblem
from nextbest.problems.continuous import FUNCTIONS, Configuration
from nextbest.problems.orderings import Ordering
from nextbest.problems.radio import TILTS, Attribution, RadioNetwork
from nextbest_client import categorical, ordinal, permutation

Parameter = Mapping[str, Any]
NEAR_SHARE = 0.1
"""The sd of a continuous parameter's move, as a share of its range."""


@dataclass(frozen=True)
class Family:
    """Something to maximise."""

    parameters: Sequence[Parameter]
    #: The true value of a configuration, on a task if there are any.
    value: Callable[[Configuration, str | None], float]
    #: Further fields of its study.
    fields: Mapping[str, Any] = field(default_factory=dict)
    noise_sd: float = 0.0
    parts: Callable[[Configuration], Mapping[str, float]] | None = None

    def far(self, rng: np.random.Generator) -> Configuration:
        return {each["name"]: _drawn(each, rng) for each in self.parameters}

    def near(self, start: Configuration, rng: np.random.Generator) -> Configuration:
        """With one or two parameters moved."""
        count = min(len(self.parameters), int(rng.integers(1, 3)))
        moved = (self.parameters[i] for i in rng.choice(len(self.parameters), count, False))
        return {**start, **{each["name"]: _moved(each, start[each["name"]], rng) for each in moved}}


def discrete(name: str, seed: int) -> Family:
    problem = build_problem(name, seed)
    kind, listed = ordinal if problem.ordered else categorical, problem.parameters.items()
    return Family(
        [kind(name, list(values)) for name, values in listed],
        lambda at, _: problem.evaluate(tuple(values.index(at[name]) for name, values in listed)),
        {"graph": problem.graph, "noisy": bool(problem.noise_sd)},
        problem.noise_sd,
    )


def with_parts(cells: int, by: Attribution, seed: int) -> Family:
    return of_network(RadioNetwork(seed, cells, cells), by)


def of_network(network: RadioNetwork, by: Attribution | None) -> Family:
    return Family(
        [ordinal(cell, TILTS) for cell in network.cells],
        lambda at, _: network.reward(at),
        {"graph": network.graph},
        parts=(lambda at: network.kpis(at, by).parts) if by else None,
    )


def continuous(name: str, seed: int) -> Family:
    function = FUNCTIONS[name](seed)
    return Family(function.parameters, lambda at, _: -function.evaluate(at))


def ordering(generate: Callable[[int], Ordering], seed: int) -> Family:
    problem = generate(seed)
    parameter = permutation("order", range(problem.size))
    return Family([parameter], lambda at, _: -problem.cost(np.array(at["order"])))


def with_tasks(generate: Callable[[int], TaskProblem], goal: str, seed: int) -> Family:
    problem = generate(seed)
    return Family(
        problem.parameters,
        lambda at, task: problem.value(at, problem.names.index(str(task))),
        {"graph": problem.graph, "tasks": {"goal": goal, "items": problem.items}},
    )


def _drawn(parameter: Parameter, rng: np.random.Generator) -> Any:
    if "items" in parameter:
        return rng.permutation(parameter["items"]).tolist()
    if "values" in parameter:
        return parameter["values"][rng.integers(len(parameter["values"]))]
    return _at_share(parameter, rng.random())


def _moved(parameter: Parameter, value: Any, rng: np.random.Generator) -> Any:
    if "items" in parameter:
        order, pair = np.array(value), rng.choice(len(value), 2, False)
        order[pair] = order[pair[::-1]]
        return order.tolist()
    if "values" in parameter:
        return _drawn(parameter, rng)
    numbers = np.array([parameter["low"], value, parameter["high"]])
    low, own, high = np.log(numbers) if parameter.get("log") else numbers
    return _at_share(parameter, (own - low) / (high - low) + rng.normal(scale=NEAR_SHARE))


def _at_share(parameter: Parameter, share: float) -> float:
    low, high = parameter["low"], parameter["high"]
    number = low * (high / low) ** share if parameter.get("log") else low + share * (high - low)
    number = float(min(max(number, low), high))
    return round(number) if parameter["type"] == "integer" else number
