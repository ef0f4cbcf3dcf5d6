"""A network some time later: its traffic has moved, and cells have come and gone."""

import math
from dataclasses import replace

import numpy as np

from nextbest.problems.radio.layout import shifted_traffic
from nextbest.problems.radio.network import RadioNetwork
from nextbest.problems.streams import Purpose, stream

TURN_DEG = (20.0, 60.0)


def with_shifted_traffic(
    network: RadioNetwork, seed: int, correlation: float = 0.8
) -> RadioNetwork:
    """A `correlation` of 1 leaves the traffic as it is, and one of 0 draws it anew."""
    if not 0 <= correlation <= 1:
        raise ValueError(f"correlation must be from 0 to 1, not {correlation}")
    rng = stream(seed, Purpose.TRAFFIC)
    return network.with_traffic(shifted_traffic(network.layout, correlation, rng))


def with_changed_cells(network: RadioNetwork, seed: int, share: float = 0.05) -> RadioNetwork:
    """That share of the adjustable cells, rounded up, changes in three ways by turns.

    One is replaced by a cell with a new name and azimuth, one is removed, and one is turned
    but keeps its name.
    """
    if not 0 <= share <= 1:
        raise ValueError(f"share must be from 0 to 1, not {share}")
    rng, layout = stream(seed, Purpose.CELLS), network.layout
    changed = rng.permutation(len(network.cells))[: math.ceil(share * len(network.cells))]
    replaced, removed = changed[::3], changed[1::3]
    azimuths = layout.cell_azimuths_deg.copy()
    azimuths[changed] += rng.choice([-1, 1], len(changed)) * rng.uniform(*TURN_DEG, len(changed))
    kept = np.delete(np.arange(len(azimuths)), removed)
    later = replace(
        layout,
        cell_names=tuple(layout.cell_names[cell] + "N" * (cell in replaced) for cell in kept),
        cell_sites=layout.cell_sites[kept],
        cell_azimuths_deg=azimuths[kept] % 360,
    )
    adjustable = len(network.cells) - len(removed)
    return RadioNetwork.of_layout(later, network.live_levels[kept], adjustable)
