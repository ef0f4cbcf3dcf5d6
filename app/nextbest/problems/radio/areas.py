"""A network whose cells have a tilt, a power and an azimuth, and its KPIs area by area."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nextbest.problems.radio.adjacency import overlaps
from nextbest.problems.radio.layout import PIXEL_M, Floats, Indices, Layout
from nextbest.problems.radio.links import pixel_chunks
from nextbest.problems.radio.network import draw_network
from nextbest.problems.radio.propagation import TILTS, from_db, likely_coverage_and_capacity
from nextbest.problems.radio.signals import Place, Signals, mapped, modelled

MAX_CELLS = 6000
LIVE_POWER_DBM = 43
"""Over the whole carrier, as planning tools list it."""
BAND_GAINS_DB = {"L21": 0.0, "L08": 8.0}
"""How much less each band loses on the way than one at 2 GHz."""
RANGES = {"tilt": (-10, 25), "power": (20, 55), "azimuth": (-360, 720)}
CENTRE_DEG = 45.0, 9.0
METRES_PER_DEG = 111_195.0


@dataclass(frozen=True)
class Cell:
    name: str
    #: Cells with one motor have one tilt.
    motor: str
    #: The live settings. Only cells of the propagation model can be turned, and have the rest.
    tilt: float
    power: float = LIVE_POWER_DBM
    azimuth: float | None = None
    site: str | None = None
    band: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    height_m: float | None = None


class Settings(NamedTuple):
    """[cell] degrees down, dBm, and degrees clockwise from north."""

    tilt: Floats
    power: Floats
    azimuth: Floats


class AreaKpis(NamedTuple):
    """[cell] what each area adds to the network's traffic-weighted mean, which is from 0 to 1."""

    coverage: Floats
    capacity: Floats

    def tell(self, names: Sequence[str]) -> dict[str, Any]:
        """Both metrics, and each area's part of them."""
        rows = zip(names, np.transpose(self).tolist(), strict=True)
        return {
            "metrics": {metric: float(own.sum()) for metric, own in self._asdict().items()},
            "parts": {name: dict(zip(self._fields, row, strict=True)) for name, row in rows},
        }


def checked_setting(setting: str, value: object) -> float:
    low, high = RANGES[setting]
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise ValueError(f"the {setting} must be a number from {low} to {high}, not {value!r}")
    return float(value)


