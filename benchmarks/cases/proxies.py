"""Problems with an accurate simulator and cheap ones, to be maximised."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cases import Configuration, Tell
from benchmarks.cases.networks import network_of
from benchmarks.cases.tables import TABLES
from nextbest.problems.continuous import HARTMANN_6_MINIMUM, embedded, hartmann
from nextbest.problems.radio import (
    TILTS,
    AreaNetwork,
    GuardedProblem,
    RadioNetwork,
    best_guarded,
    best_known,
    random_mean,
)
from nextbest.problems.radio.reference import annealed, climbed
from nextbest_client import categorical, ordinal

Simulator = Callable[[Configuration], Tell]

TARGET = "accurate"
OTHER_NETWORK = 500_000
"""Added to a seed."""
SEARCH_STARTS, RANDOM_SAMPLES = 30, 200
GPUS = ("A100", "A4000", "A6000", "MI250X", "W6600", "W7800")
DEPTH_ERRORS = np.array([0.1, -0.1, -0.3, 0.3])


@dataclass(frozen=True)
class Simulators:
    #: A study's fields, but for its tasks.
    fields: dict[str, Any]
    #: By task, the target first.
    by_task: dict[str, Simulator]
    #: The two ends of the scale of regret: the best known value, and that of a guess.
    reference: Callable[[], list[float]]

    def value(self, configuration: Configuration) -> float:
        (objective,) = self.fields["objectives"]
        return float(self.by_task[TARGET](configuration)["metrics"][objective])

    @property
    def fingerprint(self) -> str:
        """Changes when the functions do, so that figures for the old ones are not used."""
        probe = {each["name"]: each.get("values", [0.5])[0] for each in self.fields["parameters"]}
        told = (simulate(probe).get("metrics", {}).values() for simulate in self.by_task.values())
        return " ".join(f"{sum(metrics):.8g}" for metrics in told)


def network(cells: int, pixels_m: tuple[int, int], related: bool, seed: int) -> Simulators:
    """Of 63 cells. If all are adjustable, their parts are told, by area."""
    accurate = network_of(seed, 63, cells, pixels_m[0])
    coarse = RadioNetwork(seed if related else seed + OTHER_NETWORK, 63, cells, pixels_m[1])

    def tell(simulator: RadioNetwork, tilts: Configuration) -> dict[str, Any]:
        if cells < 63:
            return {"metrics": {"reward": simulator.reward(tilts)}}
        kpis = simulator.kpis(tilts, "area")
        return {"metrics": {"reward": kpis.reward}, "parts": kpis.parts}

    def reference() -> list[float]:
        """The long search runs on the usual pixels, and its result is polished."""
        usual = RadioNetwork(seed, 63, cells)
        found = (
            usual.levels_of(best_known(usual, SEARCH_STARTS)[0]) if cells < 63 else annealed(usual)
        )
        return [accurate.reward_at(climbed(accurate, found)), random_mean(accurate, RANDOM_SAMPLES)]

    fields = {
        "parameters": [ordinal(cell, TILTS) for cell in accurate.cells],
        "objectives": {"reward": "maximize"},
        "graph": accurate.graph,
    }
    by_task = {TARGET: partial(tell, accurate), "coarse": partial(tell, coarse)}
    return Simulators(fields, dict(by_task), reference)


def guarded(cells: int, pixels_m: tuple[int, int], seed: int) -> Simulators:
    """Regret is measured from the live capacity."""
    accurate, coarse = (GuardedProblem(AreaNetwork.drawn(seed, cells, 1, m)) for m in pixels_m)

    def reference() -> list[float]:
        ends = best_guarded(GuardedProblem(AreaNetwork.drawn(seed, cells))), accurate.baseline
        return [accurate.tell(each)["metrics"]["capacity"] for each in ends]

    return Simulators(accurate.spec, {TARGET: accurate.tell, "coarse": coarse.tell}, reference)


def hartmann_6(seed: int) -> Simulators:
    """The cheap one has wells of other depths, and another unit and offset."""
    accurate = embedded(hartmann, HARTMANN_6_MINIMUM, 6, 6, seed)
    coarse = embedded(partial(hartmann, depth_errors=DEPTH_ERRORS), math.nan, 6, 6, seed)

    def reference() -> list[float]:
        names = [each["name"] for each in accurate.parameters]
        draws = np.random.default_rng(0).random((10 * RANDOM_SAMPLES, len(names)))
        values = [accurate.evaluate(dict(zip(names, each, strict=True))) for each in draws]
        return [-accurate.minimum, -float(np.mean(values))]

    by_task: dict[str, Simulator] = {
        TARGET: lambda at: {"metrics": {"value": -accurate.evaluate(at)}},
        "coarse": lambda at: {"metrics": {"value": 100 - 30 * coarse.evaluate(at)}},
    }
    fields = {"parameters": accurate.parameters, "objectives": {"value": "maximize"}}
    return Simulators(fields, by_task, reference)


def convolution(path: Path, seed: int) -> Simulators:
    """The seeds take turns at which GPU is the target. The value is minus the time."""
    table = next(each for each in TABLES if each.name == "convolution")
    gpus = np.roll(GPUS, -seed).tolist()
    problems = [replace(table, results=(gpu,)).problem(path, seed) for gpu in gpus]
    values, ordered = problems[0].parameters, problems[0].ordered

    def tell(place: int, at: Configuration) -> dict[str, Any]:
        result = problems[place].evaluate(tuple(values[name].index(at[name]) for name in values))
        return {"metrics": {"speed": result}} if result > -math.inf else {"status": "infeasible"}

    def reference() -> list[float]:
        results = problems[0].random_values()
        return [problems[0].best_known(), float(np.median(results[np.isfinite(results)]))]

    parameters = [(ordinal if n in ordered else categorical)(n, own) for n, own in values.items()]
    by_task = {name: partial(tell, place) for place, name in enumerate([TARGET, *gpus[1:]])}
    fields = {"parameters": parameters, "objectives": {"speed": "maximize"}}
    return Simulators(fields, dict(by_task), reference)
