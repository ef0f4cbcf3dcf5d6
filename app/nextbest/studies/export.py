"""All of a study's trials as CSV, in constant memory."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

from nextbest.spec.replies import Trial
from nextbest.store.database import Database
from nextbest.store.tables import trials
from nextbest.studies.listing import TrialFilter, list_trials
from nextbest.studies.scope import ById, reading

PAGE_ROWS = 200
LEADING = ["number", "status", "origin"]
TRAILING = ["excluded", "worker", "message", "metadata", "id", "created_at", "finished_at"]
# A spreadsheet would run a cell that starts with one of these. The quote that defuses them is
# itself among them, so that a reader can always take one leading quote off.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def export_csv(database: Database, name: str, only: TrialFilter) -> Iterator[str]:
    """Fails here, if at all, rather than once the reply has begun."""
    with reading(database, name) as study:
        parameters = [parameter.name for parameter in study.definition.spec.parameters]
        metrics = {study.definition.objective: None}
        query = study.select(trials, trials.c.metrics).where(*only.conditions(study))
        ordered = query.order_by(trials.c.number).execution_options(yield_per=PAGE_ROWS)
        for told in study.execute(ordered).scalars():
            metrics |= dict.fromkeys(told or ())
    return _chunks(database, ById(study.id), only, parameters, list(metrics))


def _chunks(
    database: Database, study: ById, only: TrialFilter, parameters: list[str], metrics: list[str]
) -> Iterator[str]:
    yield _as_csv([_header(parameters, metrics)])
    # A transaction for each page, so that a slow download holds nothing in the database.
    cursor: str | None = "0"
    while cursor is not None:
        page = list_trials(database, study, only, PAGE_ROWS, int(cursor))
        yield _as_csv(_row(trial, metrics) for trial in page.items)
        cursor = page.next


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


def _as_csv(rows: Iterable[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue()
