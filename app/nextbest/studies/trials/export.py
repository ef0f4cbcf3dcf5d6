"""All of a study's trials as CSV, in constant memory."""

import io
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from nextbest import limits
from nextbest.errors import InvalidError
from nextbest.spec.replies import Trial
from nextbest.spec.space import Space
from nextbest.store.database import Database
from nextbest.store.tables import trials
from nextbest.studies.scope import ById, StudyScope, reading, rows_of
from nextbest.studies.spreadsheet import csv_line, setting_cell
from nextbest.studies.trials.listing import FETCHED_ROWS, TrialFilter, each_trial

CHUNK_ROWS = 1_000
CHUNK_CHARACTERS = 2**18
LEADING = ["number", "status", "origin", "task"]
TRAILING = [
    "standard_errors",
    "parts",
    "follower",
    "suggested",
    "replaced",
    "reports",
    "excluded",
    "outside",
    "worker",
    "message",
    "metadata",
    "id",
    "created_at",
    "finished_at",
]


@dataclass(frozen=True)
class _Columns:
    leading: list[str]
    spaces: dict[str, Space]
    """Each parameter, with the latest space that has it. Those that were removed come last."""
    metrics: list[str]
    trailing: list[str]
    outdated: set[int]
    """Those trials would fit another study of the same spec, and so need a word of their own."""

    def header(self) -> list[str]:
        taken = {*LEADING, *TRAILING}
        headings = []
        for prefix, names in (("parameters.", self.spaces), ("metrics.", self.metrics)):
            for heading in names:
                while heading in taken:
                    heading = prefix + heading
                taken.add(heading)
                headings.append(heading)
        return [*self.leading, *headings, *self.trailing]

    def row(self, trial: Trial) -> list[Any]:
        fields = trial.model_dump(mode="json", include={*self.leading, *self.trailing})
        if trial.number in self.outdated:
            fields["outside"] = "outdated"
        given, told = trial.parameters, trial.metrics or {}
        if "earlier_values" in trial.model_fields_set:
            given = trial.earlier_values | given
        return [
            *(fields[name] for name in self.leading),
            *(
                setting_cell(space, name, given[name]) if name in given else None
                for name, space in self.spaces.items()
            ),
            *(told.get(name) for name in self.metrics),
            *(fields.get(name) for name in self.trailing),
        ]


def export_csv(database: Database, name: str, only: TrialFilter) -> Iterator[str]:
    """Fails here, if at all, rather than once the reply has begun."""
    with reading(database, name) as study:
        columns = _columns_of(study, only)
    return _chunks(database, ById(study.id), only, columns)


def _columns_of(study: StudyScope, only: TrialFilter) -> _Columns:
    definition = study.definition
    metrics, has_parts = dict.fromkeys(definition.goals.signs), False
    query = rows_of(trials, trials.c.metrics, trials.c.parts.is_not(None).label("has_parts"))
    ordered = query.where(*only.conditions(study)).order_by(trials.c.number)
    with study.run(ordered.execution_options(yield_per=FETCHED_ROWS)) as rows:
        for row in rows:
            metrics |= dict.fromkeys(row.metrics or ())
            has_parts |= row.has_parts
            if len(metrics) > limits.METRICS + 1:
                raise InvalidError.at(
                    "format",
                    f"the limit is {limits.METRICS:,} columns of metrics besides the objective, "
                    "and these trials need more; read them as JSON",
                )
    applies = {"task": definition.space.tasks, "parts": has_parts, "follower": definition.follower}
    for name in ("suggested", "replaced", "reports"):
        having = rows_of(trials, trials.c.number).where(trials.c[name].is_not(None))
        applies[name] = study.run(having.limit(1)).first()
    outside = rows_of(trials, trials.c.number).where(trials.c.outside)
    applies["outside"] = study.spec_revision > 1 and study.run(outside.limit(1)).first()
    return _Columns(
        [name for name in LEADING if applies.get(name, True)],
        _spaces_by_parameter(study),
        list(metrics),
        [name for name in TRAILING if applies.get(name, True)],
        set(study.run(outside.where(trials.c.outdated)).scalars() if applies["outside"] else ()),
    )


def _spaces_by_parameter(study: StudyScope) -> dict[str, Space]:
    used = rows_of(trials, trials.c.spec_revision).distinct()
    revisions = study.run(used).scalars().all() if study.spec_revision > 1 else []
    spaces: dict[str, Space] = {}
    for revision in sorted({*revisions, study.spec_revision}, reverse=True):
        space = study.definition_at(revision).space
        spaces |= {name: space for name in space.scales if name not in spaces}
    return spaces


def _chunks(database: Database, study: ById, only: TrialFilter, columns: _Columns) -> Iterator[str]:
    yield csv_line(columns.header())
    last_number = 0
    while True:
        chunk = io.StringIO()
        # A transaction for each chunk, so that a slow download holds nothing in the database.
        with closing(each_trial(database, study, only, last_number, CHUNK_ROWS)) as following:
            for trial in following:
                chunk.write(csv_line(columns.row(trial)))
                last_number = trial.number
                if chunk.tell() > CHUNK_CHARACTERS:
                    break
        if not chunk.tell():
            return
        yield chunk.getvalue()
