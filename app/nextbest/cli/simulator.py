"""`nextbest simulator`: the radio simulator, behaving like an operator's planning tool."""

import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from nextbest_client.commands.common import errors_explained

if TYPE_CHECKING:
    from nextbest.cli.simulator_tables import Input
    from nextbest.problems.radio import AreaNetwork, Attribution, RadioNetwork

app = typer.Typer(name="simulator")

Tell = dict[str, Any]


def _option(name: str, help: str, **settings: Any) -> Any:
    """The simulator inherits the variables of `nextbest run`, whose options mean other things."""
    variable = "NEXTBEST_SIMULATOR_" + name.upper().replace("-", "_")
    return typer.Option(f"--{name}", envvar=variable, help=help, **settings)


@app.callback(invoke_without_command=True, subcommand_metavar="")
def simulator(
    cells: Annotated[int, _option("cells", "The size of the network.", min=1, max=6000)] = 63,
    bands: Annotated[int, _option("bands", "Cells on each tilt motor.", min=1, max=2)] = 1,
    seed: Annotated[int, _option("seed", "Which network.", min=0)] = 0,
    months: Annotated[
        int, _option("months", "How long traffic and cells have drifted.", min=0, max=12)
    ] = 0,
    resolutions: Annotated[
        list[str] | None,
        _option(
            "resolution",
            "The width of a pixel, from 10 to 500 m: wider is quicker and less accurate. "
            "Repeatable, for the trials of each task.",
            metavar="[TASK=]METRES",
            show_default="90",
        ),
    ] = None,
    export_folder: Annotated[
        Path | None,
        _option("write-export", "Write transmitters.csv and neighbours.csv here, and stop."),
    ] = None,
    tables_folder: Annotated[
        Path | None,
        _option("write-tables", "Write cells.csv and adjacency.csv, for tilts alone, and stop."),
    ] = None,
    input_file: Annotated[
        Path | None,
        _option("input", "The export, or a table of cell and value, in place of standard input."),
    ] = None,
    kpis_file: Annotated[Path | None, _option("output", "Write per-cell KPIs here.")] = None,
    parts: Annotated[
        Literal["reward", "coverage", "capacity", "all", "none"] | None,
        _option(
            "parts",
            "What is told cell by cell: the first objective, or all by name.",
            show_default="all, or reward for tilts alone",
        ),
    ] = None,
    by: Annotated[
        Literal["serving", "area"] | None,
        _option(
            "by",
            "A cell's KPIs cover what it serves now, or what it served when live.",
            show_default="area, or serving for tilts alone",
        ),
    ] = None,
) -> None:
    """Simulate a radio network, as a program for `nextbest run`.

    It reads a trial's JSON on standard input, and prints a tell. Parameters such as S001A.tilt,
    S001A.power and S001A.azimuth give each area's coverage and capacity. Those named as cells are
    tilts alone, and give a reward too. What the trial does not name stays as it is live.
    """
    from nextbest.cli import simulator_tables as tables

    network = _Network(cells, bands, seed, months)
    with errors_explained():
        by_task = _resolutions(resolutions or [])
        if tables_folder:
            tables.write_tilt_tables(network.of_tilts(), tables_folder)
        if export_folder:
            tables.write_export(network.of_areas(), export_folder)
        if tables_folder or export_folder:
            return
        source = tables.Input(input_file) if input_file else _Trial()
        task = source.task if isinstance(source, _Trial) else None
        if by_task and not by_task.keys() & {task, None}:
            which = "a run without a task" if task is None else f"the task {task!r}"
            raise ValueError(f"No --resolution is given for {which}.")
        network = replace(network, resolution=by_task.get(task, by_task.get(None)))
        if source.has_settings or bands > 1:
            tell = _tell_of_areas(network.of_areas(), source, by)
        else:
            tell = _tell_of_tilts(network.of_tilts(), source, by)
        if kpis_file:
            tables.write_kpis(kpis_file, source.name_heading, tell["parts"])
        typer.echo(json.dumps(_with_parts(tell, "none" if kpis_file else parts)))


def _resolutions(options: list[str]) -> dict[str | None, float]:
    """By task. None stands for any other."""
    by_task: dict[str | None, float] = {}
    for option in options:
        task, _, metres = option.rpartition("=")
        if (task or None) in by_task:
            raise ValueError(f"--resolution is given twice{f' for {task!r}' * bool(task)}.")
        try:
            by_task[task or None] = float(metres)
        except ValueError:
            raise ValueError(f"--resolution takes METRES or TASK=METRES, not {option!r}.") from None
    return by_task


