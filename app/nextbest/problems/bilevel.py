"""The bilevel problems TP1 to TP10 of Sinha, Malo and Deb.

Both levels minimise: the leader over x, and the follower over y. Constraints are at most 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Function = Callable[[Vector, Vector], Any]
"""Gives a number."""
Ranges = Sequence[tuple[float, float]]

FEASIBLE_WITHIN = 1e-6


@dataclass(frozen=True)
class BilevelProblem:
    x_ranges: Ranges
    y_ranges: Ranges
    leader: Function
    follower: Function
    optimum: float
    best_x: Sequence[float]
    linear: Sequence[tuple[Sequence[float], float]] = ()
    """Coefficients of x, and the most that the sum may be."""
    leader_constraints: Sequence[Function] = ()
    follower_constraints: Sequence[Function] = ()
    contenders: Callable[[Vector], Sequence[Sequence[float]]] | None = None
    """Answers that include the follower's best. Not needed for a linear or quadratic programme."""

    def exact_answer(self, x: Vector) -> Vector | None:
        """The follower's best, found by no iterative solver, so that it can judge one."""
        listed = self.contenders(x) if self.contenders else self._stationary_points(x)
        allowed = [y for y in map(np.array, listed) if self.follower_may(x, y)]
        return min(allowed, key=lambda y: self.follower(x, y), default=None)

    def follower_may(self, x: Vector, y: Vector) -> bool:
        return bool(self._follower_limits(x, y).max() <= FEASIBLE_WITHIN)

    def _follower_limits(self, x: Vector, y: Vector) -> Vector:
        low, high = np.transpose(self.y_ranges)
        return np.array([*(low - y), *(y - high), *(c(x, y) for c in self.follower_constraints)])

    def _stationary_points(self, x: Vector) -> list[Vector]:
        """On each face of the follower's polytope. Differences of a quadratic are exact."""
        f, units = self.follower, np.eye(len(self.y_ranges))
        origin = np.zeros(len(units))
        slope = np.array([f(x, u) - f(x, -u) for u in units]) / 2
        bend = np.array([[f(x, u + v) - f(x, u) - f(x, v) for u in units] for v in units])
        bend += f(x, origin)
        offsets = self._follower_limits(x, origin)
        normals = np.array([self._follower_limits(x, u) - offsets for u in units]).T
        points = []
        for count in range(len(units) + 1):
            for face in map(list, combinations(range(len(offsets)), count)):
                system = np.block(
                    [[bend, normals[face].T], [normals[face], np.zeros((count,) * 2)]]
                )
                solution = np.linalg.lstsq(system, -np.concatenate([slope, offsets[face]]))[0]
                points.append(solution[: len(units)])
        return points


def _ratio(x: Vector, y: Vector) -> float:
    return float((x + y).prod() / (1 + x @ y))


def _griewank(z: Vector) -> float:
    return float(1 + z @ z / 4000 - np.cos(z / np.sqrt(np.arange(1, len(z) + 1))).prod())


def _multimodal(size: int, follower: Function) -> BilevelProblem:
    return BilevelProblem(
        x_ranges=[(-1, 1)] * size,
        y_ranges=[(-np.pi, np.pi)] * size,
        leader=lambda x, y: abs(x - 1).sum() + abs(y).sum(),
        follower=follower,
        optimum=0,
        best_x=[1] * size,
        contenders=lambda x: [[0] * size],
    )


_TP2 = BilevelProblem(
    x_ranges=[(0, 50)] * 2,
    y_ranges=[(-10, 20)] * 2,
    leader=lambda x, y: 2 * x.sum() - 3 * y.sum() - 60,
    leader_constraints=[lambda x, y: x.sum() + y[0] - 2 * y[1] - 40],
    follower=lambda x, y: ((y - x + 20) ** 2).sum(),
    follower_constraints=[lambda x, y: 10 + 2 * y[0] - x[0], lambda x, y: 10 + 2 * y[1] - x[1]],
    optimum=0,
    best_x=[0, 30],
)

