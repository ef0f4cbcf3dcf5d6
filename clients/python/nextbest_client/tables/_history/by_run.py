"""A table of past runs, or a study's export, as the rows of an import."""

import difflib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from ..._results import parts_by_metric, parts_to_tell
from ..._values import JSON, when_in_words
from ..._wording import quoted, shown
from .._kpi_metrics import KpiMetrics
from .._reading.files import FilePath
from .._reading.header import find_header
from .._reading.names import CellNames, Column, folded
from .._reading.summary import TableError
from .._reading.table import Format, Row, Table
from .._reading.totals import edge_totals
from .conditions import Conditions
from .domains import domains_of, tasks_of
from .states import States

#: What describes a trial's life in the study that it was exported from.
BOOKKEEPING = [
    "number",
    "origin",
    "id",
    "created_at",
    "finished_at",
    "suggested",
    "replaced",
    "outside",
]
OBJECTS = ["standard_errors", "parts", "follower"]
FIELDS = ["status", "task", "excluded", "worker", "message", "metadata", *OBJECTS]
#: What Optuna, MLflow, Ray Tune, W&B and scikit-learn put before a name in their tables.
FOREIGN_PREFIXES = {
    "parameters.": ["params_", "params.", "config/", "config.", "param_"],
    "metrics.": ["values_", "user_attrs_", "summary."],
}
PARTS_PREFIX = "parts."
CURVE = re.compile(r"\[\s*\{")
#: How alike a word and a metric's name are, from 0 to 1, if one is a misspelling of the other.
MISSPELLING = 0.8
PARAMETERS_LOOKED_FOR = 20
#: Meets no condition.
UNREADABLE = object()


def has_a_column_for_each_parameter(path: FilePath, spec: JSON, format: Format | None) -> bool:
    """And so a row for each run, where a table in the export's shape has one for each cell."""
    prefixes = ["", "'", "parameters.", *FOREIGN_PREFIXES["parameters."]]
    names = [each["name"] for each in spec["parameters"][:PARAMETERS_LOOKED_FOR]]
    columns = [Column(name, [prefix + name for prefix in prefixes]) for name in names]
    format = format or Format()
    return bool(find_header(path, columns, format.encoding, format.sheet).matches)


