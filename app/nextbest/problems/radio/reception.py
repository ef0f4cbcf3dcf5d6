"""What each pixel hears, kept up to date while a search changes one cell at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextbest.problems.radio.layout import Floats, Indices

#: The strongest and the total power, from what is received on the links of those pixels.
Combine = Callable[[Floats, Indices | slice], tuple[Floats, Floats]]


class Reception:
    def __init__(self, link_cells: NDArray[Any], cells: int, combine: Combine) -> None:
        self._combine = combine
        ends = np.bincount(link_cells.ravel(), minlength=cells).cumsum()
        by_cell = np.split(np.argsort(link_cells, axis=None, kind="stable"), ends[:-1])
        #: For each cell, its links and their pixels.
        self.reach = [np.divmod(flat, link_cells.shape[1]) for flat in by_cell]

    def start(self, received_mw: Floats) -> None:
        self._received = received_mw
        self.strongest, self.total = self._combine(received_mw, slice(None))

    def without(self, links: Indices, pixels: Indices, own_mw: Floats) -> tuple[Floats, Floats]:
        """The strongest and the total power at those pixels, but for what those links bring."""
        strongest, total = self.strongest[pixels], self.total[pixels] - own_mw
        served = np.flatnonzero(own_mw == strongest)
        others = self._received.take(pixels[served], axis=1)
        others[links[served], np.arange(len(served))] = 0
        strongest[served], total[served] = self._combine(others, pixels[served])
        return strongest, total

    def change(self, cell: int, own_mw: Floats) -> None:
        """`own_mw` is what the cell now brings to each pixel of its reach."""
        links, pixels = self.reach[cell]
        strongest, total = self.without(links, pixels, self._received[links, pixels])
        self.strongest[pixels], self.total[pixels] = np.maximum(strongest, own_mw), total + own_mw
        self._received[links, pixels] = own_mw
