"""From what a program or a person wrote, a line and a table of KPIs, to the body of a tell."""

import json
import math
import re
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from .._records import StudyRecord
from .._results import tell_body
from .._values import JSON
from ..tables import Kpis, read_kpis
from .common import option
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


@dataclass(frozen=True)
class ResultReader:
    study: StudyRecord
    kpi_column: str | None = None
    cell_column: str | None = None
    decimal: str | None = None
    encoding: str | None = None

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
            told = tell_body(json.loads(text), {})
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"The result starts like JSON, but is not: {error}.") from None
        if not isinstance(told.get("metrics", {}), dict):
            raise ValueError("The result's `metrics` must be an object of names and numbers.")
        return told

    def with_table(self, told: JSON, path: Path) -> JSON:
        """Add what `told` lacks from a table: the parts, and each metric as its column's sum."""
        if told.get("status") in ("failed", "infeasible"):
            return told
        objective, *others = self.study.required_metrics
        known = {*told.get("metrics", ()), *([objective] if "value" in told else [])}
        sums = {
            name: self._total(name, self._column(path, name, name))
            for name in others
            if name not in known
        }
        # The server takes no parts with several objectives.
        wants_parts = len(self.study.objectives) == 1 and "parts" not in told
        if wants_parts or objective not in known:
            kpis = self._column(path, objective, self.kpi_column)
            if objective not in known:
                sums = {objective: self._total(objective, kpis)} | sums
            if wants_parts:
                told = told | {"parts": kpis.parts}
        return told | {"metrics": {**told.get("metrics", {}), **sums}} if sums else told

    def _column(self, path: Path, metric: str, heading: str | None) -> Kpis:
        return read_kpis(
            path,
            metric,
            heading,
            cell_column=self.cell_column,
            cells=[parameter["name"] for parameter in self.study.parameters],
            format=table_format(self.encoding, self.decimal),
        )

    def _total(self, metric: str, kpis: Kpis) -> float:
        if kpis.absent:
            # A sum without them would pass for a very good or a very bad result.
            raise ValueError(
                f"The table has no {metric} for {kpis.absent[0]}, so its sum is not the result. "
                "Fill every cell in, or give the result besides the table."
            )
        values = list(kpis.parts.values())
        for limit in self.study.constraints:
            floor = None if limit.get("relative") else limit.get("at_least")
            if limit.get("metric") == metric and floor and _suits_one_cell(floor, values):
                raise ValueError(
                    f"The floor of {floor:g} on {metric} looks meant for an average, but the "
                    f"column's sum, {math.fsum(values):g}, would be held to it. Write each cell's "
                    f"share of the total, or print the network's {metric} as a tell's JSON."
                )
        return math.fsum(values)


def _suits_one_cell(floor: float, values: list[float]) -> bool:
    """The sum would keep such a floor whatever happened, and nobody would notice."""
    typical = statistics.median(values)
    return len(values) >= 3 and typical > 0 and 0.5 * typical <= floor <= 1.25 * typical
