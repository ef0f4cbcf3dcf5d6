"""Where a network's signals come from: the propagation model, or maps made by another tool."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from nextbest.problems.radio.layout import SECTORS_PER_SITE, Floats, Indices, Layout
from nextbest.problems.radio.links import pixel_chunks
from nextbest.problems.radio.propagation import NOISE_DBM, SightLines, from_db, sight_lines

# These keep time and memory linear in the size of the network. Of a pixel's nearest sites, the
# strongest are linked to it. The rest interfere as they do when live, and further ones not at all.
NEAREST_SITES, LINKED_SITES = 60, 21
NO_SIGNAL_DBM = -200.0

#: An index into arrays of [link, pixel].
Place = tuple[Indices | slice, Indices | slice]


@dataclass(frozen=True)
class Signals:
    """Each band has pixels of its own, as its cells interfere with no other band's."""

    cells: NDArray[np.int16]  # [link, pixel]
    traffic: Floats  # [pixel], sums to 1
    noise_mw: Floats  # [pixel]
    #: At the live power, on some links, given the tilt and the azimuth of the cell of each.
    dbm: Callable[[Place, Floats, Floats], Floats]


def modelled(layout: Layout, live_tilts: Floats, band_gains_db: Sequence[float]) -> Signals:
    """Each cell of the layout becomes one for each band in turn."""
    sites, bands = len(layout.mast_heights_m), len(band_gains_db)
    sectors = np.full((SECTORS_PER_SITE, sites), -1)
    ranks = np.arange(len(live_tilts)) - np.searchsorted(layout.cell_sites, layout.cell_sites)
    sectors[ranks, layout.cell_sites] = np.arange(len(live_tilts))

    nearest = range(1, min(sites, NEAREST_SITES) + 1)
    kept, pixels = SECTORS_PER_SITE * min(sites, LINKED_SITES), len(layout.traffic)
    cells = np.empty((kept, bands, pixels), np.int16)
    stored = np.empty((len(SightLines._fields), *cells.shape), np.float32)
    far_mw, tree = np.empty(pixels), KDTree(layout.site_positions_m)
    for chunk in pixel_chunks(pixels):
        near = tree.query(layout.pixel_positions_m[chunk], nearest)[1].T
        lines = sight_lines(layout, near, chunk)
        order = np.argsort(-lines.on_boresight_dbm, axis=0, kind="stable")
        own = sectors[:, np.take_along_axis(near, order, 0)].swapaxes(0, 1)
        own = own.reshape(-1, near.shape[1])
        links = np.take_along_axis(np.array(lines), order[None], 1).repeat(SECTORS_PER_SITE, 1)
        SightLines(*links).on_boresight_dbm[own < 0] = -np.inf
        cells[..., chunk] = np.where(own < 0, -1, own * bands)[:kept, None]
        stored[..., chunk] = links[:, :kept, None]
        live = live_tilts[own[kept:]], layout.cell_azimuths_deg[own[kept:]]
        far_mw[chunk] = from_db(SightLines(*links[:, kept:]).signal_dbm(*live)).sum(axis=0)

    gains = np.reshape(band_gains_db, (-1, 1))
    cells += (cells >= 0) * np.arange(bands, dtype=np.int16)[:, None]
    SightLines(*stored).on_boresight_dbm[...] += gains
    flat = stored.reshape(len(stored), kept, -1)

    def dbm(place: Place, tilts: Floats, azimuths: Floats) -> Floats:
        return SightLines(*(each[place] for each in flat)).signal_dbm(tilts, azimuths)

    noise_mw = from_db(NOISE_DBM) + from_db(gains) * far_mw
    traffic = np.tile(layout.traffic / bands, bands)
    return Signals(cells.reshape(kept, -1), traffic, noise_mw.ravel(), dbm)


def mapped(
    maps_dbm: NDArray[Any], tilts: Sequence[float], traffic: Floats, noise_dbm: float
) -> Signals:
    """`maps_dbm` is [cell, tilt, pixel], with NaN for no signal."""
    if maps_dbm.shape[1:] != (len(tilts), len(traffic)):
        raise ValueError(f"expected maps of {len(tilts)} tilts and {len(traffic)} pixels")
    known = np.fmax(maps_dbm.astype(np.float64), NO_SIGNAL_DBM)
    cells, pixels = np.indices((len(known), len(traffic)))

    def dbm(place: Place, wanted: Floats, _azimuths: Floats) -> Floats:
        matches = wanted[..., None] == tilts
        if not matches.any(axis=-1).all():
            raise ValueError(f"there are maps only for the tilts {tuple(tilts)}")
        found: Floats = known[cells[place], matches.argmax(axis=-1), pixels[place]]
        return found

    noise_mw = np.full(len(traffic), from_db(noise_dbm))
    return Signals(cells.astype(np.int16), traffic / traffic.sum(), noise_mw, dbm)
