"""Importing earlier results, and queueing configurations to try."""

from types import SimpleNamespace
from typing import cast

from nextbest import limits
from nextbest.errors import FieldError, InvalidError, brief
from nextbest.spec.replies import Imported
from nextbest.spec.requests import ImportRequest, ImportRow
from nextbest.spec.results import result_of
from nextbest.store.database import Database
from nextbest.studies import idempotency
from nextbest.studies.ask import check_room
from nextbest.studies.definition import Definition
from nextbest.studies.handout import answer_asks
from nextbest.studies.import_message import import_message
from nextbest.studies.records import (
    FINISHED,
    Values,
    add_trials,
    digest_of,
    numbered_trials,
    queued_trial,
    trial_reply,
)
from nextbest.studies.scope import ById, Row, StudyScope, reading, writing
from nextbest.studies.tell import cancel_retries, result_columns, storable


def import_trials(
    database: Database, name: str, request: ImportRequest, key: str | None, dry_run: bool = False
) -> Imported:
    """All or nothing. Rows are checked and replies built outside the study's lock."""
    with reading(database, name) as study:
        definition, same_study = study.definition, ById(study.id)
    _check_size_in_full(definition, request.trials)
    checked, errors = _check_rows(definition, request.trials)
    if errors and not request.skip_invalid:
        raise InvalidError(errors)
    if dry_run:
        with reading(database, same_study) as study:
            check_room(study, "trials", adding=len(checked))
            rows = _as_if_stored(study, checked)
            message = import_message(study, rows, len(request.trials) - len(rows))
        return Imported(trials=[], skipped=errors, message=message)
    fingerprint = digest_of(list(map(_essence, checked)))

    with writing(database, same_study) as study:
        recalled = idempotency.recall(study, key, fingerprint)
        first = int(recalled) if recalled else _store(study, checked)
        if not recalled:
            idempotency.remember(study, key, fingerprint, str(first))
    with reading(database, same_study) as study:
        rows = list(numbered_trials(study, range(first, first + len(checked))))
        return Imported(
            trials=[trial_reply(study, row) for row in rows],
            skipped=errors,
            message=import_message(study, rows, len(request.trials) - len(rows)),
        )


def _as_if_stored(study: StudyScope, checked: list[Values]) -> list[Row]:
    numbered = enumerate(checked, study.row.last_number + 1)
    return [cast(Row, SimpleNamespace(**row | {"number": number})) for number, row in numbered]


def _check_size_in_full(definition: Definition, rows: list[ImportRow]) -> None:
    """Locked parameters are stored and answered with even where the rows leave them out."""
    most_rows = limits.BODY_BYTES // definition.space.locked_bytes
    if len(rows) > most_rows:
        raise InvalidError.at(
            "trials",
            f"the limit is {limits.BODY_BYTES >> 20} MiB an import, counting the locked "
            f"parameters that it leaves out; send at most {most_rows:,} rows at a time",
        )


def _check_rows(
    definition: Definition, rows: list[ImportRow]
) -> tuple[list[Values], list[FieldError]]:
    checked, errors = [], []
    for index, row in enumerate(rows):
        try:
            checked.append(_columns(definition, row))
        except InvalidError as error:
            errors += [FieldError(f"trials[{index}].{e.field}", e.message) for e in error.errors]
    return checked, errors


def _columns(definition: Definition, row: ImportRow) -> Values:
    space = definition.space
    point, task = space.point_of(row.parameters), space.task_level(row.task)
    if space.tasks:
        if task is None:
            raise InvalidError.at("task", f"is required: one of {brief(space.tasks)}")
        point = [*point, task]
    notes = {"message": storable(row.message), "metadata": row.metadata or {}, "worker": row.worker}
    columns = queued_trial(point, "imported") | notes
    if result := result_of(row, definition.goals, definition.follower):
        return columns | result_columns(definition, point, result) | {"excluded": row.excluded}
    if row.excluded:
        raise InvalidError.at("excluded", "only a row with a result or a status can be excluded")
    if fault := definition.rules.fault_of(point):
        raise InvalidError.at("parameters", f"{fault}; so it cannot be queued")
    return columns


def _essence(row: Values) -> object:
    """What a repeat of the row has in common with it. Stored keys rely on this form."""
    if row["status"] == "queued":
        return row["digest"], None
    result = {name: row[name] for name in ("status", "metrics", "standard_errors")}
    extras = {name: row[name] for name in ("parts", "follower", "excluded") if row[name]}
    return row["digest"], result | extras


def _store(study: StudyScope, checked: list[Values]) -> int:
    check_room(study, "trials", adding=len(checked))
    rows = [
        row | {"finished_at": study.now} if row["status"] in FINISHED else row for row in checked
    ]
    answered = {row["digest"] for row in checked if row["status"] in ("complete", "infeasible")}
    cancel_retries(study, answered)
    numbers = add_trials(study, rows)
    answer_asks(study)
    return numbers.start
