"""The simulator as its callers see it: tilts in, reward out."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from nextbest.problems.radio.adjacency import adjacency_graph
from nextbest.problems.radio.layout import PIXEL_M, Floats, Indices, Layout, draw_layout
from nextbest.problems.radio.links import build_links
from nextbest.problems.radio.propagation import (
    BANDWIDTH_MHZ,
    TILTS,
    USERS_PER_CELL,
    bits_per_hz,
    coverage_and_capacity,
    quality,
    signal_to_interference,
)
from nextbest.problems.radio.resolution import resampled

MAX_CELLS = 1000

#: A pixel counts for the cell that serves it at the live tilts, or at the tilts evaluated.
Attribution = Literal["area", "serving"]


@dataclass(frozen=True)
class Kpis:
    """Traffic-weighted means from 0 to 1. The reward is the mean of the other two."""

    reward: float
    coverage: float
    capacity: float
    #: What each cell, adjustable or not, adds to the reward, the coverage and the capacity.
    parts: dict[str, float]
    coverage_parts: dict[str, float]
    capacity_parts: dict[str, float]


def draw_network(seed: int, cells: int, resolution: float = PIXEL_M) -> tuple[Layout, Indices]:
    """A layout, and the level in service for each of its cells."""
    rng = np.random.default_rng(seed)
    layout = resampled(draw_layout(cells, rng), resolution)
    return layout, rng.integers(1, len(TILTS) - 1, cells, dtype=np.intp)


class RadioNetwork:
    """A network of `cells` cells, of which the `adjustable` most central ones can be tilted.

    The seed and the number of cells fix the network, whichever cells are adjustable.
    Evaluating changes nothing, so threads can share one instance.
    """

    def __init__(
        self, seed: int, cells: int = 63, adjustable: int = 12, resolution: float = PIXEL_M
    ) -> None:
        """`resolution` is the width of a pixel in metres. Time goes with their count."""
        if not 1 <= cells <= MAX_CELLS:
            raise ValueError(f"cells must be from 1 to {MAX_CELLS}, not {cells}")
        if not 1 <= adjustable <= cells:
            raise ValueError(f"adjustable must be from 1 to cells ({cells}), not {adjustable}")
        self._build(*draw_network(seed, cells, resolution), adjustable)

    def _build(self, layout: Layout, live_levels: Indices, adjustable: int) -> None:
        self.layout = layout
        #: The level in service for every cell of the layout.
        self.live_levels = live_levels
        #: The names of the adjustable cells.
        self.cells = layout.cell_names[:adjustable]
        self.links = build_links(layout, live_levels, adjustable)

    @classmethod
    def of_layout(cls, layout: Layout, live_levels: Indices, adjustable: int) -> Self:
        """The first `adjustable` cells of the layout are the adjustable ones."""
        network = cls.__new__(cls)
        network._build(layout, live_levels, adjustable)
        return network

    def with_traffic(self, traffic: Floats) -> Self:
        """The same cells, with these amounts of traffic by pixel. It shares their tables."""
        if traffic.shape != self.layout.traffic.shape or traffic.min() < 0 or not traffic.sum() > 0:
            raise ValueError(f"expected {len(self.layout.traffic)} amounts of traffic, from 0 up")
        network = copy.copy(self)
        network.layout = replace(self.layout, traffic=traffic / traffic.sum())
        return network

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

    def levels_of(self, tilts: Mapping[str, float]) -> list[int]:
        """The reverse of `tilts_at`."""
        if mismatched := tilts.keys() ^ set(self.cells):
            raise ValueError(f"missing or not adjustable: {', '.join(sorted(mismatched))}")
        for cell, tilt in tilts.items():
            if tilt not in TILTS:
                raise ValueError(f"the tilt of {cell} must be one of {TILTS}, not {tilt!r}")
        return [TILTS.index(tilts[cell]) for cell in self.cells]

    def reward(self, tilts: Mapping[str, float]) -> float:
        """The traffic-weighted mean of coverage and capacity, from 0 to 1. Higher is better."""
        return self.reward_at(self.levels_of(tilts))

    def kpis(self, tilts: Mapping[str, float], by: Attribution = "serving") -> Kpis:
        return self.kpis_at(self.levels_of(tilts), by)

    def kpis_at(self, levels: ArrayLike, by: Attribution = "serving") -> Kpis:
        """The reward, what it is made of, and where it arises."""
        received, traffic = self.links.received_mw(self._checked(levels)), self.layout.traffic
        covered, rate = coverage_and_capacity(*self.links.strongest_and_total_mw(received))
        owners = self._areas if by == "area" else self.links.serving_cells(received)
        names = self.layout.cell_names
        amounts = [traffic * each for each in ((covered + rate) / 2, covered, rate)]
        reward, coverage, capacity = (float(each.sum()) for each in amounts)
        by_cell = [
            dict(zip(names, np.bincount(owners, each, len(names)).tolist(), strict=True))
            for each in amounts
        ]
        return Kpis(reward, coverage, capacity, *by_cell)

    @cached_property
    def _areas(self) -> Indices:
        return self.links.serving_cells(self.links.received_mw(self.live_levels[: len(self.cells)]))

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
