"""An adjacency or handover export: the graph of a study."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from .._values import JSON
from .._wording import counted, quoted
from ._cells import EXPORTED_CELL
from ._reading.files import FilePath
from ._reading.names import CellNames, Column
from ._reading.summary import Summary, TableError
from ._reading.table import Format, Row, Table

SOURCE = Column(
    "source",
    ["source", "reference", "source cell", "serving cell", "from", "cell", *EXPORTED_CELL.headings],
    required=True,
    option="--source-column",
)
TARGET = Column(
    "target",
    [
        *("target", "adjacent", "target cell", "neighbour", "neighbor", "to"),
        *("neighbour cell", "neighbor cell", "adjacent cell"),
    ],
    required=True,
    option="--target-column",
)
WEIGHT = Column(
    "weight",
    [
        "weight",
        "PercPixelsAdjacent [%]",
        "PercPixelsAdjacent",
        "handovers",
        "importance",
        "overlap",
    ],
    numeric=True,
    option="--weight-column",
)


@dataclass(frozen=True)
class Adjacency:
    """`graph` is as `Client.create_study` takes it."""

    graph: JSON
    summary: Summary


def read_adjacency(
    path: FilePath,
    cells: Iterable[str],
    *,
    source_column: str | None = None,
    target_column: str | None = None,
    weight_column: str | None = None,
    weighted: bool = True,
    format: Format | None = None,
) -> Adjacency:
    """Read the directed edges among `cells`. The weights of a repeated pair add up.

    The `*_column` arguments name columns that are headed otherwise than `source`, `target` and
    `weight`, or `Reference`, `Adjacent` and `PercPixelsAdjacent [%]`. Without `weighted`, or in a
    table that has no numbers, every row weighs 1.
    """
    cells = list(cells)
    ends = [SOURCE.headed(source_column), TARGET.headed(target_column)]
    table = Table(path, [*ends, WEIGHT.headed(weight_column)] if weighted else ends, format)
    end_places, weight_place = table.places[:2], table.places[2] if weighted else None
    if weighted and weight_place is None:
        _refuse_to_ignore_numbers(table)

    pairs = [[table.text(row, place) for place in end_places] for row in table.rows]
    _refuse_grouped_rows(table, pairs)
    names = CellNames(cells, (name for pair in pairs for name in pair))
    weights, outside = defaultdict(list), dict[str, None]()
    with table.gathering() as attempt:
        for row, pair in zip(table.rows, pairs, strict=True):
            with attempt():
                for place in end_places:
                    table.name(row, place)
                source, target = (table.cell(row, place, names) for place in end_places)
                if not all(pair):
                    table.summary.leave_out(row.number, "no source or no target")
                elif source is None or target is None:
                    table.summary.leave_out(row.number, "a cell outside the study")
                    outside[pair[0] if source is None else pair[1]] = None
                elif source == target:
                    table.summary.leave_out(row.number, "from a cell to itself")
                elif weight := _weight(table, row, weight_place):
                    weights[source, target].append(weight)
                else:
                    table.summary.leave_out(row.number, "no weight, or a weight of 0")

    if not weights:
        reason = "no row joins two of the study's cells with a weight above 0."
        examples = f"It starts with {quoted(pairs[0])}; the study has {quoted(cells[:3])}."
        raise TableError(table.file, f"{reason} {examples}")
    # Sorted and summed exactly, so that the same rows in another order make the same study.
    edges = [
        {"source": source, "target": target, "weight": math.fsum(weights[source, target])}
        for source, target in sorted(weights)
    ]
    summary = table.summary
    summary.read = counted(len(edges), "directed edge")
    summary.notes += names.notes()
    if repeats := sum(len(each) - 1 for each in weights.values()):
        summary.notes.append(f"Added {counted(repeats, 'row')} to an earlier one of the same pair.")
    if outside:
        summary.notes.append(f"Outside the study: {quoted(list(outside))}.")
    joined = {cell for pair in weights for cell in pair}
    if alone := [cell for cell in cells if cell not in joined]:
        summary.notes.append(f"Without neighbours: {quoted(alone)}.")
    return Adjacency({"edges": edges}, summary)


def _refuse_to_ignore_numbers(table: Table) -> None:
    if numeric := [table.heading(place) for place in table.others if table.holds_numbers(place)]:
        reason = f"there is no column 'weight', but there are numbers under {quoted(numeric)}."
        raise TableError(
            table.file, f"{reason} Name one with --weight-column, or say --unweighted."
        )
    table.summary.notes.append("There are no weights, so every row counts as 1.")


def _refuse_grouped_rows(table: Table, pairs: list[list[str]]) -> None:
    """A pivot table, or merged cells, name a source only in the first of its rows."""
    orphans = [row for row, pair in zip(table.rows, pairs, strict=True) if pair[1] and not pair[0]]
    if len(orphans) > max(1, len(pairs) / 4):
        reason = f"is empty, in {len(orphans):,} rows. Repeat the cell's name in each of its rows."
        raise table.error(orphans[0], table.places[0], reason)


def _weight(table: Table, row: Row, place: int | None) -> float:
    if place is None:
        return 1.0
    weight = 0.0 if table.is_absent(row, place) else table.number(row, place, "%")
    if weight < 0:
        raise table.error(row, place, f"{weight:g} is below 0; a weight grows with the overlap.")
    return weight
