"""A study of each kind to be timed, and the random results that it holds when the timing starts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks.cases import (
    Asked,
    Case,
    Parameter,
    Tell,
    configuration_from,
    networks,
    random_value,
)
from benchmarks.cases.branching import deceptive_tree
from benchmarks.cases.catalogue import continuous, ordering
from nextbest.problems.orderings import tour
from nextbest.problems.radio import AreaNetwork, GuardedProblem
from nextbest.problems.scenarios import SCENARIO_WEIGHTS, traffic_scenarios
from nextbest_client import metric_limit

SEED = 0
NOISE = 0.3
"""Of the standard deviation of random configurations' results."""
CHANGED = 0.1
"""The share of a baseline's values that each earlier result has drawn anew."""

_network = partial(networks.network_of, SEED)


def discrete(cells: int) -> Case:
    return networks.tilts(_network(max(cells, 63), cells))


def _constrained() -> Case:
    network = _network(63, 12)
    live = metric_limit("coverage", at_least=network.kpis(network.live_tilts).coverage)
    return networks.two_metrics(network, "capacity").with_fields(constraints=[live])


def _noisy() -> Case:
    exact, rng = discrete(12), np.random.default_rng(SEED)
    sd = NOISE * np.std([exact.value_in(told) for _, told in history(exact, 100)])
    spec = exact.spec | {"noisy": True}
    return Case(spec, lambda at, _: {"metrics": {"reward": exact.value(at) + sd * rng.normal()}})


def _scenarios(goal: str) -> Case:
    items = [{"name": name, "weight": weight} for name, weight in SCENARIO_WEIGHTS.items()]
    scenarios = traffic_scenarios(_network(63, 12), SEED)
    return networks.on_tasks(scenarios, None, tasks={"goal": goal, "items": items})


def _target() -> Case:
    simulators = {"accurate": _network(63, 12), "coarse": _network(63, 12, 285)}
    items = [{"name": "accurate", "cost": 1}, {"name": "coarse", "cost": 0.1}]
    tasks = {"goal": "target", "target": "accurate", "items": items}
    return networks.on_tasks(simulators, None, tasks=tasks)


def parts(cells: int) -> Case:
    return networks.tilts(_network(cells, cells), "serving")


def guards(cells: int, azimuth: bool = False) -> Case:
    return networks.guarded(GuardedProblem(AreaNetwork.drawn(SEED, cells), azimuth=azimuth))


def _unguarded() -> Case:
    case = guards(63).with_fields(constraints=[])
    return replace(case, simulate=lambda *asked: {"metrics": case.simulate(*asked)["metrics"]})


@dataclass(frozen=True)
class Kind:
    key: str
    title: str
    build: Callable[[], Case]
    #: Where GPSampler has no such studies: ours of the same size, without what makes the kind.
    plain: Callable[[], Case] | None = None


TWELVE, SIXTY_THREE = partial(discrete, 12), partial(discrete, 63)
KINDS = [
    Kind("discrete-12", "12 discrete", TWELVE),
    Kind("discrete-63", "63 discrete", SIXTY_THREE),
    Kind("continuous", "Continuous", partial(continuous, "hartmann-6", SEED)),
    Kind("mixed", "Mixed", partial(continuous, "mixed", SEED)),
    # GPSampler models only the parameters that all trials share, and draws the rest at random.
    Kind("conditional", "Conditional", lambda: deceptive_tree(SEED).case),
    Kind("constrained", "Constrained", _constrained),
    Kind("noisy", "Noisy", _noisy),
    Kind("front", "Front", lambda: networks.two_metrics(_network(63, 12), "capacity", "coverage")),
    Kind("permutation", "Permutation", partial(ordering, tour, SEED), partial(discrete, 30)),
    Kind("average", "`average`", partial(_scenarios, "average"), TWELVE),
    Kind("per-task", "`per_task`", partial(_scenarios, "per_task"), TWELVE),
    Kind("target", "`target`", _target, TWELVE),
    Kind("parts", "Parts", partial(parts, 63), SIXTY_THREE),
    Kind("guards", "Guards", partial(guards, 63), _unguarded),
]


def history(case: Case, count: int, seed: int = SEED) -> list[tuple[Asked, Tell]]:
    """Tasks take turns. A baseline comes first, and the other results lie near it."""
    rng, baseline = np.random.default_rng(seed), case.spec.get("baseline")
    tasks = [item["name"] for item in case.spec.get("tasks", {}).get("items", ())] or [None]

    def value(parameter: Parameter) -> Any:
        if baseline and rng.random() > CHANGED:
            return baseline[parameter["name"]]
        return random_value(rng, parameter)

    drawn = [baseline][:count] if baseline else []
    drawn += [configuration_from(case.parameters, value) for _ in range(count - len(drawn))]
    asked = [(at, tasks[number % len(tasks)]) for number, at in enumerate(drawn)]
    return [(each, case.simulate(*each)) for each in asked]
