"""The operator's job as a study: raise capacity, while no area loses 2% of its coverage."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from nextbest.problems.radio.areas import AreaKpis, AreaNetwork, Cell, Settings
from nextbest.problems.radio.layout import Floats

POWER_STEPS_DB = (-6, -3, 0, 3)
AZIMUTH_STEPS_DEG = (-20, -10, 0, 10, 20)
KEPT_COVERAGE = 0.98
COSTS = {"tilt": 1, "power": 3, "azimuth": 5}

Configuration = Mapping[str, float]


def parameter_name(cell: Cell, setting: str) -> str:
    return f"{cell.motor if setting == 'tilt' else cell.name}.{setting}"


class GuardedProblem:
    """Its parameters are `MOTOR.tilt`, `CELL.power` and, if wanted, `CELL.azimuth`.

    With a `budget`, the changes to the live settings may cost no more than that.
    """

    def __init__(
        self, network: AreaNetwork, *, azimuth: bool = False, budget: int | None = None
    ) -> None:
        if azimuth and any(cell.azimuth is None for cell in network.cells):
            raise ValueError("power maps hold for one azimuth only")
        self.network, self.budget = network, budget
        #: What can be set on a cell: the first two or three of `Settings`.
        self.settings = Settings._fields[: 3 if azimuth else 2]
        self.values: dict[str, list[float]] = {}
        self.baseline: dict[str, float] = {}
        self.costs: dict[str, int] = {}
        for cell in network.cells:
            choices = {
                "tilt": list(network.tilts),
                "power": [cell.power + step for step in POWER_STEPS_DB],
                "azimuth": [(cell.azimuth or 0) + step for step in AZIMUTH_STEPS_DEG],
            }
            for setting in self.settings:
                name = parameter_name(cell, setting)
                self.values[name], self.baseline[name] = choices[setting], getattr(cell, setting)
                self.costs[name] = COSTS[setting]

    @property
    def spec(self) -> dict[str, Any]:
        """The study as JSON, but for its name."""
        guard = {"metric": "coverage", "each": True, "relative": True, "at_least": KEPT_COVERAGE}
        constraints: list[dict[str, Any]] = [{"type": "metric", **guard}]
        if self.budget is not None:
            constraints.append({"type": "max_changes", "count": self.budget, "costs": self.costs})
        edges = [{"source": a, "target": b, "weight": w} for a, b, w in self.network.overlaps]
        return {
            "parameters": [
                {"name": name, "type": "ordinal", "values": values}
                for name, values in self.values.items()
            ],
            "objectives": {"capacity": "maximize"},
            "groups": [self._group(cell) for cell in self.network.cells],
            "graph": {"edges": edges},
            "baseline": self.baseline,
            "constraints": constraints,
        }

    def kpis(self, configuration: Configuration) -> AreaKpis:
        """Any values can be simulated, listed or not. What is left out stays as it is live."""
        return self.network.kpis(self.network.settings(configuration))

    def tell(self, configuration: Configuration) -> dict[str, Any]:
        """The metrics `coverage` and `capacity`, and each area's part of both."""
        return self.kpis(configuration).tell(self.network.names)

    @cached_property
    def live_kpis(self) -> AreaKpis:
        return self.kpis({})

    def gain(self, configuration: Configuration) -> float:
        """Of capacity, as a share of the live one."""
        return float(self.kpis(configuration).capacity.sum() / self.live_kpis.capacity.sum() - 1)

    def kept_coverage(self, configuration: Configuration) -> Floats:
        """[cell] as a share of the live one. A cell that serves nothing loses nothing."""
        live = self.live_kpis.coverage
        now = self.kpis(configuration).coverage
        kept: Floats = np.divide(now, live, out=np.ones_like(live), where=live > 0)
        return kept

    def cost(self, configuration: Configuration) -> int:
        changed = (name for name, value in configuration.items() if value != self.baseline[name])
        return sum(self.costs[name] for name in changed)

    def _group(self, cell: Cell) -> dict[str, Any]:
        position = {key: getattr(cell, key) for key in ("latitude", "longitude", "azimuth")}
        return {
            "name": cell.name,
            "parameters": [parameter_name(cell, setting) for setting in self.settings],
            **{key: value for key, value in position.items() if value is not None},
        }