TP: dict[str, BilevelProblem] = {
    "tp1": BilevelProblem(
        x_ranges=[(-30, 30), (-30, 15)],
        y_ranges=[(0, 10)] * 2,
        leader=lambda x, y: (x[0] - 30) ** 2 + (x[1] - 20) ** 2 + 20 * (y[1] - y[0]),
        linear=[([-1, -2], -30), ([1, 1], 25)],
        follower=lambda x, y: ((x - y) ** 2).sum(),
        optimum=225,
        best_x=[20, 5],
    ),
    "tp2": _TP2,
    "tp3": BilevelProblem(
        x_ranges=[(0, 10)] * 2,
        y_ranges=[(0, 10)] * 2,
        leader=lambda x, y: y[1] ** 2 - 4 * y[0] - x[0] ** 2 - 3 * x[1] ** 2,
        leader_constraints=[lambda x, y: x[0] ** 2 + 2 * x[1] - 4],
        follower=lambda x, y: 2 * x[0] ** 2 + y[0] ** 2 - 5 * y[1],
        follower_constraints=[
            lambda x, y: 2 * y[0] - y[1] + 2 * x[0] - x @ x - 3,
            lambda x, y: 4 * y[1] - 3 * y[0] - x[1] + 4,
        ],
        optimum=-19.5 + (29 / 32) ** 2,
        best_x=[0, 2],
    ),
    "tp4": BilevelProblem(
        x_ranges=[(0, 1)] * 2,
        y_ranges=[(0, 1)] * 3,
        leader=lambda x, y: y @ [4, -40, -4] - x @ [8, 4],
        follower=lambda x, y: x @ [1, 2] + y @ [1, 1, 2],
        follower_constraints=[
            lambda x, y: y @ [-1, 1, 1] - 1,
            lambda x, y: y @ [-1, 2, -0.5] + 2 * x[0] - 1,
            lambda x, y: y @ [2, -1, -0.5] + 2 * x[1] - 1,
        ],
        optimum=-29.2,
        best_x=[0, 0.9],
    ),
    "tp5": BilevelProblem(
        x_ranges=[(0, 10)] * 2,
        y_ranges=[(0, 10)] * 2,
        leader=lambda x, y: x @ x / 10 + y @ y / 2 - y @ [3, 4],
        follower=lambda x, y: y @ [[1, 3], [3, 10]] @ y / 2 + y @ [[-1, 2], [3, -3]] @ x,
        follower_constraints=[
            lambda x, y: y[1] - 0.333 * y[0] - 2,
            lambda x, y: y[0] - 0.333 * y[1] - 2,
        ],
        optimum=-3.6,
        best_x=[2, 0],
    ),
    "tp6": BilevelProblem(
        x_ranges=[(0, 2)],
        y_ranges=[(0, 2)] * 2,
        leader=lambda x, y: (x[0] - 1) ** 2 + 2 * (y[0] - x[0]),
        follower=lambda x, y: (2 * y[0] - 4) ** 2 + (2 * y[1] - 1) ** 2 + x[0] * y[0],
        follower_constraints=[
            lambda x, y: y @ [5, 4] + 4 * x[0] - 12,
            lambda x, y: y @ [-5, 4] - 4 * x[0] + 4,
            lambda x, y: y @ [-4, 5] + 4 * x[0] - 4,
            lambda x, y: y @ [4, 5] - 4 * x[0] - 4,
        ],
        optimum=-98 / 81,
        best_x=[17 / 9],
    ),
    "tp7": BilevelProblem(
        x_ranges=[(0, 10)] * 2,
        y_ranges=[(0, 10)] * 2,
        leader=lambda x, y: -_ratio(x, y),
        linear=[([1, -1], 0)],
        leader_constraints=[lambda x, y: x @ x - 100],
        follower=_ratio,
        follower_constraints=[lambda x, y: y[0] - x[0], lambda x, y: y[1] - x[1]],
        optimum=-100 / 51,
        best_x=[50**0.5] * 2,
        contenders=lambda x: [[0, 0], [x[0], 0], [0, x[1]], x.tolist()],
    ),
    "tp8": replace(_TP2, leader=lambda x, y: abs(_TP2.leader(x, y))),
    "tp9": _multimodal(5, lambda x, y: np.exp(_griewank(y) * (x @ x))),
    "tp10": _multimodal(10, lambda x, y: np.exp(_griewank(x * y))),
}
