"""What a study's earlier tables of KPIs held. Sums compare only if they are of the same cells."""

import math
import threading
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cached_property

from ... import Study, Trial
from ..._results import parts_by_metric
from ..._spec import is_continuous
from ..._wording import counted, listed, quoted
from ...tables import TableError
from ...tables._kpis import KpiTable
from ...tables._reading.totals import Naming

#: The numbers of the trials whose tables had these cells.
Tables = dict[frozenset[str], list[int | None]]


class EarlierTables:
    """Those of the study's stored results that are guarded or the sum of their parts, and those
    added here. Another revision of its spec may have other cells, so only one counts: that of
    `trial`, or else the present one."""

    def __init__(self, study: Study, trial: Trial | None = None) -> None:
        self._study, self._revision = study, (trial or study).spec_revision
        is_earlier = self._revision < study.spec_revision
        self._parameters = [
            each
            for each in study.parameters
            if not (trial and is_earlier) or each["name"] in trial.parameters
        ]
        self._types = {parameter["name"]: parameter["type"] for parameter in self._parameters}
        self._groups = {
            group["name"]: group["parameters"]
            for group in study.groups
            if not is_earlier or not self._types.keys().isdisjoint(group["parameters"])
        }
        self._lock = threading.Lock()
        self._line_ends: dict[bool, list[int | None]] = {True: [], False: []}

    def cells(self, task: str | None, names: Collection[str]) -> set[str]:
        """The cells that a table with these names has to have."""
        with self._lock:
            return set().union(*self._comparable(task, names))

    def check_whole(self, table: KpiTable, task: str | None, no_cells: Collection[str]) -> None:
        earlier = self.cells(task, table.names)
        cells = sorted(earlier) or self._cells_like(table.names)
        if missing := table.lacks(cell for cell in cells if cell not in no_cells):
            source = "earlier tables had" if earlier else "the study has"
            raise TableError(
                table.summary.file,
                f"there is no row for {counted(len(missing), 'cell')} that {source}: "
                f"{quoted(missing)}. It may be cut off, so its sum is not the result. "
                "Give each a row, with 0 if nothing arises there, or give the result besides it. "
                "Name a parameter that is no cell with --skip-row.",
            )
        if self._line_ends[True] and not table.ends_its_last_line:
            reason = "it is cut off: unlike earlier tables, it does not end with a line break."
            raise TableError(table.summary.file, reason)

    def add(self, table: KpiTable, number: int | None, task: str | None) -> str | None:
        """Says so, if this table shows that earlier ones were cut off."""
        cells = frozenset(table.names)
        with self._lock:
            short = {each: n for each, n in self._comparable(task, cells).items() if each < cells}
            self._tables[task].setdefault(cells, []).append(number)
            self._line_ends[table.ends_its_last_line].append(number)
        if short:
            numbers = [each for trials in short.values() for each in trials]
            fault = f"had no row for {quoted(sorted(cells - frozenset.intersection(*short)))}"
        elif table.ends_its_last_line and (numbers := self._line_ends[False]):
            fault = "ended in the middle of a line"
        else:
            return None
        return (
            f"Unlike the latest, the table of trial {listed(numbers)} {fault}, "
            "so its sum may be too small. Take it out with "
            f"`nextbest exclude {self._study.name} {numbers[0]}`, and then go on."
        )

    def _comparable(self, task: str | None, names: Collection[str]) -> Tables:
        """Once the rows are named after the parameters, tables from before that say nothing."""
        tables, own = self._tables[task], self._types.keys() | self._groups.keys()
        if own.isdisjoint(names):
            return tables
        return {cells: numbers for cells, numbers in tables.items() if not own.isdisjoint(cells)}

    def _cells_like(self, names: Collection[str]) -> list[str]:
        """The study's cells: its groups, or else its parameters, but for a switch, a choice or a
        network-wide dial."""
        names = set(names)
        if not names.isdisjoint(self._groups):
            return list(self._groups)
        types = {self._types[name] for name in names if name in self._types}
        numeric = {"integer", "float", "ordinal"}
        types |= numeric if types & numeric else set()
        cells = [each for each in self._parameters if each["type"] in types]
        present = {each["name"]: is_continuous(each) for each in cells if each["name"] in names}
        naming, kinds = Naming(present), set(present.values())
        return [
            each["name"]
            for each in cells
            if is_continuous(each) in kinds or not naming.rules_out(each["name"])
        ]

    @cached_property
    def _tables(self) -> dict[str | None, Tables]:
        tables: dict[str | None, Tables] = defaultdict(dict)
        metrics, guarded = self._study.required_metrics, self._study.guarded_metrics
        for trial in self._study.trials(status="complete"):
            if trial.excluded or trial.spec_revision != self._revision:
                continue
            parts = parts_by_metric(trial.parts, metrics[0])
            for metric in filter(parts.get, [*guarded, *metrics]):
                if metric in guarded or is_sum_of(parts[metric], trial.metrics.get(metric)):
                    tables[trial.task].setdefault(frozenset(parts[metric]), []).append(trial.number)
                    break
        return tables


def is_sum_of(parts: Mapping[str, float], total: float | None) -> bool:
    return total is not None and math.isclose(total, math.fsum(parts.values()))
