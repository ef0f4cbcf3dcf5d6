"""From what a program or a person wrote, a line and a table of KPIs, to the body of a tell."""

import math
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from ... import Study, Trial
from ..._errors import CannotEvaluateError
from ..._results import parts_by_metric, parts_to_tell, tell_body
from ..._values import JSON
from ..._wording import quoted
from ...tables import Layout
from ...tables._kpi_metrics import KpiMetrics
from ...tables._kpis import KpiTable, UnclearRowError, cell_column_of
from ...tables._spec_file import parse_json
from ..common import option
from ..options import READING, DecimalOption, EncodingOption, Text, Texts, repeatable, table_format
from .earlier_tables import EarlierTables

NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.I | re.A)

SumOption = Annotated[Texts, repeatable("sum", "Its column is added up.", "METRIC", READING)]
MeanOption = Annotated[Texts, repeatable("mean", "Its column is averaged.", "METRIC", READING)]
CountRowOption = Annotated[
    Texts, repeatable("count-row", "A row that is a cell, though not tuned.", "NAME", READING)
]
SkipRowOption = Annotated[
    Texts, repeatable("skip-row", "A row that is no cell, such as a mean.", "NAME", READING)
]


@dataclass(frozen=True, kw_only=True)
class ResultOptions:
    """Those of every command that reads results."""

    sums: SumOption = None
    means: MeanOption = None
    count_rows: CountRowOption = None
    skip_rows: SkipRowOption = None
    kpi_column: Annotated[
        Text,
        option(
            "kpi-column",
            "The heading of the KPI.",
            show_default="the objective",
            rich_help_panel=READING,
        ),
    ] = None
    cell_column: Annotated[
        Text,
        option(
            "cell-column",
            "The heading of the cells' names, if it is not a usual one.",
            rich_help_panel=READING,
        ),
    ] = None
    decimal: DecimalOption = None
    encoding: EncodingOption = None


@dataclass
class ResultReader:
    study: Study
    options: ResultOptions
    with_parts: bool = True

    def __post_init__(self) -> None:
        self._revision, self._lock = self.study.spec_revision, threading.Lock()
        self._later: list[ResultReader] = []
        self._metrics = KpiMetrics(
            self.study.raw, self.options.sums or (), self.options.means or ()
        )
        self._rows = self.options.count_rows or (), self.options.skip_rows or ()
        groups = [group["name"] for group in self.study.groups]
        self.layout = layout = Layout.of(self.study)
        self._cells = [*groups, *(parameter["name"] for parameter in self.study.parameters)]
        self._idle = layout.idle(groups) if layout else set()
        self._cell_column = cell_column_of(layout).headed(self.options.cell_column)
        self._earlier, self._objections = EarlierTables(self.study), list[str]()
        if self._metrics.guarded and not self.with_parts:
            raise ValueError("The study's guards need the parts, so leave --no-parts out.")

    def current(self) -> "ResultReader":
        """The one for the spec as the study's handle has it now. Each keeps to its own cells."""
        with self._lock:
            if [self, *self._later][-1]._revision < self.study.spec_revision:
                self._later.append(replace(self))
            return [self, *self._later][-1]

    def expect_cells_of(self, trial: Trial) -> None:
        """It may have been asked for before the study gained some."""
        self._earlier = EarlierTables(self.study, trial)

    def objection_to(self, trial: Trial) -> str | None:
        """The reason not to go on, once this trial's result has been stored."""
        readers = [self, *self._later]
        own = next((each for each in readers if each._revision >= trial.spec_revision), readers[-1])
        objections = (objection for each in readers for objection in each._objections)
        return own._fault_of_parts(trial) or next(objections, None)

    def _fault_of_parts(self, trial: Trial) -> str | None:
        if trial.parts and trial.parts.keys().isdisjoint(self._cells):
            kind = "group" if self.study.groups else "parameter"
            advice = ", or go on without them with `run --no-parts`" * (not self._metrics.guarded)
            return (
                f"None of its parts is named after a {kind}, so the search cannot use them. The "
                f"parts are {quoted(list(trial.parts))}; the {kind}s are {quoted(self._cells)}. "
                f"Give them the same names{advice}."
            )
        told = parts_by_metric(trial.parts, self._metrics.objective)
        lacking = [name for name in self._metrics.guarded if name not in told]
        if lacking and trial.status == "complete":
            return (
                f"It has no parts of {quoted(lacking)}, so it cannot be shown to keep the guards. "
                "Give each area's figure, in a column of the table or in a tell's `parts`."
            )
        return None

    def number(self, text: str) -> float | None:
        if not NUMBER.fullmatch(text):
            return None
        if "," in text and self.options.decimal != "comma":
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
        if told.get("status") in ("failed", "infeasible", "stopped"):
            return told
        metrics, objective = self._metrics, self._metrics.objective
        known = {*told.get("metrics", ()), *([objective] if "value" in told else [])}
        lacking = [name for name in metrics.totals if name not in known]
        wants_parts = self.with_parts and "parts" not in told
        own_parts = parts_by_metric(told.get("parts", {}), objective)
        guarded = [name for name in metrics.guarded if name not in own_parts]
        if not (lacking or wants_parts or guarded):
            return told
        # With one objective, a table that lacks it is more likely misread than meant that way.
        needs_objective = wants_parts and (
            len(self.study.objectives) == 1 or self.options.kpi_column
        )
        needed = [*([objective] if needs_objective else []), *lacking, *guarded]
        table = KpiTable(
            path,
            {name: self.options.kpi_column if name == objective else name for name in needed},
            self._cell_column,
            [*self._cells, *self._idle],
            table_format(self.options.encoding, self.options.decimal),
            optional=[name for name in metrics.all if name not in needed],
        )
        if not table.metrics:
            return told
        table.leave_out_idle(self._idle)
        if lacking or guarded:
            self._leave_only_cells(table, task)
        else:
            # A stray row is then only stored, and a missing one is not taken for 0.
            with suppress(UnclearRowError):
                table.leave_out_totals(*self._rows)
        with_parts = table.metrics if wants_parts else guarded
        columns = {name: table.kpis(name) for name in dict.fromkeys([*lacking, *with_parts])}
        if totals := {name: metrics.total(name, columns[name]) for name in lacking}:
            told = told | {"metrics": {**told.get("metrics", {}), **totals}}
        if parts := {name: metrics.parts(name, columns[name]) for name in with_parts}:
            told = told | {"parts": parts_to_tell(own_parts | parts, objective)}
        if (lacking or guarded) and (objection := self._earlier.add(table, number, task)):
            self._objections.append(objection)
        return told

    def _leave_only_cells(self, table: KpiTable, task: str | None) -> None:
        """A sum, and a guard, need every cell and no other row."""
        self._earlier.check_whole(table, task, self.options.skip_rows or ())
        try:
            table.leave_out_totals(*self._rows, self._earlier.cells(task, table.names))
        except UnclearRowError as error:
            raise CannotEvaluateError(str(error)) from None
