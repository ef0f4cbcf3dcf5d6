"""From what a program or a person wrote, a line and a table of KPIs, to the body of a tell."""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from .._records import StudyRecord
from .._results import tell_body
from .._values import JSON
from .common import option

if TYPE_CHECKING:
    from ..tables import Kpis

DecimalMark = Literal["point", "comma"]
NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.I | re.A)

KpiColumnOption = Annotated[
    str | None, option("kpi-column", "The heading of the KPI.", show_default="the objective")
]
CellColumnOption = Annotated[
    str | None, option("cell-column", "The heading of the cells' names, if it is not a usual one.")
]
DecimalOption = Annotated[
    DecimalMark | None, option("decimal", "The decimal mark, where the numbers leave it open.")
]
EncodingOption = Annotated[
    str | None, option("encoding", "Of the table, unless it is UTF-8, UTF-16 or Windows-1252.")
]


@dataclass(frozen=True)
class ResultReader:
    study: StudyRecord
    kpi_column: str | None = None
    cell_column: str | None = None
    decimal: DecimalMark | None = None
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
            return tell_body(json.loads(text), {})
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"The result starts like JSON, but is not: {error}.") from None

    def with_table(self, told: JSON, path: Path) -> JSON:
        """Add the table's parts. If nothing else gives the result, it is the columns' sums."""
        if told.get("status") in ("failed", "infeasible"):
            return told
        objective, *others = self.study.required_metrics
        has_result = "value" in told or "metrics" in told
        wants_parts = self.takes_parts and "parts" not in told
        if has_result and not wants_parts:
            return told
        kpis = self._column(path, objective, self.kpi_column)
        if not has_result:
            columns = {objective: kpis} | {name: self._column(path, name, name) for name in others}
            told = told | {"metrics": {name: _total(name, each) for name, each in columns.items()}}
        return told | {"parts": kpis.parts} if wants_parts else told

    @property
    def takes_parts(self) -> bool:
        return len(self.study.objectives) == 1

    def _column(self, path: Path, metric: str, heading: str | None) -> "Kpis":
        from ..tables import Format, read_kpis

        mark = {"point": ".", "comma": ",", None: None}[self.decimal]
        return read_kpis(
            path,
            metric,
            heading,
            cell_column=self.cell_column,
            cells=[parameter["name"] for parameter in self.study.parameters],
            format=Format(encoding=self.encoding, decimal=mark),
        )


def _total(metric: str, kpis: "Kpis") -> float:
    if kpis.absent:
        # A sum without them would pass for a very good or a very bad result.
        raise ValueError(
            f"The table has no {metric} for {kpis.absent[0]}, so its sum is not the result. "
            "Fill every cell in, or give the result besides the table."
        )
    return math.fsum(kpis.parts.values())