class AreaNetwork:
    """A cell's area is what it serves at the live settings. Threads can share one instance."""

    def __init__(self, cells: Sequence[Cell], tilts: Sequence[float], signals: Signals) -> None:
        self.cells, self.signals = tuple(cells), signals
        #: Those that a study chooses from.
        self.tilts = tuple(tilts)
        self.names = tuple(cell.name for cell in cells)
        self.live = Settings(*np.array([(c.tilt, c.power, c.azimuth or 0) for c in cells], float).T)

    @classmethod
    def drawn(cls, seed: int, cells: int = 63, bands: int = 1, resolution: float = PIXEL_M) -> Self:
        """With one band, it has the sites, terrain, traffic and tilts of that `RadioNetwork`."""
        if not 1 <= cells <= MAX_CELLS:
            raise ValueError(f"cells must be from 1 to {MAX_CELLS}, not {cells}")
        if bands not in (1, 2) or cells % bands:
            raise ValueError("bands must be 1, or 2 with an even number of cells")
        return cls.of_layout(*draw_network(seed, cells // bands, resolution), bands)

    @classmethod
    def of_layout(cls, layout: Layout, live_levels: Indices, bands: int = 1) -> Self:
        """Each cell of the layout becomes a motor, with a cell for each band."""
        layout = replace(layout, cell_azimuths_deg=layout.cell_azimuths_deg.round() % 360)
        east, north = layout.site_positions_m.T / METRES_PER_DEG
        latitudes = (CENTRE_DEG[0] + north).round(6)
        longitudes = (CENTRE_DEG[1] + east / np.cos(np.radians(CENTRE_DEG[0]))).round(6)
        cells = [
            Cell(
                name=motor if bands == 1 else f"{motor}_{band}",
                motor=motor,
                tilt=TILTS[live_levels[number]],
                azimuth=int(layout.cell_azimuths_deg[number]),
                site=f"S{site + 1:03}",
                band=band,
                latitude=float(latitudes[site]),
                longitude=float(longitudes[site]),
                height_m=round(float(layout.mast_heights_m[site]), 1),
            )
            for number, (motor, site) in enumerate(
                zip(layout.cell_names, layout.cell_sites, strict=True)
            )
            for band in list(BAND_GAINS_DB)[:bands]
        ]
        gains = list(BAND_GAINS_DB.values())[:bands]
        return cls(cells, TILTS, modelled(layout, np.take(TILTS, live_levels).astype(float), gains))

    @classmethod
    def of_maps(
        cls, maps_dbm: NDArray[Any], tilts: Sequence[float], traffic: Floats, noise_dbm: float
    ) -> Self:
        """From [cell, tilt, pixel] received powers, NaN being none. The middle tilt is live."""
        names = [f"cell{number:02}" for number in range(1, len(maps_dbm) + 1)]
        cells = [Cell(name, name, tilts[len(tilts) // 2]) for name in names]
        return cls(cells, tilts, mapped(maps_dbm, tilts, traffic, noise_dbm))

    def settings(self, parameters: Mapping[str, object]) -> Settings:
        """The live ones but for these, such as `S001A.power`. A cell's tilt is its motor's."""
        settings = Settings(*np.array(self.live))
        set_by: dict[tuple[str, int], str] = {}
        for name, given in parameters.items():
            if name not in self.parameters:
                raise ValueError(f"there is no parameter {name!r} in this network")
            setting, cells = name.rpartition(".")[2], self.parameters[name]
            try:
                value, own = checked_setting(setting, given), getattr(settings, setting)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
            first = set_by.setdefault((setting, cells[0]), name)
            if first != name and own[cells[0]] != value:
                motor = self.cells[cells[0]].motor
                raise ValueError(f"{first} and {name} differ, but the motor {motor} sets both")
            own[cells] = value
        return settings

    @cached_property
    def parameters(self) -> dict[str, list[int]]:
        """Every name that `settings` takes, and the cells that it sets."""
        motors, found = defaultdict(list), {}
        for number, cell in enumerate(self.cells):
            motors[cell.motor].append(number)
            found[f"{cell.name}.tilt"] = found[f"{cell.motor}.tilt"] = motors[cell.motor]
            found[f"{cell.name}.power"] = [number]
            if cell.azimuth is not None:
                found[f"{cell.name}.azimuth"] = [number]
        return found

    def kpis(self, settings: Settings) -> AreaKpis:
        by_pixel = np.empty((2, len(self.areas)))
        for chunk, dbm in self._chunks(settings):
            received, noise = from_db(dbm), self.signals.noise_mw[chunk]
            strongest, total = received.max(axis=0), received.sum(axis=0)
            by_pixel[:, chunk] = likely_coverage_and_capacity(strongest, total, noise)
        by_pixel *= self.signals.traffic
        sums = [np.bincount(self.areas, each, len(self.cells)) for each in by_pixel]
        return AreaKpis(*np.array(sums, np.float64))

    @cached_property
    def areas(self) -> Indices:
        """[pixel] the cell in whose area it lies."""
        links = np.concatenate([dbm.argmax(axis=0) for _, dbm in self._chunks(self.live)])
        return np.array(self.signals.cells[links, np.arange(len(links))], np.intp)

    @cached_property
    def overlaps(self) -> list[tuple[str, str, float]]:
        """The directed, weighted edges among the cells, at the live settings."""
        cells = self.signals.cells
        return overlaps(self.names, ((cells[:, at], dbm) for at, dbm in self._chunks(self.live)))

    def received_dbm(self, place: Place, settings: Settings) -> Floats:
        """On some links, given the settings of the cell of each."""
        added_db = settings.power - LIVE_POWER_DBM
        return self.signals.dbm(place, settings.tilt, settings.azimuth) + added_db

    def _chunks(self, settings: Settings) -> Iterator[tuple[slice, Floats]]:
        """Some pixels at a time, and their [link, pixel] dBm."""
        for chunk in pixel_chunks(len(self.signals.traffic)):
            cells = self.signals.cells[:, chunk].astype(np.intp)
            of_links = Settings(*(each[cells] for each in settings))
            yield chunk, self.received_dbm((slice(None), chunk), of_links)
