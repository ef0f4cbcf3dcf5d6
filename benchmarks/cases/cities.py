"""Tilts in a ray-traced city, from each cell's received power at each tilt and pixel."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from nextbest.problems.long_search import coordinate_search
from nextbest.problems.problem import Levels, Problem
from nextbest.problems.radio.adjacency import overlap_graph
from nextbest.problems.streams import Purpose, stream

WEAK_DBM, CLEAR_DB = -110.0, 6.0
TRAFFIC_PIXELS = 5.0
SEARCH_STARTS = 60


class PowerMaps(NamedTuple):
    dbm: NDArray[np.float32]
    """(cells, tilts, pixels)"""
    tilts: list[float]
    traffic: NDArray[np.float64]
    noise_dbm: float

    @classmethod
    def read(cls, path: Path, seed: int) -> Self:
        """Each seed draws its own traffic."""
        with np.load(path) as maps:
            valid, tilts, noise = (
                maps["valid"],
                maps["tilts_deg"].tolist(),
                maps.get("noise_dbm", -np.inf),
            )
            dbm = np.nan_to_num(maps["rx_dbm"][..., valid].astype(np.float32), nan=-np.inf)
        white = stream(seed, Purpose.TRAFFIC).normal(size=valid.shape)
        field = gaussian_filter(white, TRAFFIC_PIXELS)[valid]
        traffic = np.exp(field / field.std())
        return cls(dbm, tilts, traffic / traffic.sum(), float(noise))


def city(path: Path, seed: int) -> Problem:
    """The share of traffic with a signal that is strong, and clear of the others' sum."""
    dbm, tilts, traffic, _ = PowerMaps.read(path, seed)
    cells, names = np.arange(len(dbm)), [f"cell{number:02}" for number in range(1, len(dbm) + 1)]
    # In units of the weakest useful signal.
    power = np.ascontiguousarray(10 ** ((dbm - WEAK_DBM) / 10))

    def evaluate(levels: Levels) -> float:
        signals = power[cells, levels]
        strongest = signals.max(axis=0)
        others = signals.sum(axis=0) - strongest
        return float(traffic @ ((strongest > 1) & (strongest > 10 ** (CLEAR_DB / 10) * others)))

    graph = overlap_graph(names, [dbm[:, len(tilts) // 2]])
    return Problem(
        dict.fromkeys(names, tilts),
        evaluate,
        lambda: coordinate_search(evaluate, [len(tilts)] * len(names), SEARCH_STARTS),
        ordered=names,
        graph=graph,
    )
