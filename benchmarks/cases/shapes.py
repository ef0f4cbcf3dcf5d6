"""Problems whose front is known: small spaces that can be listed, and continuous ones.

All objectives are minimised.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.cases import Case, Configuration, Tell
from benchmarks.estimates import Floats
from nextbest.optimize.front import undominated
from nextbest.problems.streams import stream
from nextbest_client import categorical, ordinal, real

#: Takes places from 0 to 1, and a distance that is 1 on the front.
Shape = Callable[[Floats, float], list[float]]
#: The levels of each parameter. None is continuous.
Sizes = tuple[int | None, ...]

LABELS = (4, 4, 4, 5)


def convex(place: Floats, distance: float) -> list[float]:
    """ZDT1."""
    return [place[0], distance - np.sqrt(place[0] * distance)]


def concave(place: Floats, distance: float) -> list[float]:
    """ZDT2."""
    return [place[0], distance - place[0] ** 2 / distance]


def broken(place: Floats, distance: float) -> list[float]:
    """ZDT3, with half as many waves."""
    first, second = convex(place, distance)
    return [first, second - first * np.sin(5 * np.pi * first)]


def sphere(place: Floats, distance: float) -> list[float]:
    """DTLZ2, short of the pole, where all places would be one."""
    up, along = 0.4 * np.pi * place[0], 0.5 * np.pi * place[1]
    heights = np.cos(up) * np.cos(along), np.cos(up) * np.sin(along), np.sin(up)
    return [distance * round(height, 12) for height in heights]


def patches(place: Floats, distance: float) -> list[float]:
    """DTLZ7, whose front is in four pieces."""
    return [*place, 3 * (1 + distance) - place @ (1 + np.sin(3 * np.pi * place))]


@dataclass(frozen=True)
class KnownFront:
    parameters: list[dict[str, Any]]
    #: Of the parameters' values.
    costs: Callable[[Floats], Floats]
    #: [point, objective]. Of a continuous problem, only its two ends.
    front: Floats

    @property
    def case(self) -> Case:
        names = [f"cost{number}" for number in range(self.front.shape[1])]

        def simulate(at: Configuration, _: str | None) -> Tell:
            costs = self.costs(np.array([at[each["name"]] for each in self.parameters]))
            return {"metrics": dict(zip(names, costs.tolist(), strict=True))}

        objectives = dict.fromkeys(names, "minimize")
        return Case({"parameters": self.parameters, "objectives": objectives}, simulate)


def shaped(shape: Shape, places: Sizes, others: Sizes, seed: int) -> KnownFront:
    """Some parameters give a place along the front, and the others a distance from it. Each seed
    moves the optimum of those, and may turn any parameter round."""
    rng, sizes = stream(seed), (*places, *others)
    is_turned = rng.random(len(sizes)) < 0.5
    centre = np.array([rng.integers(n) / (n - 1) if n else rng.random() for n in others])

    def costs(values: Floats) -> Floats:
        place, rest = np.split(np.where(is_turned, 1 - values, values), [len(places)])
        return np.round(shape(place, 1 + 9 * np.square(rest - centre).mean()), 12)

    on_front = np.array([*itertools.product(*(np.linspace(0, 1, n or 2) for n in places))])
    on_front = np.hstack([on_front, np.tile(centre, (len(on_front), 1))])
    nearest = np.array([*map(costs, np.where(is_turned, 1 - on_front, on_front))])
    parameters = [
        ordinal(f"x{axis}", np.linspace(0, 1, n).tolist()) if n else real(f"x{axis}", 0, 1)
        for axis, n in enumerate(sizes)
    ]
    return KnownFront(parameters, costs, nearest[undominated(-nearest)])


def drawn(is_skewed: bool, seed: int) -> KnownFront:
    """Two opposed objectives, with random effects of each label and of pairs in a ring."""
    rng = stream(seed)
    levels = np.indices(LABELS)

    def effects() -> Floats:
        total = np.zeros(LABELS)
        for own, other in zip(levels, np.roll(levels, 1, axis=0), strict=True):
            draws = rng.normal(size=(max(LABELS), max(LABELS) + 1))
            total += draws[own, -1] + 0.3 * draws[own, other]
        return total / float(total.std())

    first = effects()
    table = np.stack([first, 0.8 * effects() - 0.6 * first], -1)
    table = np.exp(table) if is_skewed else table
    every = table.reshape(-1, 2)
    parameters = [categorical(f"x{axis}", range(n)) for axis, n in enumerate(LABELS)]
    return KnownFront(
        parameters, lambda at: table[tuple(at.astype(int))], every[undominated(-every)]
    )
