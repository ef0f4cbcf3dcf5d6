"""Importing earlier results, and queueing configurations to try."""

import re
from types import SimpleNamespace
from typing import cast

from nextbest import limits
from nextbest.errors import FieldError, InvalidError, brief
from nextbest.spec.replies import Imported
from nextbest.spec.requests import ImportRequest, ImportRow
from nextbest.spec.results import result_of, stored_reports
from nextbest.store.database import Database
from nextbest.studies import idempotency
from nextbest.studies.definition import Definition
from nextbest.studies.messages.imports import import_message
from nextbest.studies.scope import ById, Row, StudyScope, reading, writing
from nextbest.studies.trials.allocation import answer_asks
from nextbest.studies.trials.ask import check_room
from nextbest.studies.trials.records import (
    FINISHED,
    Fields,
    add_trials,
    digest_of,
    numbered_trials,
    queued_trial,
    trial_reply,
)
from nextbest.studies.trials.tell import cancel_retries, result_columns, storable

_STORED = re.compile(r"[0-9]+( (?P<revision>[0-9]+))?")
"""What an idempotency key keeps of an import: its first trial, and the spec's revision."""


def import_trials(
    database: Database, name: str, request: ImportRequest, key: str | None, dry_run: bool = False
) -> Imported:
    """All or nothing. Rows are checked and replies built outside the study's lock."""
    with reading(database, name) as study:
        # One that is sent again is read by the spec that it was stored under.
        stored = None if dry_run else _STORED.fullmatch(idempotency.target_of(study, key) or "")
        revision = int(stored["revision"] or 1) if stored else study.spec_revision
        definition, spec_key, same_study = (
            study.definition_at(revision),
            study.spec_key,
            ById(study.id),
        )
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
    fingerprint = _fingerprint(checked)

    with writing(database, same_study) as study:
        is_outdated = study.spec_key != spec_key
        first = None if is_outdated else _store_once(study, checked, key, fingerprint)
    if first is None:
        return import_trials(database, name, request, key)
    with reading(database, same_study) as study:
        rows = list(numbered_trials(study, range(first, first + len(checked))))
        return Imported(
            trials=[trial_reply(study, row) for row in rows],
            skipped=errors,
            message=import_message(study, rows, len(request.trials) - len(rows)),
        )


def _as_if_stored(study: StudyScope, checked: list[Fields]) -> list[Row]:
    numbered = enumerate(checked, study.row.last_number + 1)
    shared = {"spec_revision": study.spec_revision}
    return [cast(Row, SimpleNamespace(**row | shared | {"number": n})) for n, row in numbered]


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
) -> tuple[list[Fields], list[FieldError]]:
    checked, errors = [], []
    for index, row in enumerate(rows):
        try:
            checked.append(imported_trial(definition, row))
        except InvalidError as error:
            errors += [FieldError(f"trials[{index}].{e.field}", e.message) for e in error.errors]
    return checked, errors


def imported_trial(definition: Definition, row: ImportRow) -> Fields:
    """Its columns. Raises `InvalidError` if it does not fit the study."""
    space = definition.space
    settings = space.settings_of(row.parameters)
    if space.task_level(row.task) is None and space.tasks:
        raise InvalidError.at("task", f"is required: one of {brief(space.tasks)}")
    notes = {"message": storable(row.message), "metadata": row.metadata or {}, "worker": row.worker}
    columns = queued_trial(space, settings, row.task, "imported") | notes
    if result := result_of(row, definition.goals, definition.follower):
        columns["reports"] = stored_reports(row.reports, definition.goals)
        return columns | result_columns(definition, settings, result) | {"excluded": row.excluded}
    if row.reports:
        raise InvalidError.at("reports", "only a row with a result or a status can have them")
    if row.excluded:
        raise InvalidError.at("excluded", "only a row with a result or a status can be excluded")
    if fault := definition.validator.fault_of(settings):
        raise InvalidError.at("parameters", f"{fault}; so it cannot be queued")
    return columns


def _fingerprint(rows: list[Fields]) -> str:
    """Half of the configurations, and half of their results. Stored keys rely on this form."""
    halves = [row["digest"] for row in rows], list(map(_result_in, rows))
    return "".join(digest_of(half)[:16] for half in halves)


def _result_in(row: Fields) -> Fields | None:
    if row["status"] == "queued":
        return None
    result = {name: row[name] for name in ("status", "metrics", "standard_errors")}
    optional = "parts", "follower", "excluded", "reports"
    return result | {name: row[name] for name in optional if row[name]}


def _store_once(study: StudyScope, checked: list[Fields], key: str | None, fingerprint: str) -> int:
    """The number of the first trial."""
    if recalled := idempotency.recall(study, key, fingerprint):
        return int(recalled.split()[0])
    first = _store(study, checked)
    idempotency.remember(study, key, fingerprint, f"{first} {study.spec_revision}")
    return first


def _store(study: StudyScope, checked: list[Fields]) -> int:
    check_room(study, "trials", adding=len(checked))
    rows = [
        row | {"finished_at": study.now} if row["status"] in FINISHED else row for row in checked
    ]
    answered = {row["digest"] for row in checked if row["status"] not in ("queued", "failed")}
    cancel_retries(study, answered)
    numbers = add_trials(study, rows)
    answer_asks(study)
    return numbers.start
