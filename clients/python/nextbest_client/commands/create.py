"""`nextbest create`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import Client
from .._errors import UnreachableError
from .._spec_words import describe
from .._values import JSON, without_none
from ..tables import read_spec
from .common import ExitCode, client_command, fail, option
from .network_options import add_graph, read_network, with_the_specs
from .printing import Output, note
from .spec_options import check, limits_of, objectives_of, tasks_of, with_costs, with_rules
from .table_options import READING, DecimalOption, DryRunOption, EncodingOption

app = typer.Typer()


def _ask_the_server(client: Client, spec: JSON) -> None:
    """Tables can be tried out with no server at hand."""
    try:
        client.check_study(**spec)
    except UnreachableError:
        note(f"Warning: no server answers at {client.url}, so it may yet refuse this study.")


def _goal(name: str, help: str, metavar: str, **settings: Any) -> Any:
    return option(name, help, metavar=metavar, rich_help_panel="Objectives and limits", **settings)


def _bound(name: str, help: str, number: str) -> Any:
    return _goal(name, f"{help} Repeatable.", f"METRIC={number}")


def _guard(bound: str, number: str) -> Any:
    return _bound(f"each-{bound}", f"A guard: --{bound} for every area.", number)


def _export(name: str, help: str, metavar: str) -> Any:
    return option(name, f"{help} Repeatable.", metavar=metavar, rich_help_panel="From an export")


def _search(name: str, help: str, **settings: Any) -> Any:
    return option(name, help, rich_help_panel="Search", **settings)


def _reading(name: str, help: str, **settings: Any) -> Any:
    return option(name, help, rich_help_panel=READING, **settings)


def _column(role: str, help: str) -> Any:
    return _reading(f"{role}-column", f"The heading of {help}.", metavar="HEADING")


FILTER = "HEADING=VALUE"
Text = str | None
Texts = list[str] | None
Number = float | None


@app.command()
@client_command
def create(
    client: Client,
    out: Output,
    file: Annotated[Path | None, typer.Argument(help="A spec in JSON, YAML or TOML.")] = None,
    name: Annotated[Text, option("name", "The study's name.")] = None,
    cells: Annotated[
        Path | None,
        option("cells", "A planning tool's export, or a table: cell, current, min, max, step."),
    ] = None,
    adjacency: Annotated[
        Path | None, option("adjacency", "The neighbours, as a table: source, target, weight.")
    ] = None,
    settings: Annotated[
        Texts,
        _export(
            "setting",
            "A column that may change, with any of min, max, within, down, up, step, period, cost, "
            'tied and name: "Tilt, min=0, max=12, within=3, tied=RET ID".',
            "HEADING, KEY=VALUE",
        ),
    ] = None,
    only: Annotated[Texts, _export("only", "Only these rows may change.", FILTER)] = None,
    lock: Annotated[Texts, _export("lock", "These rows are only watched.", FILTER)] = None,
    out_of_service: Annotated[
        Texts, _export("out-of-service", "These rows are not even watched.", FILTER)
    ] = None,
    maximize: Annotated[Texts, _goal("maximize", "An objective. Repeatable.", "METRIC")] = None,
    minimize: Annotated[Texts, _goal("minimize", "An objective. Repeatable.", "METRIC")] = None,
    max_changes: Annotated[
        Number, _goal("max-changes", "The most changes, or the most they may cost.", "COUNT", min=0)
    ] = None,
    max_step: Annotated[
        Number, _goal("max-step", "How far a cell may move from its live value.", "AMOUNT", min=0)
    ] = None,
    rules: Annotated[
        Texts,
        _goal(
            "rule",
            "An expression that every trial keeps: 'x * y <= 64'. Put a name that is no "
            "identifier between backquotes. Repeatable.",
            "EXPRESSION",
        ),
    ] = None,
    at_least: Annotated[Texts, _bound("at-least", "A floor.", "VALUE")] = None,
    at_most: Annotated[Texts, _bound("at-most", "A ceiling.", "VALUE")] = None,
    at_least_relative: Annotated[
        Texts,
        _bound("at-least-relative", "A floor: 0.99 or 99% is 1% below the live result.", "FACTOR"),
    ] = None,
    at_most_relative: Annotated[
        Texts,
        _bound(
            "at-most-relative", "A ceiling: 1.2 or 120% is 20% above the live result.", "FACTOR"
        ),
    ] = None,
    each_at_least: Annotated[Texts, _guard("at-least", "VALUE")] = None,
    each_at_most: Annotated[Texts, _guard("at-most", "VALUE")] = None,
    each_at_least_relative: Annotated[Texts, _guard("at-least-relative", "FACTOR")] = None,
    each_at_most_relative: Annotated[Texts, _guard("at-most-relative", "FACTOR")] = None,
    budget: Annotated[int | None, _search("budget", "The most trials to hand out.", min=1)] = None,
    seed: Annotated[int | None, _search("seed", "Makes the trials repeatable.", min=0)] = None,
    tasks: Annotated[
        Texts,
        _search("task", "A simulator or a situation. Repeatable.", metavar="NAME[=COST]"),
    ] = None,
    target: Annotated[
        Text, _search("target", "The task that counts. The others only teach.", metavar="NAME")
    ] = None,
    average: Annotated[bool, _search("average", "Seek the best mean over the tasks.")] = False,
    noisy: Annotated[bool, _search("noisy", "Results vary from run to run.")] = False,
    warm_start: Annotated[Text, _search("warm-start", "An earlier study to learn from.")] = None,
    algorithm: Annotated[Text, _search("algorithm", "In place of the default.")] = None,
    low: Annotated[Number, _reading("min", "For cells that have no min.")] = None,
    high: Annotated[Number, _reading("max", "For cells that have no max.")] = None,
    step: Annotated[Number, _reading("step", "For cells that have no step.")] = None,
    cell_column: Annotated[Text, _column("cell", "the cells' names")] = None,
    current_column: Annotated[Text, _column("current", "their live values")] = None,
    min_column: Annotated[Text, _column("min", "their lowest values")] = None,
    max_column: Annotated[Text, _column("max", "their highest values")] = None,
    step_column: Annotated[Text, _column("step", "their steps")] = None,
    locked_column: Annotated[Text, _column("locked", "whether they are locked")] = None,
    active_column: Annotated[Text, _column("active", "whether they are in service")] = None,
    latitude_column: Annotated[Text, _column("latitude", "their latitudes")] = None,
    longitude_column: Annotated[Text, _column("longitude", "their longitudes")] = None,
    azimuth_column: Annotated[Text, _column("azimuth", "their azimuths")] = None,
    source_column: Annotated[Text, _column("source", "the edges' sources")] = None,
    target_column: Annotated[Text, _column("target", "their targets")] = None,
    weight_column: Annotated[Text, _column("weight", "their weights")] = None,
    unweighted: Annotated[bool, _reading("unweighted", "Every adjacency counts as 1.")] = False,
    cells_sheet: Annotated[Text, _reading("cells-sheet", "If several have the columns.")] = None,
    adjacency_sheet: Annotated[Text, _reading("adjacency-sheet", "The same.")] = None,
    encoding: EncodingOption = None,
    decimal: DecimalOption = None,
    dry_run: DryRunOption = False,
) -> None:
    """Create a study from an export, a table of cells or a spec. Options override the spec."""
    if not (file or cells):
        fail("Give a spec FILE, or --name, --cells and --maximize.", ExitCode.USAGE)
    objectives = objectives_of(maximize or [], minimize or [])
    bounds = {
        "--at-least": at_least,
        "--at-most": at_most,
        "--at-least-relative": at_least_relative,
        "--at-most-relative": at_most_relative,
        "--each-at-least": each_at_least,
        "--each-at-most": each_at_most,
        "--each-at-least-relative": each_at_least_relative,
        "--each-at-most-relative": each_at_most_relative,
    }
    tables = {
        "cells": cells,
        "adjacency": adjacency,
        "settings": settings,
        "only": only,
        "lock": lock,
        "out_of_service": out_of_service,
        "min": low,
        "max": high,
        "step": step,
        "cell_column": cell_column,
        "current_column": current_column,
        "min_column": min_column,
        "max_column": max_column,
        "step_column": step_column,
        "locked_column": locked_column,
        "active_column": active_column,
        "latitude_column": latitude_column,
        "longitude_column": longitude_column,
        "azimuth_column": azimuth_column,
        "source_column": source_column,
        "target_column": target_column,
        "weight_column": weight_column,
        "unweighted": unweighted,
        "cells_sheet": cells_sheet,
        "adjacency_sheet": adjacency_sheet,
        "encoding": encoding,
        "decimal": decimal,
    }

    spec = read_spec(file, encoding) if file else {}
    tables = with_the_specs(tables, spec, file)
    spec |= without_none(
        name=name,
        objectives=objectives or None,
        constraints=limits_of(spec, max_changes, max_step, bounds),
        budget=budget,
        seed=seed,
        tasks=tasks_of(spec, tasks or [], target, average),
        noisy=noisy or None,
        warm_start=warm_start,
        algorithm=algorithm and {"name": algorithm},
    )
    network = read_network(tables)
    spec = with_costs(with_rules(spec, rules) | network.fields, network.costs)
    check(spec)
    summaries = [*network.summaries, *add_graph(spec, tables)]

    if dry_run:
        _ask_the_server(client, spec)
    study = spec if dry_run else client.create_study(**spec).raw
    answer = {"dry_run": dry_run, "tables": [asdict(summary) for summary in summaries]}
    out.show(study | answer, "\n".join(map(str, summaries)), describe(study, dry_run))
