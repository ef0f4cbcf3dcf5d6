"""The link budget of a macro cell, in the style of 3GPP TR 36.814, and what a user gets from it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextbest.problems.radio.layout import Floats, Indices, Layout

TILTS = (2, 5, 8, 11, 14)

TRANSMIT_DBM = 18.0
PEAK_GAIN_DBI = 17.0
HORIZONTAL_BEAMWIDTH_DEG = 70.0
VERTICAL_BEAMWIDTH_DEG = 7.0
MAX_PATTERN_LOSS_DB = 25.0
MAX_VERTICAL_LOSS_DB = 20.0
LOSS_AT_1_KM_DB = 128.1
LOSS_PER_DECADE_DB = 37.6
INDOOR_LOSS_DB = 20.0
MIN_DISTANCE_M = 35.0
NOISE_DBM = -123.0

COVERED_SIGNAL_DBM = -110.0
COVERED_SINR_DB = -3.0
MAX_BITS_PER_HZ = 4.4
BANDWIDTH_MHZ = 20.0
USERS_PER_CELL = 10


class SightLines(NamedTuple):
    """From masts to pixels: all that no setting of an antenna changes."""

    bearing_deg: NDArray[Any]
    below_horizon_deg: NDArray[Any]
    on_boresight_dbm: NDArray[Any]

    def signal_dbm(self, tilts_deg: Floats, azimuths_deg: Floats) -> Floats:
        horizontal = _horizontal_loss_db(self.bearing_deg - azimuths_deg)
        vertical = _vertical_loss_db(self.below_horizon_deg - tilts_deg)
        return _signal(self.on_boresight_dbm, horizontal + vertical)


def sight_lines(layout: Layout, sites: Indices, pixels: slice) -> SightLines:
    """[link, pixel] from the [link, pixel] sites, or from the [link, 1] sites to every pixel."""
    offsets = layout.pixel_positions_m[None, pixels] - layout.site_positions_m[sites]
    east, north = offsets[..., 0], offsets[..., 1]
    distance_m = np.maximum(np.hypot(east, north), MIN_DISTANCE_M)
    loss = LOSS_AT_1_KM_DB + LOSS_PER_DECADE_DB * np.log10(distance_m / 1000) + INDOOR_LOSS_DB
    shadowing = np.take_along_axis(layout.shadowing_db[:, pixels], layout.site_fields[sites], 0)
    return SightLines(
        bearing_deg=np.degrees(np.arctan2(east, north)),
        below_horizon_deg=np.degrees(np.arctan2(layout.mast_heights_m[sites], distance_m)),
        on_boresight_dbm=TRANSMIT_DBM + PEAK_GAIN_DBI - loss - shadowing,
    )


class Paths:
    """The ways from every cell to some pixels, at each of `TILTS`. Signals are in dBm."""

    def __init__(self, layout: Layout, pixels: slice) -> None:
        lines = sight_lines(layout, np.arange(len(layout.mast_heights_m))[:, None], pixels)
        self._sites = sites = layout.cell_sites
        self._on_boresight = lines.on_boresight_dbm[sites]
        azimuths = layout.cell_azimuths_deg[:, None]
        self._horizontal = _horizontal_loss_db(lines.bearing_deg[sites] - azimuths)
        self._vertical = _vertical_loss_db(lines.below_horizon_deg - np.reshape(TILTS, (-1, 1, 1)))

    def at_levels(self, levels: Indices) -> Floats:
        """[cell, pixel] given a level for every cell."""
        return _signal(self._on_boresight, self._horizontal + self._vertical[levels, self._sites])

    def at_best_tilt(self) -> Floats:
        """[cell, pixel] if each cell were tilted for that pixel alone."""
        least = self._vertical.min(axis=0)[self._sites]
        return _signal(self._on_boresight, self._horizontal + least)

    def at_every_tilt(self, cells: Indices) -> Floats:
        """[level, link, pixel] from the [link, pixel] cells."""
        pixels = np.arange(cells.shape[1])
        loss = self._horizontal[cells, pixels] + self._vertical[:, self._sites[cells], pixels]
        return _signal(self._on_boresight[cells, pixels], loss)


def quality(serving_mw: Floats, total_mw: Floats) -> Floats:
    """The mean of coverage and capacity, from 0 to 1. `total_mw` is the sum over all cells."""
    covered, capacity = coverage_and_capacity(serving_mw, total_mw)
    mean: Floats = (covered + capacity) / 2
    return mean


def coverage_and_capacity(serving_mw: Floats, total_mw: Floats) -> tuple[NDArray[np.bool_], Floats]:
    sinr = signal_to_interference(serving_mw, total_mw)
    covered = (serving_mw > from_db(COVERED_SIGNAL_DBM)) & (sinr > from_db(COVERED_SINR_DB))
    return covered, bits_per_hz(sinr) / MAX_BITS_PER_HZ


def likely_coverage_and_capacity(
    serving_mw: Floats, total_mw: Floats, noise_mw: Floats
) -> tuple[Floats, Floats]:
    """Coverage as planning tools give it: the chance of being over both thresholds."""
    sinr = signal_to_interference(serving_mw, total_mw, noise_mw)
    weak = (float(from_db(COVERED_SIGNAL_DBM)) / serving_mw) ** 2
    disturbed = (float(from_db(COVERED_SINR_DB)) / sinr) ** 2
    return 1 / ((1 + weak) * (1 + disturbed)), bits_per_hz(sinr) / MAX_BITS_PER_HZ


def signal_to_interference(
    serving_mw: Floats, total_mw: Floats, noise_mw: Floats | None = None
) -> Floats:
    """The SINR as a ratio: noise counts as interference."""
    noise_mw = from_db(NOISE_DBM) if noise_mw is None else noise_mw
    return serving_mw / (total_mw - serving_mw + noise_mw)


def bits_per_hz(sinr: Floats) -> Floats:
    return np.minimum(np.log2(1 + sinr), MAX_BITS_PER_HZ)


def from_db(decibels: Floats | float) -> Floats:
    """dBm to milliwatts, or dB to a ratio."""
    linear: Floats = np.exp(decibels * (np.log(10) / 10))
    return linear


def _horizontal_loss_db(off_azimuth_deg: Floats) -> Floats:
    either_way = (off_azimuth_deg + 180) % 360 - 180
    return _beam_loss_db(either_way, HORIZONTAL_BEAMWIDTH_DEG, MAX_PATTERN_LOSS_DB)


def _vertical_loss_db(off_tilt_deg: Floats) -> Floats:
    return _beam_loss_db(off_tilt_deg, VERTICAL_BEAMWIDTH_DEG, MAX_VERTICAL_LOSS_DB)


def _beam_loss_db(off_axis_deg: Floats, beamwidth_deg: float, max_loss_db: float) -> Floats:
    return np.minimum(12 * (off_axis_deg / beamwidth_deg) ** 2, max_loss_db)


def _signal(on_boresight_dbm: Floats, beam_loss_db: Floats) -> Floats:
    signal: Floats = on_boresight_dbm - np.minimum(beam_loss_db, MAX_PATTERN_LOSS_DB)
    return signal
