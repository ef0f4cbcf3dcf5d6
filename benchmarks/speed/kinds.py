"""A study of each kind, and the random results that it holds when the timing starts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from benchmarks.cases import (
    Asked,
    Case,
    Configuration,
    Tell,
    configuration_from,
    random_value,
    single,
)
from benchmarks.conditions.problems import deceptive_tree
from nextbest.problems.continuous import FUNCTIONS
from nextbest.problems.orderings import tour
from nextbest.problems.radio import TILTS, AreaNetwork, GuardedProblem, RadioNetwork
from nextbest.problems.scenarios import SCENARIO_WEIGHTS, traffic_scenarios
from nextbest_client import metric_limit, ordinal, permutation

SEED = 0
NOISE = 0.3
"""Of the standard deviation of random configurations' results."""
CHANGED = 0.1
"""The share of a baseline's values that each earlier result has drawn anew."""

_network = cache(partial(RadioNetwork, SEED))


def _tilts(network: RadioNetwork) -> dict[str, Any]:
    return {"parameters": [ordinal(cell, TILTS) for cell in network.cells], "graph": network.graph}


def discrete(cells: int) -> Case:
    network = _network(max(cells, 63), cells)
    return single(evaluate=network.reward, **_tilts(network))


def _function(name: str) -> Case:
    function = FUNCTIONS[name](SEED)
    return single(function.parameters, function.evaluate, "minimize")


def _conditional() -> Case:
    tree = deceptive_tree(SEED)
    return single(tree.parameters, tree.evaluate, "minimize")


def _noisy() -> Case:
    network, rng = _network(63, 12), np.random.default_rng(SEED)
    sd = NOISE * np.std([told["metrics"]["value"] for _, told in history(discrete(12), 100)])
    return single(
        evaluate=lambda at: network.reward(at) + sd * rng.normal(), noisy=True, **_tilts(network)
    )


def _two_metrics(is_front: bool) -> Case:
    """Both as objectives, or the capacity with no less than the live coverage."""
    network = _network(63, 12)

    def simulate(at: Configuration, _: str | None) -> Tell:
        kpis = network.kpis(at)
        return {"metrics": {"capacity": kpis.capacity, "coverage": kpis.coverage}}

    live = metric_limit("coverage", at_least=network.kpis(network.live_tilts).coverage)
    objectives = dict.fromkeys(["capacity", "coverage"][: 1 + is_front], "maximize")
    limits = [] if is_front else [live]
    return Case({**_tilts(network), "objectives": objectives, "constraints": limits}, simulate)


def _ordering(size: int) -> Case:
    cost, parameters = tour(SEED, size).cost, [permutation("order", range(size))]
    return single(parameters, lambda at: cost(np.array(at["order"])), "minimize")


def _with_tasks(networks: dict[Any, RadioNetwork], **tasks: Any) -> Case:
    spec = discrete(12).spec | {"tasks": tasks}
    return Case(spec, lambda at, task: {"metrics": {"value": networks[task].reward(at)}})


def _scenarios(goal: str) -> Case:
    items = [{"name": name, "weight": weight} for name, weight in SCENARIO_WEIGHTS.items()]
    return _with_tasks(traffic_scenarios(_network(63, 12), SEED), goal=goal, items=items)


def _target() -> Case:
    networks = {"accurate": _network(63, 12), "coarse": _network(63, 12, 285)}
    items = [{"name": "accurate", "cost": 1}, {"name": "coarse", "cost": 0.1}]
    return _with_tasks(networks, goal="target", target="accurate", items=items)


def parts(cells: int) -> Case:
    def simulate(at: Configuration, _: str | None) -> Tell:
        kpis = _network(cells, cells).kpis(at, "serving")
        return {"metrics": {"value": kpis.reward}, "parts": kpis.parts}

    return Case(discrete(cells).spec, simulate)


def guards(cells: int, azimuth: bool = False) -> Case:
    problem = GuardedProblem(AreaNetwork.drawn(SEED, cells), azimuth=azimuth)
    return Case(problem.spec, lambda at, _: problem.tell(at))


def _unguarded() -> Case:
    guarded = guards(63)
    return replace(
        guarded,
        spec=guarded.spec | {"constraints": []},
        simulate=lambda at, task: {"metrics": guarded.simulate(at, task)["metrics"]},
    )


@dataclass(frozen=True)
class Kind:
    key: str
    title: str
    build: Callable[[], Case]
    #: Where GPSampler has no such studies: ours of the same size, without what makes the kind.
    plain: "Kind | None" = None


TWELVE = Kind("discrete-12", "12 tilts", partial(discrete, 12))
SIXTY_THREE = Kind("discrete-63", "63 tilts", partial(discrete, 63))
KINDS = [
    TWELVE,
    SIXTY_THREE,
    Kind("continuous", "Continuous", partial(_function, "hartmann-6")),
    Kind("mixed", "Mixed", partial(_function, "mixed")),
    Kind("conditional", "Conditional", _conditional),
    Kind("constrained", "Constrained", partial(_two_metrics, False)),
    Kind("noisy", "Noisy", _noisy),
    Kind("front", "Front", partial(_two_metrics, True)),
    Kind(
        "permutation",
        "Permutation",
        partial(_ordering, 30),
        Kind("discrete-30", "30 tilts", partial(discrete, 30)),
    ),
    Kind("average", "Average of tasks", partial(_scenarios, "average"), TWELVE),
    Kind("per-task", "Each task", partial(_scenarios, "per_task"), TWELVE),
    Kind("target", "Target task", _target, TWELVE),
    Kind("parts", "Parts", partial(parts, 63), SIXTY_THREE),
    Kind("guards", "Guards", partial(guards, 63), Kind("unguarded", "No guards", _unguarded)),
]


def history(case: Case, count: int, seed: int = SEED) -> list[tuple[Asked, Tell]]:
    """Tasks take turns. A baseline comes first, and the other results lie near it."""
    rng, baseline = np.random.default_rng(seed), case.spec.get("baseline")
    tasks = [item["name"] for item in case.spec.get("tasks", {}).get("items", ())] or [None]

    def value(parameter: Any) -> Any:
        is_kept = baseline and rng.random() > CHANGED
        return baseline[parameter["name"]] if is_kept and baseline else random_value(rng, parameter)

    drawn = [baseline] if baseline else []
    drawn += [configuration_from(case.spec["parameters"], value) for _ in range(count - len(drawn))]
    asked = [(at, tasks[number % len(tasks)]) for number, at in enumerate(drawn)]
    return [(each, case.simulate(*each)) for each in asked]