class RunsByRow:
    """Knows which column is what, for one study and one file."""

    def __init__(
        self,
        path: FilePath,
        spec: JSON,
        headings: Mapping[str, str],
        statuses: Mapping[str, str] | None,
        format: Format | None,
    ) -> None:
        self._domains, self._tasks = domains_of(spec), tasks_of(spec)
        self._conditions = Conditions(spec)
        self._groups = [group["name"] for group in spec.get("groups") or ()]
        wanted = KpiMetrics(spec)
        required, metrics = wanted.required, wanted.all
        self._objective = metrics[0]
        applies = {"task": self._tasks, "follower": spec.get("follower")}
        fields = [name for name in FIELDS if applies.get(name, True)]

        self._taken = {*BOOKKEEPING, *FIELDS, "reports"}
        self._names = {*self._domains, *metrics}
        # Other tools write no column for a parameter that was never active.
        optional = {*self._conditions.whens, *(n for n, d in self._domains.items() if d.locked)}
        columns = [
            Column(name, self._headings("parameters.", name), name not in optional, domain.numeric)
            for name, domain in self._domains.items()
        ]
        columns += [Column(n, self._headings("metrics.", n), n in required, True) for n in metrics]
        columns += [Column(name, [name], name == "task") for name in fields]
        if unknown := [name for name in headings if name not in {c.role for c in columns}]:
            raise ValueError(f"The study has no parameter or metric {quoted(unknown)}.")
        self.table = Table(path, [c.headed(headings.get(c.role)) for c in columns], format)

        places = iter(self.table.places)
        self._parameters = {name: next(places) for name in self._domains}
        totals = {name: next(places) for name in metrics}
        self._metrics = {name: totals.pop(name) for name in required}
        # A metric that only has a guard needs no total.
        self._guarded = totals
        self._fields = {name: next(places) for name in fields}
        self._is_export = {"number", "status", "origin"} <= set(map(folded, self.table.headings))
        self._leave_out_totals()
        self._sort_other_columns()
        self.rows = self.table.rows
        results = list(self._metrics.values())
        self._states = States(
            self.table, self._fields["status"], results, statuses, self._is_export
        )

    def _leave_out_totals(self) -> None:
        """A row of means has a label where a run has its name, its number or its task."""
        table = self.table
        namings = [[table.text(row, 0) for row in table.rows]] if 0 in table.others else []
        if self._tasks and any(labels := list(map(self._label_for_a_task, table.rows))):
            namings.append([label or str(index) for index, label in enumerate(labels)])
        places = [*self._parameters.values(), *self._metrics.values()] if namings else []
        columns = [table.numbers(table.rows, at) for at in places]
        totals = {index for names in namings for index in edge_totals(names, columns)}
        for index in sorted(totals, reverse=True):
            table.summary.leave_out(table.rows.pop(index).number, "a total or a mean, not a run")

    def _label_for_a_task(self, row: Row) -> str | None:
        """What stands in place of one of the study's tasks, if anything does."""
        with suppress(TableError):
            self._task(row)
            return None
        return self.table.text(row, self._fields["task"])

    def _task(self, row: Row) -> Any:
        place = self._fields.get("task")
        return self._tasks and self._tasks.read(self.table, row, place, self._text(row, place))

    def _headings(self, prefix: str, name: str) -> list[str]:
        """As in an export, where a name that is taken gets a prefix; bare; as in a dataframe."""
        exported = name
        while exported in self._taken:
            exported = prefix + exported
        self._taken.add(exported)
        guarded = ["'" + name] if not name[0].isalnum() else []
        # These come first: beside Optuna's `params_duration`, `duration` is Optuna's own.
        foreign = [each + name for each in FOREIGN_PREFIXES[prefix]]
        foreign = [heading for heading in foreign if heading not in self._names]
        return list(dict.fromkeys([*foreign, exported, *guarded, name, prefix + name]))

    def _sort_other_columns(self) -> None:
        table = self.table
        by_heading = {folded(heading): place for place, heading in enumerate(table.headings)}
        self._id = by_heading.get("id") if self._is_export else None
        self._outside = by_heading.get("outside") if self._is_export else None
        unused = {by_heading.get(name) for name in BOOKKEEPING} if self._is_export else set()
        place = by_heading.get("reports")
        # Outside an export, the heading may well be that of a count or of notes.
        texts = (table.text(row, place) for row in table.rows)
        has_curves = self._is_export or any(CURVE.match(text) for text in texts)
        is_other = place in table.others and not table.holds_numbers(place)
        self._reports = place if has_curves and is_other else None
        cells = CellNames([*self._groups, *self._domains], ())
        others = (table.heading(place).removeprefix("metrics.") for place in table.others)
        names = [*(n for n in others if not n.lower().startswith(PARTS_PREFIX)), *self._metrics]
        names += self._guarded
        metrics = {folded(name): name for name in names} | {name: name for name in names}
        self._parts: dict[str, dict[str, int]] = {}  # By metric and part.
        self._other_metrics = {n: at for n, at in self._guarded.items() if at is not None}
        self._notes: dict[str, int] = {}
        for place in (place for place in table.others if place not in (*unused, self._reports)):
            name = self._unguarded(table.headings[place]) or table.heading(place)
            name = name if self._is_export else name.strip()
            # The server's export, unlike a data frame, has ids, and its parts in one column.
            if name.lower().startswith(PARTS_PREFIX) and self._id is None:
                name, metric = self._part(name[len(PARTS_PREFIX) :], cells, metrics)
                kind = self._parts.setdefault(metric, {})
            elif table.headings[place].strip() and table.holds_numbers(place):
                bare = name.removeprefix("metrics.")
                kind = self._other_metrics
                name = bare if bare in self._taken or not self._is_export else name
            else:
                kind = self._notes
            is_taken = name in kind or (kind is self._other_metrics and name in self._metrics)
            kind[f"{name} (column {place + 1})" if is_taken else name] = place

        summary = table.summary
        summary.unused_columns = [table.heading(place) for place in table.others if place in unused]
        kept = {
            "parts" if metric == self._objective else f"parts of {shown(metric)}": places
            for metric, places in self._parts.items()
        } | {"metrics": self._other_metrics, "metadata": self._notes}
        summary.notes += [
            f"Kept as {kind}: {quoted(list(kept[kind]))}." for kind in kept if kept[kind]
        ]

    def _part(self, name: str, cells: CellNames, metrics: Mapping[str, str]) -> tuple[str, str]:
        """The two of `PART.METRIC`, either of which may hold dots; or `PART` and the objective."""
        if cell := cells.find(name):
            return cell, self._objective
        for at in (at for at, character in enumerate(name) if character == "."):
            part, ending = name[:at], name[at + 1 :]
            if metric := metrics.get(ending) or metrics.get(folded(ending)):
                return cells.find(part) or part, metric
        part, _, ending = name.rpartition(".")
        if part and (close := difflib.get_close_matches(folded(ending), metrics, 1, MISSPELLING)):
            meant = shown(metrics[close[0]])
            reason = f"no column has a metric {shown(ending)}. Did you mean {meant}?"
            raise TableError(self.table.file, reason, column=PARTS_PREFIX + name)
        if cells.find(part):
            self.table.summary.notes.append(
                f"Took {shown(name)} for one part, as no column has a metric {shown(ending)}."
            )
        return name, self._objective

    def id_of(self, row: Row) -> str:
        """The id that an exported trial has in its own study."""
        return self.table.text(row, self._id)

    def trial(self, row: Row) -> JSON | None:
        """A row of an import, but with a `status` even where that is `queued` or `expired`.

        None if the row is left out, which the summary then says.
        """
        table, fields = self.table, self._fields
        if (status := self._states.status(row)) is None:
            return None
        if folded(table.text(row, self._outside)) == "outdated":
            table.summary.leave_out(row.number, "outdated, as the system has changed since")
            return None
        if status == "failed" and self._lacks_a_value(row):
            table.summary.leave_out(row.number, "no result, and not every parameter")
            return None
        trial: JSON = {
            # First, since it says best what is wrong with a row that is no run.
            "task": self._task(row),
            "parameters": self._conditions.configuration(partial(self._value, row)),
            "status": status,
            "worker": self._words(row, fields["worker"]),
            "message": self._words(row, fields["message"]),
            "metadata": self._metadata(row),
        }
        if trial["status"] == "complete":
            trial["metrics"] = self._told_metrics(row)
            trial |= {name: self._object(row, fields.get(name)) for name in OBJECTS}
            if self._parts:
                parts = parts_by_metric(trial["parts"], self._objective)
                for metric, places in self._parts.items():
                    parts[metric] = parts.get(metric, {}) | self._numbers(row, places)
                trial["parts"] = parts_to_tell(parts, self._objective)
        else:
            if trial["status"] in ("failed", "infeasible"):
                trial["follower"] = self._object(row, fields.get("follower"))
            # Only a result has metrics, and what a broken run left may still be worth keeping.
            leftovers = {**self._metrics, **self._other_metrics}
            texts = {name: table.text(row, place) for name, place in leftovers.items()}
            trial["metadata"] |= {name: text for name, text in texts.items() if text}
        if trial["status"] not in ("queued", "expired"):
            trial["excluded"] = table.flag(row, fields["excluded"])
            trial["reports"] = self._json(row, self._reports, list, "list")
        return {name: value for name, value in trial.items() if value}

    def _told_metrics(self, row: Row) -> dict[str, float | None]:
        """Beside one that has a number, an empty metric of the study's was not measured."""
        told, others = self._numbers(row, self._metrics), self._numbers(row, self._other_metrics)
        if not (told or (others and self._is_export)):
            return {name: self.table.number(row, at) for name, at in self._metrics.items()}
        return {name: told.get(name) for name in self._metrics} | others

    def _value(self, row: Row, name: str) -> Any:
        table, place, domain = self.table, self._parameters[name], self._domains[name]
        if not (when := self._conditions.whens.get(name)):
            return domain.read(table, row, place, self._text(row, place))
        why = f"It needs a value when {when_in_words(when)}."
        if place is None and not domain.locked:
            raise TableError(table.file, f"there is no such column. {why}", row.number, name)
        try:
            return domain.read(table, row, place, self._text(row, place))
        except TableError as error:
            if table.is_absent(row, place):
                raise table.error(row, place, f"{error.reason} {why}") from None
            raise

    def _lacks_a_value(self, row: Row) -> bool:
        """The number of an active parameter."""
        active = []

        def read(name: str) -> Any:
            active.append(name)
            with suppress(TableError):
                return self._value(row, name)
            return UNREADABLE

        self._conditions.configuration(read)
        return any(
            self._domains[name].numeric
            and not self._domains[name].locked
            and not self.table.text(row, self._parameters[name])
            for name in active
        )

    def _metadata(self, row: Row) -> JSON:
        notes = {name: self._words(row, place) for name, place in self._notes.items()}
        place = self._fields["metadata"]
        if self.table.text(row, place).startswith("{"):
            return self._object(row, place) | {name: text for name, text in notes.items() if text}
        notes["metadata"] = self._words(row, place)
        return {name: text for name, text in notes.items() if text}

    def _numbers(self, row: Row, places: Mapping[str, int | None]) -> dict[str, float]:
        return {
            name: self.table.number(row, place)
            for name, place in places.items()
            if not self.table.is_absent(row, place)
        }

    def _object(self, row: Row, place: int | None) -> dict[str, Any]:
        return dict(self._json(row, place, dict, "object"))

    def _json(self, row: Row, place: int | None, kind: type, word: str) -> Any:
        text = self.table.verbatim(row, place).strip()
        with suppress(ValueError):
            if isinstance(found := json.loads(text) if text else kind(), kind):
                return found
        raise self.table.error(row, place, f"{shown(text)} is not a JSON {word}.")

    def _text(self, row: Row, place: int | None) -> str:
        return self._unguarded(self.table.verbatim(row, place))

    def _words(self, row: Row, place: int | None) -> str:
        return self._text(row, place) if self._is_export else self.table.text(row, place)

    def _unguarded(self, text: str) -> str:
        """An export puts a quote before what a spreadsheet would run."""
        return text.removeprefix("'") if self._is_export else text
