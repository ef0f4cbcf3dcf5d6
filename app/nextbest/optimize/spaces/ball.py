"""Balls in the L1 distance of a grid, where any change of an unordered axis is one step."""

import numpy as np

from nextbest.optimize.arrays import Flags, Levels

MAX_RADIUS = 2**60
MAX_SAMPLED_LEGS = 64


def list_ball(
    centre: Levels, sizes: Levels, ordered: Flags, radius: int, limit: int
) -> Levels | None:
    """(m, d) every point within `radius` of `centre`, itself included; None if over `limit`."""
    # Grow a tree with a layer per axis. Each node has a child, so a layer over the limit settles
    # the matter, and nothing larger than the limit is ever built.
    steps_left = np.array([min(radius, MAX_RADIUS)])
    layers = []
    for level, size, is_ordered in zip(centre, sizes, ordered, strict=True):
        reach = steps_left if is_ordered else np.where(steps_left > 0, size, 0)
        lowest = np.maximum(level - reach, 0)
        widths = np.minimum(level + reach, size - 1) - lowest + 1
        if widths.sum(dtype=np.float64) > limit:
            return None
        parents = np.repeat(np.arange(len(widths)), widths)
        levels = np.arange(len(parents)) + (lowest + widths - widths.cumsum())[parents]
        steps_left = steps_left[parents] - (abs(levels - level) if is_ordered else levels != level)
        layers.append((parents, levels))

    nodes = np.arange(len(steps_left))
    points = np.empty((len(nodes), len(centre)), dtype=np.int64)
    for axis, (parents, levels) in reversed(list(enumerate(layers))):
        points[:, axis] = levels[nodes]
        nodes = parents[nodes]
    return points


def sample_ball(
    centre: Levels,
    sizes: Levels,
    ordered: Flags,
    radius: int,
    count: int,
    rng: np.random.Generator,
) -> Levels:
    """(count, d) random points within `radius` of `centre`, with repeats."""
    radius = min(radius, sum(np.where(ordered, sizes - 1, 1).tolist()), MAX_RADIUS)
    legs = min(radius, 2 * len(centre), MAX_SAMPLED_LEGS)
    # Half of the walks go the whole way. The others are log-uniform in length, or the inside of
    # a wide ball would never be seen.
    shorter = np.ceil(float(radius) ** rng.random(count)).astype(np.int64)
    lengths = np.where(rng.random(count) < 0.5, radius, np.minimum(shorter, radius))[:, None]
    cuts = np.sort(rng.integers(lengths + 1, size=(count, legs - 1)))
    points = np.tile(centre, (count, 1))
    rows = np.arange(count)
    # One way along each axis, so that no leg of a walk undoes another.
    directions = 2 * rng.integers(2, size=points.shape, dtype=np.int8) - 1
    for steps in np.diff(cuts, prepend=0, append=lengths).T:
        axes = rng.integers(len(centre), size=count)
        levels = points[rows, axes]
        walked = np.clip(levels + steps * directions[rows, axes], 0, sizes[axes] - 1)
        redrawn = np.where(steps > 0, rng.integers(sizes[axes]), levels)
        points[rows, axes] = np.where(ordered[axes], walked, redrawn)
    return points
