"""The options that state a spec, which `create` and `update` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from ..._values import JSON, without_none
from ...tables import Summary, read_spec
from ..common import option
from ..options import READING, DecimalOption, EncodingOption, Text, Texts, repeatable
from .conditions import with_conditions
from .fields import check_shapes, limits_of, with_costs, with_rules
from .network import Network, add_graph, with_the_specs

GOALS = "Objectives and limits"
FILTER = "HEADING=VALUE"
Number = float | None


@dataclass(frozen=True)
class Stated:
    """A spec file's fields, and the options.

    Attributes:
        tables: The options that name and read tables, the file's among them.
        spec_names_cells: Whether the file has `cells`.
    """

    file: Path | None
    spec: JSON
    tables: JSON
    spec_names_cells: bool
    max_changes: float | None
    max_step: float | None
    bounds: dict[str, list[str] | None]
    rules: list[str] | None

    def finish(self, spec: JSON, network: Network, tables: JSON) -> tuple[JSON, list[Summary]]:
        """A spec that has its parameters, with the limits, conditions and neighbours too."""
        limits = limits_of(spec, self.max_changes, self.max_step, self.bounds)
        spec = with_rules(spec | without_none(constraints=limits), self.rules)
        if not spec.get("parameters"):
            return spec, []
        spec = with_conditions(with_costs(spec, network.costs), tables["when"])
        return spec, [*network.summaries, *add_graph(spec, tables)]


def goal(name: str, help: str, metavar: str, **settings: Any) -> Any:
    return option(name, help, metavar=metavar, rich_help_panel=GOALS, **settings)


def _bound(name: str, help: str, number: str) -> Any:
    return repeatable(name, help, f"METRIC={number}", GOALS)


def _guard(bound: str, number: str) -> Any:
    return _bound(f"each-{bound}", f"A guard: --{bound} for every area.", number)


def _export(name: str, help: str, metavar: str) -> Any:
    return repeatable(name, help, metavar, "From an export")


def search(name: str, help: str, **settings: Any) -> Any:
    return option(name, help, rich_help_panel="Search", **settings)


def _reading(name: str, help: str, **settings: Any) -> Any:
    return option(name, help, rich_help_panel=READING, **settings)


def _column(role: str, help: str) -> Any:
    return _reading(f"{role}-column", f"The heading of {help}.", metavar="HEADING")


def stated_by(
    file: Annotated[Path | None, typer.Argument(help="A spec in JSON, YAML or TOML.")] = None,
    *,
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
    when: Annotated[
        Texts,
        goal(
            "when",
            'A parameter is active only then: "gamma: kernel=rbf,poly". A * stands for the same '
            'text on both sides: "*.tilt: *.on=1". Repeatable.',
            "NAME: PARENT=VALUES",
        ),
    ] = None,
    max_changes: Annotated[
        Number, goal("max-changes", "The most changes, or the most they may cost.", "COUNT", min=0)
    ] = None,
    max_step: Annotated[
        Number, goal("max-step", "How far a cell may move from its live value.", "AMOUNT", min=0)
    ] = None,
    rules: Annotated[
        Texts,
        goal(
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
    budget: Annotated[int | None, search("budget", "The most trials to hand out.", min=1)] = None,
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
) -> Stated:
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
        "when": when,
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
    names_cells = "cells" in spec
    tables = with_the_specs(tables, spec, file)
    check_shapes(spec)
    spec |= without_none(budget=budget)
    return Stated(file, spec, tables, names_cells, max_changes, max_step, bounds, rules)
