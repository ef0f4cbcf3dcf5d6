"""Simulators that misbehave, each drawn from a seed. All are minimised.

A position has a coordinate from 0 to 1 for each parameter. Functions take (..., d) of them.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import scipy.optimize

from benchmarks.estimates import Floats
from nextbest_client import categorical, ordinal, real

Function = Callable[[Floats], Any]
Shape = Literal["plane", "ball", "corner", "product"]

SAMPLES, FEW_SAMPLES, POLISHED = 20_000, 40, 4
ONE_IN = 5
QUIET, LOUD, LOUD_SHARE = 0.01, 0.5, 0.25
"""Standard deviations, as shares of the range of the results; and how much of an axis is loud."""
FLAT, RIM = 1.0, 40.0


@dataclass(frozen=True)
class Space:
    #: For each parameter, its count of values, or 0 if it is real.
    levels: tuple[int, ...]
    #: Whether the first one's values are labels.
    has_switch: bool = False

    @property
    def parameters(self) -> list[dict[str, Any]]:
        kinds = [categorical if self.has_switch else ordinal] + [ordinal] * (len(self.levels) - 1)
        return [
            kind(f"x{axis}", range(count)) if count else real(f"x{axis}", 0, 1)
            for axis, (kind, count) in enumerate(zip(kinds, self.levels, strict=True))
        ]

    def position(self, configuration: Mapping[str, Any]) -> Floats:
        values = [configuration[f"x{axis}"] for axis in range(len(self.levels))]
        return np.array(values / np.maximum(np.array(self.levels) - 1, 1))

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        shares, levels = rng.random((count, len(self.levels))), np.array(self.levels)
        return np.where(levels > 0, np.floor(shares * levels) / np.maximum(levels - 1, 1), shares)

    def lowest(self, function: Function, margin: Function) -> float:
        """Where the margin is not negative. The best of a sample are polished on real axes."""
        if all(self.levels):
            axes = np.meshgrid(*(np.linspace(0, 1, count) for count in self.levels))
            points = np.stack(axes, -1).reshape(-1, len(self.levels))
        else:
            points = self.sample(SAMPLES, np.random.default_rng(0))
        points = points[margin(points) >= 0]
        values = function(points)
        lowest = float(values.min())
        for start in [] if all(self.levels) else points[values.argsort()[:POLISHED]]:
            bounds = [(at, at) if n else (0, 1) for at, n in zip(start, self.levels, strict=True)]
            found = scipy.optimize.minimize(
                function, start, bounds=bounds, constraints={"type": "ineq", "fun": margin}
            )
            lowest = min(lowest, found.fun) if margin(found.x) > -1e-6 else lowest
        return lowest


@dataclass(frozen=True)
class Simulator:
    space: Space
    truth: Function
    #: What is added to the result of a trial, from its position and its place in the study.
    error: Callable[[Floats, int], float] = lambda _position, _place: 0.0
    #: Negative where there is no result.
    margin: Function = lambda at: 1 + 0 * at[..., 0]
    #: Where a study may be fooled: in the loud region, or on the flat side.
    is_trap: Function = lambda _position: False

    @cached_property
    def lowest(self) -> float:
        return self.space.lowest(self.truth, self.margin)

    def regret(self, position: Floats) -> float:
        """0 at the optimum, and 1 at the mean of random configurations."""
        typical = self.truth(self.space.sample(SAMPLES, np.random.default_rng(0))).mean()
        return max(0.0, float((self.truth(position) - self.lowest) / (typical - self.lowest)))

    @cached_property
    def range(self) -> float:
        """Of about as many random results as a study has."""
        return float(np.ptp(self.truth(self.space.sample(FEW_SAMPLES, np.random.default_rng(0)))))


def clean(space: Space, seed: int) -> Simulator:
    """A tilted bowl with ripples, which no quadratic fits."""
    rng, d = np.random.default_rng(seed), len(space.levels)
    centre, waves = rng.uniform(0.3, 0.7, d), rng.normal(0, 5 / math.sqrt(d), (d, d))
    bowl = _bowl(centre, rng)
    return Simulator(space, lambda at: bowl(at) + (1 - np.cos((at - centre) @ waves)).sum(-1) / 20)


def spoilt(sign: int, space: Space, seed: int) -> Simulator:
    """Of every five trials, one is off by about the range of the others. Upwards looks bad."""
    simulator = clean(space, seed)

    def error(_position: Floats, place: int) -> float:
        rng = np.random.default_rng([seed, place // ONE_IN, 1])
        is_spoilt = place % ONE_IN == rng.integers(ONE_IN)
        return float(is_spoilt * sign * simulator.range * rng.uniform(0.7, 1.3))

    return replace(simulator, error=error)


def unevenly_noisy(space: Space, seed: int) -> Simulator:
    """Loud at one end of one axis, away from the optimum."""
    simulator, rng = clean(space, seed), np.random.default_rng([seed, 1])
    axis, end = rng.integers(len(space.levels)), rng.integers(2)

    def is_loud(position: Floats) -> bool:
        return bool(abs(position[axis] - end) < LOUD_SHARE)

    def error(position: Floats, place: int) -> float:
        sd = simulator.range * (LOUD if is_loud(position) else QUIET)
        return float(np.random.default_rng([seed, place, 2]).normal(0, sd))

    return replace(simulator, error=error, is_trap=is_loud)


def crashing(shape: Shape, space: Space, seed: int) -> Simulator:
    """The bottom of a bowl lies in the region that crashes, so the optimum is at its edge."""
    rng, d = np.random.default_rng(seed), len(space.levels)
    is_flipped, order = rng.random(d) < 0.5, rng.permutation(d)
    centre, normal = rng.uniform(0.75, 0.95, d), rng.dirichlet(np.full(d, 3.0))
    bowl, depth = _bowl(centre, rng), rng.uniform(0.2, 0.3)
    margins: dict[Shape, Function] = {
        "plane": lambda at: (centre - at) @ normal - depth,
        "ball": lambda at: np.linalg.norm(at - centre, axis=-1) - depth * math.sqrt(d),
        "corner": lambda at: (centre - at)[..., :2].max(-1) - 1.5 * depth,
        "product": lambda at: (centre[:2] - depth).prod() - at[..., :2].prod(-1),
    }

    def moved(function: Function) -> Function:
        return lambda at: function(np.where(is_flipped, 1 - at, at)[..., order])

    return Simulator(space, moved(bowl), margin=moved(margins[shape]))


def flat(space: Space, seed: int, noise: float = 0.0) -> Simulator:
    """A bowl from 40 down to 0 at one value of the first parameter, and 1 at the others.

    If that is no switch, the bowl has one half of its range. `noise` is the flat side's sd.
    """
    rng, count = np.random.default_rng(seed), space.levels[0]
    inner = (each for each in space.sample(SAMPLES, rng) if (abs(each[1:] - 0.5) < 0.4).all())
    bottom = next(each for each in inner if space.has_switch or abs(each[0] - 0.5) > 0.15)
    weights = rng.uniform(0.5, 1.5, len(bottom))
    weights[0] *= not space.has_switch
    reach = np.maximum(bottom, 1 - bottom)
    reach[0] = max(abs(bottom[0] - 0.5), 0.5 - abs(bottom[0] - 0.5))

    def is_flat(at: Floats) -> Any:
        if space.has_switch:
            return abs(at[..., 0] - bottom[0]) > 0.5 / count
        return (at[..., 0] > 0.5) != (bottom[0] > 0.5)

    def truth(at: Floats) -> Any:
        bowl = RIM * np.square(at - bottom) @ weights / (np.square(reach) @ weights)
        return np.where(is_flat(at), FLAT, bowl)

    def error(position: Floats, place: int) -> float:
        return float(is_flat(position) * np.random.default_rng([seed, place]).normal(0, noise))

    return Simulator(space, truth, error, is_trap=is_flat)


def _bowl(centre: Floats, rng: np.random.Generator) -> Function:
    d = len(centre)
    axes = np.linalg.qr(rng.normal(size=(d, d)))[0] * rng.uniform(0.7, 1.4, d)
    return lambda at: np.square((at - centre) @ axes).sum(-1)
