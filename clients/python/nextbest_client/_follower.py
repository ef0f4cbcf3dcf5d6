"""The follower's problem at one of the leader's configurations, solved by SciPy's SLSQP.

An answer is held as shares: how far along its range, or its logarithmic one, each value lies.
"""

import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

try:
    import numpy as np
    import scipy.optimize
except ImportError as error:
    raise ImportError("Solving a follower needs SciPy: pip install scipy") from error

Values = dict[str, Any]
Shares = tuple[float, ...]
Measure = Callable[[Shares], float]

MAX_ITERATIONS = 100
PRECISION, TIE = 1e-10, 1e-8
"""Of the follower's value, as shares of its spread."""
MIN_SEPARATION = 1e-3
"""Answers that differ by less of every range are the same one."""


class Box:
    """The follower's parameters."""

    def __init__(self, parameters: Sequence[Mapping[str, Any]]) -> None:
        for each in parameters:
            if each.get("type") != "float" or each.get("step") is not None:
                raise ValueError(
                    f"SLSQP needs continuous parameters, and the follower's {each.get('name')!r} "
                    "is not one. Solve this follower yourself, and pass its answer to `tell`."
                )
            if each.get("when"):
                raise ValueError(
                    f"SLSQP needs all its parameters active, and the follower's {each['name']!r} "
                    "has a `when`. Solve this follower yourself, and pass its answer to `tell`."
                )
        if not parameters:
            raise ValueError("The follower needs at least one parameter.")
        self._parameters = parameters

    def __len__(self) -> int:
        return len(self._parameters)

    def values(self, shares: Shares) -> Values:
        values = {}
        for each, share in zip(self._parameters, shares, strict=True):
            low, high = each["low"], each["high"]
            value = low * (high / low) ** share if each.get("log") else low + share * (high - low)
            values[each["name"]] = float(min(max(value, low), high))
        return values

    def shares(self, values: Mapping[str, float]) -> Shares:
        shares = []
        for each in self._parameters:
            ends = each["low"], each["high"], values[each["name"]]
            low, high, value = map(math.log, ends) if each.get("log") else ends
            shares.append((value - low) / (high - low) if high > low else 0.0)
        return tuple(shares)

    def spread_starts(self, count: int, seed: str) -> list[Shares]:
        """A Latin hypercube. The same seed gives the same one, in any thread or process."""
        rng = np.random.default_rng(zlib.crc32(seed.encode()))
        strata = rng.permuted(np.tile(np.arange(count), (len(self), 1)), axis=1).T
        return [tuple(row) for row in ((strata + rng.random(strata.shape)) / count).tolist()]


class Follower:
    """Gathers answers that keep the constraints. Costs are minimised, and constraints at most 0."""

    def __init__(
        self, cost: Measure, constraints: Sequence[Measure], tolerance: float, probes: list[Shares]
    ) -> None:
        self.cost = cache(cost)
        self._constraints, self._tolerance = constraints, tolerance
        self._answers: list[Shares] = []
        # SLSQP's tolerances and first step are absolute, so it is given costs of about unit spread.
        self._spread = _spread([self.cost(probe) for probe in probes])

    def descend(self, start: Shares) -> None:
        if not self._keeps_constraints(start):
            # Where nothing is feasible, SLSQP would spend hundreds of calls on finding that out.
            start = _minimise(partial(_squared_distance, start), start, self._constraints, TIE)
            if not self._keeps_constraints(start):
                return
        answer = _minimise(lambda y: self.cost(y) / self._spread, start, self._constraints)
        if self._is_allowed(answer):
            self._answers.append(answer)

    def best(self) -> list[Shares]:
        """The different answers that tie for the least cost."""
        tied: list[Shares] = []
        # In the order found, so that a later copy of an answer costs the leader no second call.
        for answer in self._answers:
            is_new = all(
                np.abs(np.subtract(answer, other)).max() > MIN_SEPARATION for other in tied
            )
            if is_new and self._excess(answer) <= TIE:
                tied.append(answer)
        return tied

    def slide(self, start: Shares, favoured: Measure, constraints: Sequence[Measure]) -> Shares:
        """Where the best answers form a flat valley, the one that minimises `favoured`."""
        tied = self.best()
        middle = tuple(np.mean(tied, axis=0).tolist())
        if len(tied) < 2 or not self._ties(middle):
            return start
        spread = _spread([favoured(answer) for answer in tied])
        kept = [lambda y: self._excess(y) - TIE / 2, *self._constraints]
        # With a margin, as the study judges the leader's constraints without any tolerance.
        kept += [partial(_tightened, each, self._tolerance) for each in constraints]
        answer = _minimise(lambda y: favoured(y) / spread, start, kept, precision=TIE / 2)
        return answer if self._ties(answer) else start

    def _ties(self, answer: Shares) -> bool:
        return self._is_allowed(answer) and self._excess(answer) <= TIE

    def _excess(self, answer: Shares) -> float:
        return (self.cost(answer) - min(map(self.cost, self._answers))) / self._spread

    def _is_allowed(self, answer: Shares) -> bool:
        return self._keeps_constraints(answer) and math.isfinite(self.cost(answer))

    def _keeps_constraints(self, answer: Shares) -> bool:
        return all(constraint(answer) <= self._tolerance for constraint in self._constraints)


def _squared_distance(origin: Shares, answer: Shares) -> float:
    return math.dist(origin, answer) ** 2 / 2


def _tightened(constraint: Measure, margin: float, answer: Shares) -> float:
    return constraint(answer) + margin


def _spread(values: Sequence[float]) -> float:
    finite = [value for value in values if math.isfinite(value)]
    return max(finite, default=0.0) - min(finite, default=0.0) or 1.0


def _minimise(
    cost: Measure, start: Shares, constraints: Sequence[Measure], precision: float = PRECISION
) -> Shares:
    """Wherever SLSQP stops. Its own verdict is no guide: it often fails on the very optimum."""

    def margins(shares: Any) -> list[float]:
        answer = tuple(shares.tolist())
        return [-constraint(answer) for constraint in constraints]

    found = scipy.optimize.minimize(
        lambda shares: cost(tuple(shares.tolist())),
        start,
        method="SLSQP",
        bounds=[(0, 1)] * len(start),
        constraints=[{"type": "ineq", "fun": margins}] if constraints else [],
        options={"maxiter": MAX_ITERATIONS, "ftol": precision},
    ).x
    return tuple(found.clip(0, 1).tolist()) if np.isfinite(found).all() else start
