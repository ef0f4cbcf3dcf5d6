"""Problems whose optimum lies beyond one of their first ranges. All are maximised."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.optimize

from nextbest.problems.continuous import Vector, embedded, hartmann
from nextbest.problems.radio import TILTS, RadioNetwork, best_known

MARGINS = (0.1, 0.3)
"""How far the first range ends from the optimum, as a share of the whole one."""
CLIMBS, NETWORK_CLIMBS = 40, 50
STEPS = 12

Parameter = dict[str, Any]


@dataclass(frozen=True)
class Widening:
    wide: Sequence[Parameter]
    cut: Parameter
    """What the study has at first, in place of the parameter of this name."""
    tell: Callable[[Mapping[str, Any]], dict[str, Any]]
    optimum: float
    fields: Mapping[str, Any] = field(default_factory=dict)

    @property
    def narrow(self) -> list[Parameter]:
        return [self.cut if each["name"] == self.cut["name"] else each for each in self.wide]


def hartmann_cube(dimension: int, seed: int, steps: int | None = None) -> Widening:
    function = embedded(hartmann, np.nan, dimension, dimension, seed)
    names = [each["name"] for each in function.parameters]

    def height(shares: Vector) -> float:
        return -function.evaluate(dict(zip(names, shares, strict=True)))

    return _in_cube(height, dimension, seed, steps)


def ridge(dimension: int, seed: int, steps: int | None = None) -> Widening:
    """A rippled quadratic along random directions, so the others must follow the wider one."""
    rng = np.random.default_rng(seed)
    peak, turn = (
        rng.uniform(0.1, 0.9, dimension),
        np.linalg.qr(rng.normal(size=(dimension,) * 2))[0],
    )
    steepness = np.geomspace(1, 3, dimension)

    def height(shares: Vector) -> float:
        offsets = steepness * (turn @ (shares - peak))
        return -float(offsets @ offsets + 0.05 * (1 - np.cos(5 * offsets)).sum())

    return _in_cube(height, dimension, seed, steps)


def second_peak(dimension: int, seed: int) -> Widening:
    """The first range holds a peak of its own, and nothing there points to the higher one."""
    rng = np.random.default_rng(seed)
    first = np.append(0.25, rng.uniform(0.25, 0.75, dimension - 1))
    second = np.append(rng.uniform(0.75, 0.9), first[1:] + rng.uniform(-0.2, 0.2, dimension - 1))

    def height(shares: Vector) -> float:
        squares = [((shares - peak) ** 2).sum() for peak in (first, second)]
        return float(np.exp(-squares[0] / 0.1) + 1.5 * np.exp(-squares[1] / 0.05))

    return _in_cube(height, dimension, seed, None, first_range=(0, 0.5))


def network(seed: int, has_parts: bool) -> Widening:
    """The cell that loses most by it lacks its best tilt, and those beyond."""
    radio = RadioNetwork(seed, 21, 21) if has_parts else RadioNetwork(seed, 63, 12)
    best, optimum = best_known(radio, NETWORK_CLIMBS)
    left = {
        cell: max([t for t in TILTS if t < tilt], [t for t in TILTS if t > tilt], key=len)
        for cell, tilt in best.items()
    }
    cell = min(best, key=lambda cell: max(radio.reward(best | {cell: t}) for t in left[cell]))

    def tell(tilts: Mapping[str, Any]) -> dict[str, Any]:
        kpis = radio.kpis(tilts, "area")
        return {"value": kpis.reward, "parts": kpis.parts if has_parts else None}

    wide = [{"name": name, "type": "ordinal", "values": list(TILTS)} for name in radio.cells]
    cut = {"name": cell, "type": "ordinal", "values": left[cell]}
    return Widening(wide, cut, tell, optimum, {"graph": radio.graph})


def _in_cube(
    height: Callable[[Vector], float],
    dimension: int,
    seed: int,
    steps: int | None,
    first_range: tuple[float, float] | None = None,
) -> Widening:
    """Of floats from 0 to 1, or of integers from 0 to `steps`. The first of them is cut."""
    rng, names = np.random.default_rng([seed, 1]), [f"x{number}" for number in range(dimension)]
    climbs = (
        scipy.optimize.minimize(lambda x: -height(x), start, bounds=[(0, 1)] * dimension).x
        for start in rng.random((CLIMBS, dimension))
    )
    peak, margin = max(climbs, key=height), rng.uniform(*MARGINS)
    low, high = first_range or ((0, peak[0] - margin) if peak[0] > 0.5 else (peak[0] + margin, 1))
    whole: Parameter = {"type": "float", "low": 0, "high": 1}
    if steps:
        peak = _best_corner(height, peak * steps, steps)
        whole, low, high = whole | {"type": "integer", "high": steps}, low * steps, high * steps
        low, high = int(np.ceil(low)), int(high)

    def tell(values: Mapping[str, Any]) -> dict[str, Any]:
        return {"value": height(np.array([values[name] for name in names]) / (steps or 1))}

    wide = [whole | {"name": name} for name in names]
    return Widening(wide, wide[0] | {"low": low, "high": high}, tell, height(peak))


def _best_corner(height: Callable[[Vector], float], levels: Vector, steps: int) -> Vector:
    """The highest of the grid's points around these."""
    corners = np.indices((2,) * len(levels)).reshape(len(levels), -1).T + np.floor(levels)
    best: Vector = max(corners.clip(0, steps) / steps, key=height)
    return best
