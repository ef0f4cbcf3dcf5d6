"""From what a program or a person wrote, a line and a table of KPIs, to the body of a tell."""

import math
import re
import statistics
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from .. import Study, Trial
from .._errors import CannotEvaluateError
from .._results import parts_to_tell, tell_body
from .._values import JSON
from ..tables._kpis import Kpis, KpiTable, UnclearRowError
from ..tables._report import listed, quoted
from ..tables._spec_file import parse_json
from .common import option
from .earlier_tables import EarlierTables
from .table_options import READING, table_format

NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.I | re.A)

KpiColumnOption = Annotated[
    str | None,
    option(
        "kpi-column",
        "The heading of the KPI.",
        show_default="the objective",
        rich_help_panel=READING,
    ),
]
CellColumnOption = Annotated[
    str | None,
    option(
        "cell-column",
        "The heading of the cells' names, if it is not a usual one.",
        rich_help_panel=READING,
    ),
]


def _repeatable(name: str, help: str, metavar: str) -> Any:
    return option(name, f"{help} Repeatable.", metavar=metavar, rich_help_panel=READING)


SumOption = Annotated[list[str] | None, _repeatable("sum", "Its column is added up.", "METRIC")]
MeanOption = Annotated[list[str] | None, _repeatable("mean", "Its column is averaged.", "METRIC")]
CountRowOption = Annotated[
    list[str] | None, _repeatable("count-row", "A row that is a cell, though not tuned.", "NAME")
]
SkipRowOption = Annotated[
    list[str] | None, _repeatable("skip-row", "A row that is no cell, such as a mean.", "NAME")
]


@dataclass
class ResultReader:
    study: Study
    kpi_column: str | None = None
    cell_column: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sums: Sequence[str] | None = None
    means: Sequence[str] | None = None
    count_rows: Sequence[str] | None = None
    skip_rows: Sequence[str] | None = None
    with_parts: bool = True

    def __post_init__(self) -> None:
        metrics, self._means = self.study.required_metrics, self.means or ()
        self._settled = [*(self.sums or ()), *self._means]
        if unknown := [name for name in self._settled if name not in metrics]:
            raise ValueError(f"The study has no metric {quoted(unknown)}, only {quoted(metrics)}.")
        if both := [name for name in self.sums or () if name in self._means]:
            raise ValueError(f"{quoted(both)} cannot be both a --sum and a --mean.")
        self._rows = self.count_rows or (), self.skip_rows or ()
        self._cells = [parameter["name"] for parameter in self.study.parameters]
        self._earlier, self._objections = EarlierTables(self.study), list[str]()

    def objection_to(self, trial: Trial) -> str | None:
        """The reason not to go on, once this trial's result has been stored."""
        if trial.parts and trial.parts.keys().isdisjoint(self._cells):
            return (
                "None of its parts is named after a parameter, so the search cannot use them. The "
                f"parts are {quoted(list(trial.parts))}; the parameters are {quoted(self._cells)}. "
                "Give them the same names, or go on without them with `run --no-parts`."
            )
        return next(iter(self._objections), None)

    def number(self, text: str) -> float | None:
        if not NUMBER.fullmatch(text):
            return None
        if "," in text and self.decimal != "comma":
            raise ValueError(f"{text} has a comma. If that is the mark, give --decimal comma.")
        if not math.isfinite(number := float(text.replace(",", "."))):
            raise ValueError(f"The result must be a finite number, not {text}.")
        return number

    def line(self, text: str) -> JSON | None:
        """A number or a tell's JSON. None if the text is meant as neither."""
        text = text.strip()
        if not text.startswith("{"):
            number = self.number(text)
            return None if number is None else {"value": number}
        try:
            told = tell_body(parse_json(text), {})
        except (ValueError, RecursionError) as error:
            raise ValueError(f"The result starts like JSON, but is not: {error}.") from None
        if not isinstance(told.get("metrics", {}), dict):
            raise ValueError("The result's `metrics` must be an object of names and numbers.")
        return told

    def with_table(
        self, told: JSON, path: Path, number: int | None = None, task: str | None = None
    ) -> JSON:
        """Add what `told` lacks from a table: each metric from its column, and their parts.

        Raises `CannotEvaluateError` where the user has to say how the table is meant.
        """
        if told.get("status") in ("failed", "infeasible"):
            return told
        objective, *_ = required = self.study.required_metrics
        known = {*told.get("metrics", ()), *([objective] if "value" in told else [])}
        lacking = [name for name in required if name not in known]
        wants_parts = self.with_parts and "parts" not in told
        if not (lacking or wants_parts):
            return told
        # With one objective, a table that lacks it is more likely misread than meant that way.
        needs_objective = wants_parts and (len(self.study.objectives) == 1 or self.kpi_column)
        needed = [objective, *lacking] if needs_objective else lacking
        table = KpiTable(
            path,
            {name: self.kpi_column if name == objective else name for name in needed},
            self.cell_column,
            self._cells,
            table_format(self.encoding, self.decimal),
            optional=[name for name in required if name not in needed],
        )
        if not table.metrics:
            return told
        if lacking:
            metrics = self._metrics(table, lacking, number, task)
            told = told | {"metrics": {**told.get("metrics", {}), **metrics}}
        else:
            # A stray row is then only stored, and a missing one is not taken for 0.
            with suppress(UnclearRowError):
                table.leave_out_totals(*self._rows)
        if not wants_parts:
            return told
        shares = {name: self._shares(name, table.kpis(name)) for name in table.metrics}
        return told | {"parts": parts_to_tell(shares, objective)}

    def _metrics(
        self, table: KpiTable, names: list[str], number: int | None, task: str | None
    ) -> dict[str, float]:
        self._earlier.check_whole(table, task, self.skip_rows or ())
        try:
            earlier = self._earlier.cells(task, table.names)
            table.leave_out_totals(*self._rows, earlier)
        except UnclearRowError as error:
            raise CannotEvaluateError(str(error)) from None
        metrics = {name: self._total(name, table.kpis(name)) for name in names}
        if objection := self._earlier.add(table, number, task):
            self._objections.append(objection)
        return metrics

    def _total(self, metric: str, kpis: Kpis) -> float:
        if kpis.absent:
            # A sum without them would pass for a very good or a very bad result.
            raise ValueError(
                f"The table has no {metric} for {listed(kpis.absent)}, so its sum is not "
                "the result. Fill every cell in, or give the result besides the table."
            )
        total = math.fsum(kpis.parts.values())
        # Exact, so that cells which all meet a limit have a mean that does.
        mean = statistics.mean(kpis.parts.values())
        # A limit that is relative to the live result means the same for both.
        is_absolute = any(
            limit.get("metric") == metric and not limit.get("relative")
            for limit in self.study.constraints
        )
        if is_absolute and metric not in self._settled:
            raise CannotEvaluateError(
                f"Is the limit on {metric} meant for its column's sum, here {total:g}, or for its "
                f"mean, here {mean:g}? Say --sum {metric} or --mean {metric}, "
                f"or give the network's {metric} in a tell's JSON."
            )
        return mean if metric in self._means else total

    def _shares(self, metric: str, kpis: Kpis) -> dict[str, float]:
        count = len(kpis.parts) if metric in self._means else 1
        return {cell: number / count for cell, number in kpis.parts.items()}
