"""All of a study's trials as CSV, in constant memory."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from nextbest import limits
from nextbest.errors import InvalidError
from nextbest.spec.replies import Trial
from nextbest.store.database import Database
from nextbest.store.tables import trials
from nextbest.studies.listing import FETCHED_ROWS, TrialFilter, each_trial
from nextbest.studies.scope import ById, StudyScope, reading

CHUNK_ROWS = 1_000
CHUNK_CHARACTERS = 2**20
LEADING = ["number", "status", "origin"]
TRAILING = [
    "standard_errors",
    "excluded",
    "worker",
    "message",
    "metadata",
    "id",
    "created_at",
    "finished_at",
]
# A spreadsheet would run a cell that starts with one of these. The quote that defuses them is
# itself among them, so that a reader can always take one leading quote off.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def export_csv(database: Database, name: str, only: TrialFilter) -> Iterator[str]:
    """Fails here, if at all, rather than once the reply has begun."""
    with reading(database, name) as study:
        parameters = [parameter.name for parameter in study.definition.spec.parameters]
        metrics = _metric_names(study, only)
    return _chunks(database, ById(study.id), only, parameters, metrics)


def _metric_names(study: StudyScope, only: TrialFilter) -> list[str]:
    names = {study.definition.objective: None}
    query = study.select(trials, trials.c.metrics).where(*only.conditions(study))
    ordered = query.order_by(trials.c.number).execution_options(yield_per=FETCHED_ROWS)
    with study.execute(ordered) as rows:
        for told in rows.scalars():
            names |= dict.fromkeys(told or ())
            if len(names) > limits.METRICS + 1:
                raise InvalidError.at(
                    "format",
                    f"the limit is {limits.METRICS:,} columns of metrics besides the objective, "
                    "and these trials need more; read them as JSON",
                )
    return list(names)


def _chunks(
    database: Database, study: ById, only: TrialFilter, parameters: list[str], metrics: list[str]
) -> Iterator[str]:
    yield _line(_header(parameters, metrics))
    last_number = 0
    while True:
        chunk = io.StringIO()
        # A transaction for each chunk, so that a slow download holds nothing in the database.
        with closing(each_trial(database, study, only, last_number, CHUNK_ROWS)) as following:
            for trial in following:
                chunk.write(_line(_row(trial, metrics)))
                last_number = trial.number
                if chunk.tell() > CHUNK_CHARACTERS:
                    break
        if not chunk.tell():
            return
        yield chunk.getvalue()


def _header(parameters: list[str], metrics: list[str]) -> list[str]:
    taken = {*LEADING, *TRAILING}
    headings = []
    for prefix, names in (("parameters.", parameters), ("metrics.", metrics)):
        for heading in names:
            while heading in taken:
                heading = prefix + heading
            taken.add(heading)
            headings.append(heading)
    return [*LEADING, *headings, *TRAILING]


def _row(trial: Trial, metrics: list[str]) -> list[Any]:
    fields = trial.model_dump(mode="json", include={*LEADING, *TRAILING})
    told = trial.metrics or {}
    return [
        *(fields[name] for name in LEADING),
        *trial.parameters.values(),
        *(told.get(name) for name in metrics),
        *(fields[name] for name in TRAILING),
    ]


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return "'" + value if value.startswith(FORMULA_STARTS) else value
    if isinstance(value, bool | dict):
        return "" if value == {} else json.dumps(value, ensure_ascii=False)
    return value


def _line(row: Iterable[Any]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(map(_cell, row))
    return text.getvalue()