@dataclass(frozen=True)
class _Network:
    cells: int
    bands: int
    seed: int
    months: int
    resolution: float | None = None

    def of_tilts(self) -> "RadioNetwork":
        if self.bands > 1:
            raise ValueError("Tilts alone are simulated on one band. Use --write-export.")
        return self._drifted()

    def of_areas(self) -> "AreaNetwork":
        from nextbest.problems.radio import AreaNetwork

        if self.cells % self.bands:
            raise ValueError("--cells counts the cells of both bands, so it must be even.")
        if not self.months:
            return AreaNetwork.drawn(self.seed, self.cells, self.bands, self._pixel_m)
        later = self._drifted()
        return AreaNetwork.of_layout(later.layout, later.live_levels, self.bands)

    @property
    def _pixel_m(self) -> float:
        from nextbest.problems.radio.layout import PIXEL_M

        return PIXEL_M if self.resolution is None else self.resolution

    def _drifted(self) -> "RadioNetwork":
        from nextbest.problems.radio import RadioNetwork, with_changed_cells, with_shifted_traffic
        from nextbest.problems.radio.network import MAX_CELLS
        from nextbest.problems.radio.resolution import resampled

        if (cells := self.cells // self.bands) > MAX_CELLS:
            raise ValueError(f"With tilts alone or --months, a band has up to {MAX_CELLS:,} cells.")
        if not self.months:
            return RadioNetwork(self.seed, cells, cells, self._pixel_m)
        network = RadioNetwork(self.seed, cells, adjustable=cells)
        for month in range(1, self.months + 1):
            network = with_shifted_traffic(with_changed_cells(network, month), month)
        if self.resolution is None:
            return network
        layout = resampled(network.layout, self.resolution)
        return RadioNetwork.of_layout(layout, network.live_levels, len(network.cells))


class _Trial:
    """The one on standard input."""

    name_heading = "cell"

    def __init__(self) -> None:
        try:
            trial = None if sys.stdin.isatty() else json.loads(sys.stdin.buffer.read())
        except ValueError:
            trial = None
        if not (isinstance(trial, dict) and isinstance(trial.get("parameters"), dict)):
            raise ValueError(
                'Expected a trial on standard input, such as {"parameters": {"S001A.tilt": 8}}. '
                "Or give --input, --write-export or --write-tables."
            )
        self._parameters: dict[str, Any] = trial["parameters"]
        self.task: str | None = task if isinstance(task := trial.get("task"), str) else None
        self.has_settings = any("." in name for name in self._parameters)

    def parameters(self, _network: "AreaNetwork | RadioNetwork") -> dict[str, Any]:
        return self._parameters


def _tell_of_areas(network: "AreaNetwork", source: "Input | _Trial", by: str | None) -> Tell:
    if by == "serving":
        raise ValueError("--by serving is for tilts alone. These KPIs are by area.")
    return network.kpis(network.settings(source.parameters(network))).tell(network.names)


def _tell_of_tilts(
    network: "RadioNetwork", source: "Input | _Trial", by: "Attribution | None"
) -> Tell:
    tilts = source.parameters(network)
    if unknown := [cell for cell in tilts if cell not in network.cells]:
        raise ValueError(f"This network has no cell {unknown[0]!r}. Check --cells and --months.")
    kpis = network.kpis(network.live_tilts | tilts, by or "serving")
    shares = {
        "reward": kpis.parts,
        "coverage": kpis.coverage_parts,
        "capacity": kpis.capacity_parts,
    }
    return {
        "metrics": {metric: getattr(kpis, metric) for metric in shares},
        "parts": {cell: {name: own[cell] for name, own in shares.items()} for cell in kpis.parts},
    }


def _with_parts(tell: Tell, parts: str | None) -> Tell:
    """From a tell with the parts of every metric."""
    parts = parts or ("reward" if "reward" in tell["metrics"] else "all")
    if parts == "all":
        return tell
    if parts == "none":
        return {"metrics": tell["metrics"]}
    if parts not in tell["metrics"]:
        raise ValueError(f"--parts {parts} is for tilts alone. These are coverage and capacity.")
    return tell | {"parts": {cell: own[parts] for cell, own in tell["parts"].items()}}
