"""Precomputed received powers, so that a reward costs one look-up a link."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextbest.problems.radio.layout import Floats, Indices, Layout
from nextbest.problems.radio.propagation import TILTS, Paths, from_db

# Keeps time and memory linear in the size of the network. With up to this many adjustable cells
# nothing is left out; with more, a pixel's far-off cells interfere as they do at their live tilts.
LINKS_PER_PIXEL = 63
PIXELS_PER_CHUNK = 256


@dataclass(frozen=True)
class Links:
    """Each pixel's links to the adjustable cells that reach it, and a background of all others."""

    cells: Indices  # [link, pixel]
    power_mw: Floats  # [level, link, pixel]
    background_strongest_cell: Indices  # [pixel]
    background_strongest_mw: Floats  # [pixel]
    background_total_mw: Floats  # [pixel]

    def received_mw(self, levels: Indices) -> Floats:
        """The power on every link when the adjustable cells are at these levels: [link, pixel]."""
        flat_indices = (levels * self.cells.size)[self.cells]
        flat_indices += self._places
        return self.power_mw.take(flat_indices)

    @cached_property
    def _places(self) -> Indices:
        return np.arange(self.cells.size).reshape(self.cells.shape)

    def strongest_and_total_mw(
        self, received_mw: Floats, pixels: Indices | slice = slice(None)
    ) -> tuple[Floats, Floats]:
        """Combines what those pixels receive on their links with their background."""
        return (
            np.maximum(received_mw.max(axis=0), self.background_strongest_mw[pixels]),
            received_mw.sum(axis=0) + self.background_total_mw[pixels],
        )

    def serving_cells(self, received_mw: Floats) -> Indices:
        """The strongest cell at each pixel, adjustable or not.

        A site's sectors tie wherever their pattern loss is at its cap. Then the first one serves.
        """
        strongest = np.maximum(received_mw.max(axis=0), self.background_strongest_mw)
        from_background = self.background_strongest_mw == strongest
        serving = np.where(from_background, self.background_strongest_cell, np.iinfo(np.intp).max)
        tied = np.flatnonzero(received_mw == strongest)
        np.minimum.at(serving, tied % len(strongest), self.cells.take(tied))
        return serving


def pixel_chunks(pixels: int) -> list[slice]:
    """All cells at all tilts over all pixels would take gigabytes in a large network."""
    starts = range(0, pixels, PIXELS_PER_CHUNK)
    return [slice(start, start + PIXELS_PER_CHUNK) for start in starts]


def build_links(
    layout: Layout, live_levels: Indices, adjustable: int, links_per_pixel: int = LINKS_PER_PIXEL
) -> Links:
    """The first `adjustable` cells of the layout are the adjustable ones."""
    kept, pixels = min(adjustable, links_per_pixel), len(layout.traffic)
    links = Links(
        cells=np.empty((kept, pixels), dtype=np.intp),
        power_mw=np.empty((len(TILTS), kept, pixels)),
        background_strongest_cell=np.empty(pixels, dtype=np.intp),
        background_strongest_mw=np.empty(pixels),
        background_total_mw=np.empty(pixels),
    )
    for chunk in pixel_chunks(pixels):
        paths = Paths(layout, chunk)
        reaching = np.argpartition(-paths.at_best_tilt()[:adjustable], kept - 1, axis=0)[:kept]
        links.cells[:, chunk] = reaching
        links.power_mw[..., chunk] = from_db(paths.at_every_tilt(reaching))

        background = from_db(paths.at_levels(live_levels))
        np.put_along_axis(background, reaching, 0, axis=0)
        links.background_strongest_cell[chunk] = background.argmax(axis=0)
        links.background_strongest_mw[chunk] = background.max(axis=0)
        links.background_total_mw[chunk] = background.sum(axis=0)
    return links
