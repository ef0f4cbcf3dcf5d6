"""Test functions of continuous and mixed parameters, to be minimised. Each seed moves the optimum.

Parameters are described as the HTTP API takes them.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextbest.problems.streams import stream

Vector = NDArray[np.float64]
Configuration = Mapping[str, Any]

MAX_SHIFT = 0.1
"""Of a range. Any further, and an optimum would leave the box."""

BRANIN_MINIMUM = 5 / (4 * math.pi)
HARTMANN_3_MINIMUM = -3.862779787332663
HARTMANN_6_MINIMUM = -3.322368011415515

_DEPTHS = np.array([1.0, 1.2, 3.0, 3.2])
_STEEPNESS = {
    3: np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]]),
    6: np.array(
        [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ]
    ),
}
_CENTRES = {
    3: np.array([[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]),
    6: np.array(
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ]
    ),
}


@dataclass(frozen=True)
class Function:
    parameters: Sequence[Mapping[str, Any]]
    evaluate: Callable[[Configuration], float]
    minimum: float


def branin(shares: Vector) -> float:
    """On the unit square."""
    x, y = 15 * shares[0] - 5, 15 * shares[1]
    valley = y - 5.1 * (x / (2 * math.pi)) ** 2 + 5 * x / math.pi - 6
    return float(valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10)


def hartmann(shares: Vector, depth_errors: Vector | float = 0.0) -> float:
    """On the unit cube, in 3 or 6 dimensions. A cheap model of it gets its four wells wrong."""
    offsets = shares - _CENTRES[len(shares)] / 1e4
    return -float((_DEPTHS + depth_errors) @ np.exp(-(_STEEPNESS[len(shares)] * offsets**2).sum(1)))


def embedded(
    function: Callable[[Vector], float], minimum: float, used: int, dimension: int, seed: int
) -> Function:
    """The function of `used` parameters, picked at random, each shifted and perhaps mirrored."""
    rng = stream(seed)
    names = [f"x{number:02}" for number in range(1, dimension + 1)]
    picked, move = rng.permutation(names)[:used].tolist(), _mover(used, rng)
    return Function(
        [{"name": name, "type": "float", "low": 0.0, "high": 1.0} for name in names],
        lambda values: function(move(np.array([values[name] for name in picked]))),
        minimum,
    )


def mixed(seed: int) -> Function:
    """Hartmann-3 of a float, a log-scaled float and a wide integer, with four more parameters.

    Each label has a cost, the material also shifts the optimum, and the best `gain` follows `size`.
    """
    rng = stream(seed)
    materials, modes, sizes = list("abcde"), list("xyz"), [1, 2, 4, 8, 16, 32, 64, 128]
    costs = dict(zip(materials, rng.permutation([0, 0.2, 0.4, 0.7, 1.0]), strict=True))
    costs |= dict(zip(modes, rng.permutation([0, 0.3, 0.6]), strict=True))
    shifts = dict(zip(materials, rng.uniform(-0.15, 0.15, len(materials)), strict=True))
    move, best_size, best_gain = _mover(3, rng), rng.integers(1, 7), rng.uniform(-0.5, 0.5)

    def evaluate(values: Configuration) -> float:
        shares = np.array([values["count"] / 1e6, values["mix"], math.log10(values["rate"]) / -4])
        shares[1] += shifts[values["material"]]
        size = (math.log2(values["size"]) - best_size) / 7
        rest = 2 * size**2 + (values["gain"] - best_gain - size) ** 2 / 2
        return float(
            hartmann(move(shares)) + rest + costs[values["material"]] + costs[values["mode"]]
        )

    parameters: list[dict[str, Any]] = [
        {"name": "mix", "type": "float", "low": 0.0, "high": 1.0},
        {"name": "gain", "type": "float", "low": -1.0, "high": 1.0},
        {"name": "rate", "type": "float", "low": 1e-4, "high": 1.0, "log": True},
        {"name": "count", "type": "integer", "low": 0, "high": 10**6},
        {"name": "size", "type": "ordinal", "values": sizes},
        {"name": "material", "type": "categorical", "values": materials},
        {"name": "mode", "type": "categorical", "values": modes},
    ]
    return Function(parameters, evaluate, HARTMANN_3_MINIMUM)


def _mover(dimension: int, rng: np.random.Generator) -> Callable[[Vector], Vector]:
    mirrored, shifts = rng.random(dimension) < 0.5, rng.uniform(-MAX_SHIFT, MAX_SHIFT, dimension)
    return lambda shares: np.where(mirrored, 1 - shares, shares) + shifts


FUNCTIONS: dict[str, Callable[[int], Function]] = {
    "branin": lambda seed: embedded(branin, BRANIN_MINIMUM, 2, 2, seed),
    "hartmann-6": lambda seed: embedded(hartmann, HARTMANN_6_MINIMUM, 6, 6, seed),
    "mixed": mixed,
    "hartmann-6-in-50": lambda seed: embedded(hartmann, HARTMANN_6_MINIMUM, 6, 50, seed),
}
