"""Past runs in the shape of a study's export: a row for each cell, with its settings and KPIs."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..._results import parts_to_tell
from ..._values import JSON, simplest, without_none
from ..._wording import counted, quoted, shown
from .._export.layout import Layout
from .._kpi_metrics import KpiMetrics
from .._kpis import KpiTable, cell_column_of
from .._reading.files import FilePath
from .._reading.names import CellNames, Column, bare_heading, folded, locate, unit_of
from .._reading.numbers import DEGREES
from .._reading.summary import TableError
from .._reading.table import Attempt, Format, Row, Table
from .conditions import Conditions
from .domains import domains_of, tasks_of

RUN = Column(
    "run", ["run", "run id", "run name", "trial", "scenario", "simulation"], option="--run-column"
)
TASK = Column("task", ["task"], required=True)
#: The server says whether such a value was needed.
NOT_GIVEN = object()

#: A run's name and its task, in lower case.
Key = tuple[str, ...]


@dataclass(frozen=True)
class ByCell:
    """How to read past runs that have a row for each cell.

    Attributes:
        kpis: A second table that has the KPIs, if the first has only the settings.
        run_column: The heading that tells several runs apart, if it is not a usual one.
        sums, means: The metrics whose columns are added up, as by default, or averaged.
        count_rows, skip_rows: As for `read_kpis`.
    """

    kpis: FilePath | None = None
    run_column: str | None = None
    sums: Sequence[str] = ()
    means: Sequence[str] = ()
    count_rows: Sequence[str] = ()
    skip_rows: Sequence[str] = ()


class RunsByCell:
    """Reads as `RunsByRow` does, with each run's first row standing for the run.

    `headings` go from a metric's name, or a heading of the export, to the file's heading.
    """

    def __init__(
        self,
        path: FilePath,
        spec: JSON,
        headings: Mapping[str, str],
        options: ByCell,
        format: Format | None,
    ) -> None:
        metrics, kpis = KpiMetrics(spec, options.sums, options.means), options.kpis
        self._layout = layout = Layout(spec["layout"], spec.get("baseline"))
        self._live, self._domains = spec.get("baseline") or {}, domains_of(spec)
        self._metrics, self._tasks, self._options = metrics, tasks_of(spec), options
        self._cells = [group["name"] for group in spec.get("groups") or ()]
        self._conditions = Conditions(spec)
        self._idle = layout.idle(self._cells)
        own = [column["heading"] for column in layout.settings]
        headings = _by_known_names(headings, [*metrics.all, *own, layout.name_heading])
        name = cell_column_of(layout).headed(headings.get(layout.name_heading))
        settings = [
            Column(h, [h, bare_heading(h)], numeric=True).headed(headings.get(h)) for h in own
        ]
        self.table = table = Table(path, [name, *settings], format)
        keys = [RUN.headed(options.run_column), *([TASK] if self._tasks else [])]
        self._key_places = [table.find(column) for column in keys]
        wanted = {metric: headings.get(metric, metric) for metric in metrics.all}
        for heading in () if kpis else wanted.values():
            table.find(Column(heading, [heading], required=True))
        self._refuse_to_guess_settings(own)
        self._refuse_other_units(own, headings)

        kpi_format = replace(format or Format(), sheet=None) if kpis else format
        found = KpiTable(kpis or path, wanted, name, layout.cells, kpi_format)
        self._kpis = found.split(keys)
        self._names = CellNames(layout.cells, (table.text(r, table.places[0]) for r in table.rows))
        self._row_of = {cell: index for index, cell in enumerate(layout.cells)}
        self._runs: dict[Key, list[Row]] = defaultdict(list)
        for _, row in table.named_rows(table.places[0]):
            self._runs[table.key(row, self._key_places)].append(row)
        self._leave_out_lone_rows()
        named = (key for key, own in self._kpis.items() if own.lacks(self._cells) != self._cells)
        if stray := [key[0] for key in named if key not in self._runs]:
            reason = f"it has the run {quoted(stray)}, for which {table.file} has no settings."
            raise TableError(found.summary.file, reason)
        self.rows = [own_rows[0] for own_rows in self._runs.values()]

    def _refuse_to_guess_settings(self, headings: list[str]) -> None:
        """A setting without a column was live, unless it may be under another heading."""
        table = self.table
        lacking = [h for h, place in zip(headings, table.places[1:], strict=True) if place is None]
        columns = [Column(heading, [heading]) for heading in self._layout.headings]
        known = {place for places in locate(columns, table.headings).values() for place in places}
        unknown = [
            table.heading(place)
            for place in (table.others if lacking else ())
            if place not in known
            and table.heading(place) in table.summary.unused_columns
            and table.holds_numbers(place)
        ]
        if unknown or lacking == headings:
            reason = (
                f"there is no column {quoted(lacking)}, only {quoted(unknown or table.headings)}."
            )
            advice = f"Add it, or name yours with --column {shown(lacking[0] + '=HEADING')}."
            raise TableError(table.file, f"{reason} {advice}")
        if lacking:
            table.summary.notes.append(f"There is no {quoted(lacking)}, so that was live.")

    def _refuse_other_units(self, headings: list[str], named: Container[str]) -> None:
        table = self.table
        for own, place in zip(headings, table.places[1:], strict=True):
            if place is not None and own not in named:
                found = table.heading(place)
                if len({unit_of(own), unit_of(found)} - {""}) > 1:
                    reason = f"the study has {shown(own)}. If the unit is the same, say so with"
                    option = f"--column {shown(f'{own}={found}')}."
                    raise TableError(table.file, f"{reason} {option}", column=found)

    def _leave_out_lone_rows(self) -> None:
        """A total below several runs has a label of its own where they have their names."""
        table, cells = self.table, set(map(folded, self._layout.cells))
        for key, (row, *others) in list(self._runs.items()):
            if (
                len(self._runs) > 1
                and not others
                and table.key(row, table.places[:1])[0] not in cells
            ):
                table.summary.leave_out(row.number, "no cell of the study, and in no run")
                del self._runs[key]

    def id_of(self, _row: Row) -> str:
        return ""

    def trial(self, row: Row) -> JSON | None:
        table, key = self.table, self.table.key(row, self._key_places)
        label, place = table.text(row, self._key_places[0]), self._key_places[-1]
        task = self._tasks and self._tasks.read(table, row, place, table.text(row, place))
        trial = without_none(task=task, metadata={"run": label} if label else None)
        trial["parameters"] = self._parameters(self._runs[key])
        try:
            return trial | self._result(self._kpis.get(key))
        except ValueError as error:
            whose = f"the run {shown(label)}" if label else "the run"
            raise TableError(table.file, f"{whose} starts here. {error}", row.number) from None

    def _parameters(self, rows: list[Row]) -> JSON:
        table, name_place = self.table, self.table.places[0]
        fields, first_rows = defaultdict[str, list[tuple[Row, int]]](list), dict[str, Row]()
        with table.gathering() as attempt:
            for row in rows:
                cell = None
                with attempt():
                    cell = table.cell(row, name_place, self._names)
                    if cell and (first := first_rows.setdefault(cell, row)) is not row:
                        reason = f"{shown(cell)} is in row {first.number} already."
                        advice = "Tell the runs apart in a column `run`, or see --run-column."
                        raise table.error(row, name_place, f"{reason} {advice}")
                if cell is None or cell in self._idle or first_rows[cell] is not row:
                    continue
                for column, place in zip(self._layout.settings, table.places[1:], strict=True):
                    if place is None:
                        continue
                    if name := column["parameters"][self._row_of[cell]]:
                        fields[name].append((row, place))
                    else:
                        with attempt():
                            self._check_held(row, place, column["fields"][self._row_of[cell]])
            values = self._conditions.configuration(
                lambda name: self._value(name, fields.get(name, ()), attempt)
            )
        if not first_rows:
            reason = (
                f"no row of this run names a cell of the study, such as {quoted(self._cells[:1])}."
            )
            raise table.error(rows[0], name_place, reason)
        if unlisted := [cell for cell in self._cells if cell not in first_rows]:
            table.summary.notes.append(
                f"The run from row {rows[0].number} has no row for "
                f"{counted(len(unlisted), 'cell')}, so those were live: {quoted(unlisted)}."
            )
        return {name: value for name, value in values.items() if value is not NOT_GIVEN}

    def _check_held(self, row: Row, place: int, exported: str) -> None:
        """A move of a cell that is no parameter would be put down to those that are."""
        table = self.table
        if folded(table.text(row, place)) != folded(exported):
            number = simplest(table.number(row, place, DEGREES))
            if number != self._layout.number(exported):
                reason = f"is {number}, but the study keeps this cell at {shown(exported)}."
                raise table.error(row, place, reason)

    def _value(self, name: str, fields: Sequence[tuple[Row, int]], attempt: Attempt) -> Any:
        """What the fields of a motor's cells agree on. Without any, it was live."""
        table, found = self.table, list[tuple[Any, Row]]()
        for row, place in fields:
            with attempt():
                value = self._domains[name].read(table, row, place, table.text(row, place))
                found.append((value, row))
                other, first = found[0]
                if other != value:
                    reason = f"is {value}, but the same motor is at {other} in row {first.number}."
                    raise table.error(row, place, reason)
        return found[0][0] if found else self._live.get(name, NOT_GIVEN)

    def _result(self, table: KpiTable | None) -> JSON:
        if table is None:
            raise ValueError("The table of KPIs has no row for it.")
        if table.is_blank():
            return {"status": "failed"}
        metrics, skip = self._metrics, self._options.skip_rows
        table.leave_out_idle(self._idle)
        table.leave_out_totals(self._options.count_rows, skip)
        if lacking := table.lacks(cell for cell in self._cells if cell not in skip):
            raise ValueError(
                f"It has no KPIs for {counted(len(lacking), 'cell')}: {quoted(lacking)}."
            )
        columns = {metric: table.kpis(metric) for metric in metrics.all}
        parts = {metric: metrics.parts(metric, kpis) for metric, kpis in columns.items()}
        return {
            "status": "complete",
            "metrics": {name: metrics.total(name, columns[name]) for name in metrics.totals},
            "parts": parts_to_tell(parts, metrics.objective),
        }


def _by_known_names(headings: Mapping[str, str], names: list[str]) -> dict[str, str]:
    """The user may leave a heading's unit out."""
    found = locate([Column(name, [name]) for name in headings], names)
    if unknown := [name for index, name in enumerate(headings) if index not in found]:
        raise ValueError(f"The study has no setting or metric {quoted(unknown)}.")
    return {names[found[index][0]]: own for index, own in enumerate(headings.values())}
