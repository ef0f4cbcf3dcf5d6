"""The tables that `nextbest simulator` writes and reads, as a planning tool would."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from nextbest.problems.radio import TILTS, AreaNetwork, RadioNetwork
from nextbest.problems.radio.areas import Settings, checked_setting
from nextbest_client.commands.output.printing import note
from nextbest_client.tables import read_kpis
from nextbest_client.tables._reading.names import CellNames, Column
from nextbest_client.tables._reading.table import Table

TRANSMITTER = "Transmitter"
#: The field of a `Cell` under each heading of the export.
EXPORTED = {
    "Site": "site",
    TRANSMITTER: "name",
    "Band": "band",
    "Latitude": "latitude",
    "Longitude": "longitude",
    "Height (m)": "height_m",
    "Azimuth (deg)": "azimuth",
    "Tilt (deg)": "tilt",
    "Power (dBm)": "power",
    "Motor": "motor",
}
_SUFFIXES = tuple(f".{setting}" for setting in Settings._fields)

Rows = list[Sequence[Any]]


def write_tilt_tables(network: RadioNetwork, folder: Path) -> None:
    grid = [TILTS[0], TILTS[-1], TILTS[1] - TILTS[0]]
    cells = [[cell, tilt, *grid, "no"] for cell, tilt in network.live_tilts.items()]
    overlaps = _percentages(network.graph.edges(data="weight"))
    _write_new(
        {
            folder / "cells.csv": [["cell", "current", "min", "max", "step", "locked"], *cells],
            folder / "adjacency.csv": [
                ["Reference", "Adjacent", "PercPixelsAdjacent [%]"],
                *overlaps,
            ],
        }
    )


def write_export(network: AreaNetwork, folder: Path) -> None:
    cells = [[getattr(cell, field) for field in EXPORTED.values()] for cell in network.cells]
    overlaps = _percentages(network.overlaps)
    _write_new(
        {
            folder / "transmitters.csv": [list(EXPORTED), *cells],
            folder / "neighbours.csv": [[TRANSMITTER, "Neighbour", "Overlap (%)"], *overlaps],
        }
    )


def write_kpis(path: Path, heading: str, parts: Mapping[str, Mapping[str, float]]) -> None:
    header = [heading, *next(iter(parts.values()))]
    _write(path, [header, *([name, *own.values()] for name, own in parts.items())])


class Input:
    """The export with other settings in it, or a table of parameters and their values."""

    def __init__(self, path: Path) -> None:
        table = Table(path, [Column(name, [name]) for name in ("value", "power", "azimuth")], None)
        value, *settings = table.places
        self._path, self._is_export = path, value is None and settings != [None, None]
        texts = (table.text(row, place) for row in table.rows for place in table.others)
        #: Whether it has more than tilts alone.
        self.has_settings = self._is_export or any(text.endswith(_SUFFIXES) for text in texts)
        self.name_heading = TRANSMITTER if self._is_export else "cell"

    def parameters(self, network: AreaNetwork | RadioNetwork) -> dict[str, float]:
        if isinstance(network, RadioNetwork):
            return read_kpis(self._path, "value", cells=network.cells).parts
        if self._is_export:
            return _read_export(self._path, network.names)
        return read_kpis(self._path, "value", cells=network.parameters).parts


def _read_export(path: Path, cells: Sequence[str]) -> dict[str, float]:
    """Its settings as parameters, such as `S001A.tilt`. Other columns are ignored."""
    columns = [Column(name, [name], required=True, numeric=True) for name in Settings._fields]
    table = Table(path, [Column(TRANSMITTER, [TRANSMITTER], required=True), *columns], None)
    name_place, *places = table.places
    names = CellNames(cells, (table.text(row, name_place) for row in table.rows))
    parameters, first_rows = {}, dict[str, int]()
    with table.gathering() as each_row:
        for name, row in table.named_rows(name_place):
            with each_row():
                table.check_name(row, name_place)
                if not (cell := table.cell(row, name_place, names)):
                    reason = (
                        f"this network has no cell {name!r}. Check --cells, --bands and --months."
                    )
                    raise table.error(row, name_place, reason)
                if (first := first_rows.setdefault(cell, row.number)) != row.number:
                    raise table.error(row, name_place, f"{cell!r} is in row {first} already.")
                for setting, place in zip(Settings._fields, places, strict=True):
                    value = table.number(row, place)
                    try:
                        parameters[f"{cell}.{setting}"] = checked_setting(setting, value)
                    except ValueError as error:
                        raise table.error(row, place, f"{error}.") from None
    return parameters


def _percentages(overlaps: Iterable[tuple[str, str, float]]) -> Rows:
    return [[source, target, round(100 * share, 2)] for source, target, share in overlaps]


def _write_new(tables: Mapping[Path, Rows]) -> None:
    # An operator's own tables may well have these names.
    if existing := [path for path in tables if path.exists()]:
        raise ValueError(f"{existing[0]} exists already. Delete it, or name another folder.")
    for path, rows in tables.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        _write(path, rows)
        note(f"Wrote {path}: {len(rows) - 1:,} rows.")


def _write(path: Path, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
