"""Cells along a street, each with a tilt and a power, whose guarded optimum is known exactly."""

from itertools import pairwise, product

import networkx as nx
import numpy as np

from benchmarks.methods.local_study import LocalStudy
from nextbest_client import ordinal

TILTS, POWERS, LIVE = range(5), (-1, 0, 1), (2, 0)
SETTINGS = list(product(TILTS, POWERS))
GUARD = {"type": "metric", "metric": "coverage", "at_least": 0.98, "relative": True, "each": True}


class Street:
    """A cell's area suffers from the power of the next, and the more the lower that one's tilt."""

    def __init__(self, cells=10, seed=0):
        rng = np.random.default_rng(seed)
        self.cells = [f"c{number}" for number in range(cells)]
        self._best_tilts, self._traffic = rng.uniform(0, 4, cells), rng.uniform(0.5, 2, cells)
        self.baseline = {
            f"{cell}.{name}": live
            for cell in self.cells
            for name, live in zip(("tilt", "power"), LIVE, strict=True)
        }

    def area(self, number, own, following):
        (tilt, power), (next_tilt, next_power) = own, following
        interference = (1.5 + next_power) * (1 - next_tilt / 6)
        capacity = 6 - (tilt - self._best_tilts[number]) ** 2 / 3 + 1.5 * power - interference
        coverage = 11 + 0.5 * power - 0.45 * (tilt - 2) * (1 - power / 2) - 1.3 * interference
        traffic = self._traffic[number]
        return {"capacity": float(traffic * capacity), "coverage": float(traffic * coverage)}

    def parts(self, configuration):
        settings = [(configuration[f"{c}.tilt"], configuration[f"{c}.power"]) for c in self.cells]
        pairs = enumerate(pairwise([*settings, LIVE]))
        return {self.cells[number]: self.area(number, *pair) for number, pair in pairs}

    def tell(self, configuration):
        parts = self.parts(configuration)
        return {"value": sum(part["capacity"] for part in parts.values()), "parts": parts}

    def is_safe(self, configuration):
        live, parts = self.parts(self.baseline), self.parts(configuration)
        return all(parts[cell]["coverage"] >= 0.98 * live[cell]["coverage"] for cell in live)

    def best_value(self, guarded=True):
        """By dynamic programming, from the far end."""
        values = {LIVE: 0.0}
        for number in reversed(range(len(self.cells))):
            floor = 0.98 * self.area(number, LIVE, LIVE)["coverage"] if guarded else -np.inf
            values = {
                own: max(
                    (
                        value + area["capacity"]
                        for following, value in values.items()
                        if (area := self.area(number, own, following))["coverage"] >= floor
                    ),
                    default=-np.inf,
                )
                for own in SETTINGS
            }
        return max(values.values())

    def share(self, configuration):
        """Of the greatest safe gain."""
        live = self.tell(self.baseline)["value"]
        return (self.tell(configuration)["value"] - live) / (self.best_value() - live)

    def study(self, source=None, **fields):
        spec = {
            "parameters": [
                ordinal(name, TILTS if name.endswith("tilt") else POWERS) for name in self.baseline
            ],
            "objectives": {"capacity": "maximize"},
            "groups": [{"name": c, "parameters": [f"{c}.tilt", f"{c}.power"]} for c in self.cells],
            "graph": nx.DiGraph([(*pair, {"weight": 1}) for pair in pairwise(self.cells)]),
            "baseline": self.baseline,
            "constraints": [GUARD],
            "seed": 0,
        }
        return LocalStudy(source, **spec | fields)


def play(study, tell, trials, batch=1):
    """The configurations that were run."""
    run = []
    for _ in range(trials // batch):
        for asked in study.ask(batch):
            study.tell(asked, tell(asked[0]))
            run.append(asked[0])
    return run
