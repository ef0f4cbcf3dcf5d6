"""The link budget of a macro cell, in the style of 3GPP TR 36.814, and what a user gets from it."""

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


class Paths:
    """The ways from every cell to some pixels. Signals are in dBm."""

    def __init__(self, layout: Layout, pixels: slice) -> None:
        offsets = layout.pixel_positions_m[None, pixels] - layout.site_positions_m[:, None]
        east, north = offsets[..., 0], offsets[..., 1]
        distance_m = np.maximum(np.hypot(east, north), MIN_DISTANCE_M)
        bearing = np.degrees(np.arctan2(east, north))
        below_horizon = np.degrees(np.arctan2(layout.mast_heights_m[:, None], distance_m))
        loss = LOSS_AT_1_KM_DB + LOSS_PER_DECADE_DB * np.log10(distance_m / 1000) + INDOOR_LOSS_DB
        on_boresight = TRANSMIT_DBM + PEAK_GAIN_DBI - loss - layout.shadowing_db[:, pixels]

        self._sites = sites = layout.cell_sites
        off_azimuth = (bearing[sites] - layout.cell_azimuths_deg[:, None] + 180) % 360 - 180
        off_tilt = below_horizon - np.reshape(TILTS, (-1, 1, 1))
        self._on_boresight = on_boresight[sites]
        self._horizontal = _beam_loss_db(off_azimuth, HORIZONTAL_BEAMWIDTH_DEG, MAX_PATTERN_LOSS_DB)
        self._vertical = _beam_loss_db(off_tilt, VERTICAL_BEAMWIDTH_DEG, MAX_VERTICAL_LOSS_DB)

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


def signal_to_interference(serving_mw: Floats, total_mw: Floats) -> Floats:
    """The SINR as a ratio: noise counts as interference."""
    return serving_mw / (total_mw - serving_mw + from_db(NOISE_DBM))


def bits_per_hz(sinr: Floats) -> Floats:
    return np.minimum(np.log2(1 + sinr), MAX_BITS_PER_HZ)


def from_db(decibels: Floats | float) -> Floats:
    """dBm to milliwatts, or dB to a ratio."""
    linear: Floats = np.exp(decibels * (np.log(10) / 10))
    return linear


def _beam_loss_db(off_axis_deg: Floats, beamwidth_deg: float, max_loss_db: float) -> Floats:
    return np.minimum(12 * (off_axis_deg / beamwidth_deg) ** 2, max_loss_db)


def _signal(on_boresight_dbm: Floats, beam_loss_db: Floats) -> Floats:
    signal: Floats = on_boresight_dbm - np.minimum(beam_loss_db, MAX_PATTERN_LOSS_DB)
    return signal
