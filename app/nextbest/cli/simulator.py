"""`nextbest simulator`: the radio simulator, behaving like an operator's planning tool."""

import csv
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from nextbest_client.commands.common import errors_explained
from nextbest_client.commands.printing import note
from nextbest_client.tables import read_kpis

if TYPE_CHECKING:
    from nextbest.problems.radio import Kpis, RadioNetwork

app = typer.Typer()


def _option(name: str, help: str, **settings: Any) -> Any:
    """The simulator inherits the variables of `nextbest run`, whose options mean other things."""
    variable = "NEXTBEST_SIMULATOR_" + name.upper().replace("-", "_")
    return typer.Option(f"--{name}", envvar=variable, help=help, **settings)


@app.callback(invoke_without_command=True, subcommand_metavar="")
def simulator(
    cells: Annotated[int, _option("cells", "The size of the network.", min=1, max=1000)] = 63,
    seed: Annotated[int, _option("seed", "Which network.", min=0)] = 0,
    months: Annotated[
        int, _option("months", "How long traffic and cells have drifted.", min=0, max=12)
    ] = 0,
    tables: Annotated[
        Path | None,
        _option("write-tables", "Write cells.csv and adjacency.csv to this folder, and stop."),
    ] = None,
    tilts_file: Annotated[
        Path | None, _option("input", "A table of cell and value, in place of standard input.")
    ] = None,
    kpis_file: Annotated[Path | None, _option("output", "Write per-cell KPIs here.")] = None,
    parts: Annotated[
        Literal["reward", "coverage", "capacity", "all", "none"],
        _option("parts", "What is told cell by cell: the first objective, or all by name."),
    ] = "reward",
    by: Annotated[
        Literal["serving", "area"],
        _option("by", "A cell's KPIs cover what it serves now, or what it served when live."),
    ] = "serving",
) -> None:
    """Simulate a radio network at some tilts, as a program for `nextbest run`.

    It reads a trial's JSON on standard input, and prints a tell with the metrics reward, coverage
    and capacity. Cells that the trial does not name keep their live tilts.
    """
    with errors_explained():
        if tables:
            _write_tables(_network(cells, seed, months), tables)
            return
        tilts = None if tilts_file else _trial_tilts()
        network = _network(cells, seed, months)
        if tilts_file:
            tilts = read_kpis(tilts_file, "value", cells=network.cells).parts
        if unknown := [cell for cell in tilts or () if cell not in network.cells]:
            raise ValueError(
                f"This network has no cell {unknown[0]!r}. Check --cells and --months."
            )
        kpis = network.kpis(network.live_tilts | (tilts or {}), by)
        typer.echo(json.dumps(_report(kpis, parts, kpis_file)))


def _network(cells: int, seed: int, months: int) -> "RadioNetwork":
    from nextbest.problems.radio import RadioNetwork, with_changed_cells, with_shifted_traffic

    network = RadioNetwork(seed, cells, adjustable=cells)
    for month in range(1, months + 1):
        network = with_shifted_traffic(with_changed_cells(network, month), month)
    return network


def _trial_tilts() -> dict[str, Any]:
    try:
        trial = None if sys.stdin.isatty() else json.loads(sys.stdin.buffer.read())
    except ValueError:
        trial = None
    if not (isinstance(trial, dict) and isinstance(tilts := trial.get("parameters"), dict)):
        raise ValueError(
            'Expected a trial on standard input, such as {"parameters": {"S001A": 8}}. '
            "Or give --input or --write-tables."
        )
    return tilts


def _report(kpis: "Kpis", parts: str, file: Path | None) -> dict[str, Any]:
    """The tell. With a file, the per-cell KPIs go there instead."""
    metrics = {"reward": kpis.reward, "coverage": kpis.coverage, "capacity": kpis.capacity}
    shares = {
        "reward": kpis.parts,
        "coverage": kpis.coverage_parts,
        "capacity": kpis.capacity_parts,
    }
    if file:
        rows = ([cell, *(each[cell] for each in shares.values())] for cell in kpis.parts)
        _write(file, ["cell", *shares], rows)
    if file or parts == "none":
        return {"metrics": metrics}
    by_metric = {cell: {name: own[cell] for name, own in shares.items()} for cell in kpis.parts}
    return {"metrics": metrics, "parts": by_metric if parts == "all" else shares[parts]}


def _write_tables(network: "RadioNetwork", folder: Path) -> None:
    from nextbest.problems.radio import TILTS

    grid = [TILTS[0], TILTS[-1], TILTS[1] - TILTS[0]]
    overlaps = network.graph.edges(data="weight")
    tables: dict[Path, list[Sequence[Any]]] = {
        folder / "cells.csv": [
            ["cell", "current", "min", "max", "step", "locked"],
            *([cell, tilt, *grid, "no"] for cell, tilt in network.live_tilts.items()),
        ],
        folder / "adjacency.csv": [
            ["Reference", "Adjacent", "PercPixelsAdjacent [%]"],
            *([source, target, round(100 * share, 2)] for source, target, share in overlaps),
        ],
    }
    # An operator's own tables may well have these names.
    if existing := [path for path in tables if path.exists()]:
        raise ValueError(f"{existing[0]} exists already. Delete it, or name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, (header, *rows) in tables.items():
        _write(path, header, rows)
        note(f"Wrote {path}: {len(rows):,} rows.")


def _write(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
