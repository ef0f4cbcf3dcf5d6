"""Importing earlier results, and queueing configurations to try."""

from dataclasses import dataclass

from nextbest import limits
from nextbest.errors import FieldError, InvalidError
from nextbest.spec.replies import Imported
from nextbest.spec.requests import ImportRequest, ImportRow, Result
from nextbest.store.database import Database
from nextbest.store.tables import trials
from nextbest.studies import idempotency
from nextbest.studies.ask import check_room
from nextbest.studies.definition import Definition
from nextbest.studies.handout import answer_asks
from nextbest.studies.records import Values, add_trials, digest_of, queued_trial, trial_reply
from nextbest.studies.scope import ById, StudyScope, reading, writing
from nextbest.studies.tell import cancel_retries, result_columns, storable


@dataclass(frozen=True)
class _Checked:
    queued: Values
    """The columns, apart from those of the result."""
    result: Result | None


def import_trials(
    database: Database, name: str, request: ImportRequest, key: str | None
) -> Imported:
    """All or nothing. Rows are checked and replies built outside the study's lock."""
    with reading(database, name) as study:
        definition, same_study = study.definition, ById(study.id)
    _check_size_in_full(definition, request.trials)
    checked, errors = _check_rows(definition, request.trials)
    if errors and not request.skip_invalid:
        raise InvalidError(errors)
    fingerprint = digest_of(
        [(each.queued["digest"], each.result and vars(each.result)) for each in checked]
    )

    with writing(database, same_study) as study:
        recalled = idempotency.recall(study, key, fingerprint)
        first = int(recalled) if recalled else _store(study, checked)
        if not recalled:
            idempotency.remember(study, key, fingerprint, str(first))
    with reading(database, same_study) as study:
        query = study.select(trials).where(trials.c.number.between(first, first + len(checked) - 1))
        rows = study.execute(query.order_by(trials.c.number))
        return Imported(trials=[trial_reply(study, row) for row in rows], skipped=errors)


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
) -> tuple[list[_Checked], list[FieldError]]:
    checked, errors = [], []
    for index, row in enumerate(rows):
        try:
            point = definition.space.point_of(row.parameters)
            notes = {"message": storable(row.message), "metadata": row.metadata or {}}
            queued = queued_trial(point, "imported") | notes
            checked.append(_Checked(queued, row.result(definition.objective)))
        except InvalidError as error:
            errors += [FieldError(f"trials[{index}].{e.field}", e.message) for e in error.errors]
    return checked, errors


def _store(study: StudyScope, checked: list[_Checked]) -> int:
    check_room(study, "trials", adding=len(checked))
    rows = [_columns(study, each) for each in checked]
    answered = {row["digest"] for row in rows if row["status"] in ("complete", "infeasible")}
    cancel_retries(study, answered)
    numbers = add_trials(study, rows)
    answer_asks(study)
    return numbers.start


def _columns(study: StudyScope, checked: _Checked) -> Values:
    return checked.queued | (result_columns(study, checked.result) if checked.result else {})
