"""The simulator as its callers see it: tilts in, reward out."""

from collections.abc import Mapping
from functools import cached_property

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from nextbest.problems.radio.adjacency import adjacency_graph
from nextbest.problems.radio.layout import Indices, draw_layout
from nextbest.problems.radio.links import build_links
from nextbest.problems.radio.propagation import (
    BANDWIDTH_MHZ,
    TILTS,
    USERS_PER_CELL,
    bits_per_hz,
    quality,
    signal_to_interference,
)

MAX_CELLS = 1000


class RadioNetwork:
    """A network of `cells` cells, of which the `adjustable` most central ones can be tilted.

    The seed and the number of cells fix the network, whichever cells are adjustable.
    Evaluating changes nothing, so threads can share one instance.
    """

    def __init__(self, seed: int, cells: int = 63, adjustable: int = 12) -> None:
        if not 1 <= cells <= MAX_CELLS:
            raise ValueError(f"cells must be from 1 to {MAX_CELLS}, not {cells}")
        if not 1 <= adjustable <= cells:
            raise ValueError(f"adjustable must be from 1 to cells ({cells}), not {adjustable}")
        rng = np.random.default_rng(seed)
        self.layout = draw_layout(cells, rng)
        #: The level in service for every cell of the layout, never the lowest or the highest.
        self.live_levels: Indices = rng.integers(1, len(TILTS) - 1, cells, dtype=np.intp)
        #: The names of the adjustable cells.
        self.cells = self.layout.cell_names[:adjustable]
        self.links = build_links(self.layout, self.live_levels, adjustable)

    @property
    def live_tilts(self) -> dict[str, int]:
        """The tilts in service at the adjustable cells."""
        return self.tilts_at(self.live_levels[: len(self.cells)])

    @cached_property
    def adjacency(self) -> nx.DiGraph:
        """The directed, weighted overlaps among all cells, at the live tilts."""
        return adjacency_graph(self.layout, self.live_levels)

    @cached_property
    def graph(self) -> nx.DiGraph:
        """The adjacency among the adjustable cells: the graph to give to a study."""
        # Not `subgraph`, whose order of nodes follows string hashes and so differs between runs.
        graph = self.adjacency.copy()
        graph.remove_nodes_from(self.layout.cell_names[len(self.cells) :])
        return graph

    def tilts_at(self, levels: ArrayLike) -> dict[str, int]:
        """Names a level for each adjustable cell as tilts by cell."""
        return dict(zip(self.cells, np.take(TILTS, self._checked(levels)).tolist(), strict=True))

    def reward(self, tilts: Mapping[str, float]) -> float:
        """The traffic-weighted mean of coverage and capacity, from 0 to 1. Higher is better."""
        if mismatched := tilts.keys() ^ set(self.cells):
            raise ValueError(f"missing or not adjustable: {', '.join(sorted(mismatched))}")
        for cell, tilt in tilts.items():
            if tilt not in TILTS:
                raise ValueError(f"the tilt of {cell} must be one of {TILTS}, not {tilt!r}")
        return self.reward_at([TILTS.index(tilts[cell]) for cell in self.cells])

    def reward_at(self, levels: ArrayLike) -> float:
        """The reward, given an index into `TILTS` for each adjustable cell."""
        received = self.links.received_mw(self._checked(levels))
        # Not a dot product: BLAS rounds differently with the number of its threads.
        weighted = self.layout.traffic * quality(*self.links.strongest_and_total_mw(received))
        return float(weighted.sum())

    def throughput_at(self, levels: ArrayLike) -> float:
        """The geometric mean of the users' Mbit/s, when each cell's users share its bandwidth.

        Less additive than the reward: a cell that takes over a pixel slows all its other users.
        """
        received = self.links.received_mw(self._checked(levels))
        serving, traffic = self.links.serving_cells(received), self.layout.traffic
        users = np.bincount(serving, traffic) * USERS_PER_CELL * len(self.layout.cell_names)
        sinr = signal_to_interference(*self.links.strongest_and_total_mw(received))
        megabits = BANDWIDTH_MHZ * bits_per_hz(sinr) / users[serving]
        return float(np.exp((traffic * np.log(megabits)).sum()))

    def _checked(self, levels: ArrayLike) -> Indices:
        array = np.asarray(levels)
        if array.shape != (len(self.cells),) or not np.isin(array, range(len(TILTS))).all():
            raise ValueError(f"expected {len(self.cells)} levels from 0 to {len(TILTS) - 1}")
        return array.astype(np.intp)
