"""Trial rows: making, finding and changing them, and how they read to a caller."""

import hashlib
import json
import re
import uuid
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, get_args

import sqlalchemy as sa

from nextbest.errors import NotFoundError, brief
from nextbest.spec.replies import Origin, Trial, TrialStatus
from nextbest.spec.results import reports_reply
from nextbest.spec.space import Settings, Space
from nextbest.store.tables import trials
from nextbest.studies.scope import STUDY, Row, StudyScope, rows_of

Fields = dict[str, Any]
"""Of a row or a reply, by name."""

FINISHED = ("complete", "failed", "infeasible", "stopped")
NUMBERS_AT_ONCE = 256
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NUMBER = re.compile(r"[0-9]{1,9}")

UPDATE_TRIALS = trials.update().where(trials.c.study_id == STUDY)
_INSERT = trials.insert()
_CHANGE = UPDATE_TRIALS.where(trials.c.number == sa.bindparam("trial")).returning(trials)
_BY_NUMBER = rows_of(trials).where(trials.c.number == sa.bindparam("trial"))
_BY_ID = rows_of(trials).where(trials.c.id == sa.bindparam("trial"))
_NUMBERED = rows_of(trials).where(trials.c.number.in_(sa.bindparam("numbers")))
_TRIED = rows_of(trials, trials.c.digest).where(trials.c.digest.in_(sa.bindparam("digests")))


def new_id() -> str:
    return str(uuid.uuid4())


def digest_of(data: Any) -> str:
    text = json.dumps(data, sort_keys=True, separators=(",", ":"))
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def trial_digest(space: Space, settings: Settings, task: str | None) -> str:
    """It is stored, so its form cannot change without a migration."""
    return digest_of(space.identity_of(settings, task))


def tried_among(study: StudyScope, digests: list[str]) -> set[str]:
    return set(study.run(_TRIED, digests=digests).scalars())


def queued_trial(space: Space, settings: Settings, task: str | None, origin: Origin) -> Fields:
    """The columns of a trial that nothing has happened to yet."""
    return dict.fromkeys(trials.c.keys()) | {
        "id": new_id(),
        "settings": settings,
        "task": task,
        "digest": trial_digest(space, settings, task),
        "origin": origin,
        "status": "queued",
        "excluded": False,
        "retries_used": 0,
        "released": False,
        "superseded": False,
        "outside": False,
        "outdated": False,
        "metadata": {},
    }


def add_trials(study: StudyScope, rows: Sequence[Fields]) -> range:
    """Stores the rows under the next numbers, and returns those."""
    numbers = range(study.row.last_number + 1, study.row.last_number + 1 + len(rows))
    if rows:
        shared = {"study_id": study.id, "revision": study.row.revision, "created_at": study.now}
        shared["spec_revision"] = study.spec_revision
        numbered = [row | shared | {"number": n} for row, n in zip(rows, numbers, strict=True)]
        study.execute(_INSERT, numbered)
        study.change(last_number=numbers[-1])
    return numbers


def update_trials(study: StudyScope, update: sa.Update, **values: Any) -> sa.CursorResult[Any]:
    """Every change goes through here, so that cached histories notice it."""
    return study.run(update, revision=study.row.revision, **values)


def change_trial(study: StudyScope, row: Row, **values: Any) -> Row:
    return update_trials(study, _CHANGE, trial=row.number, **values).one()


def find_trial(study: StudyScope, reference: str) -> Row:
    row = None
    if _NUMBER.fullmatch(reference):
        row = study.run(_BY_NUMBER, trial=int(reference)).first()
    elif UUID.fullmatch(reference):
        row = study.run(_BY_ID, trial=reference).first()
    if row is None:
        raise NotFoundError(
            "trial_not_found",
            f"Study {study.row.name} has no trial with the number or id {brief(reference)}.",
        )
    return row


def lease(study: StudyScope, seconds: float | None) -> Fields:
    """The columns of a lease that starts now."""
    expires_at = None if seconds is None else study.now + timedelta(seconds=seconds)
    return {"lease_seconds": seconds, "expires_at": expires_at, "released": False}


def has_lapsed(now: datetime | sa.ColumnElement[datetime]) -> sa.ColumnElement[bool]:
    """Expired by the clock, with no retry out."""
    return sa.and_(trials.c.status == "pending", trials.c.expires_at <= now)


def is_out(now: datetime | sa.ColumnElement[datetime]) -> sa.ColumnElement[bool]:
    """With a worker, under a lease that still runs or under none."""
    is_leased = sa.or_(trials.c.expires_at.is_(None), trials.c.expires_at > now)
    return sa.and_(trials.c.status == "pending", is_leased)


def status_at(now: datetime) -> sa.ColumnElement[TrialStatus]:
    return sa.case((has_lapsed(now), "expired"), else_=trials.c.status)


def count_by_status(
    connection: sa.Connection, now: datetime, *where: sa.ColumnElement[bool]
) -> dict[TrialStatus, int]:
    each = sa.select(status_at(now).label("status")).where(*where).subquery()
    tally = sa.select(each.c.status, sa.func.count().label("trials")).group_by(each.c.status)
    counts = {row.status: row.trials for row in connection.execute(tally)}
    return {status: counts.get(status, 0) for status in get_args(TrialStatus)}


def status_of(study: StudyScope, row: Row) -> TrialStatus:
    lapsed = row.status == "pending" and row.expires_at is not None and row.expires_at <= study.now
    return "expired" if lapsed else row.status


def numbered_trials(study: StudyScope, numbers: Sequence[int], *columns: Any) -> Iterator[Row]:
    """In the order given: their number and those columns, or all."""
    query = _NUMBERED.with_only_columns(trials.c.number, *columns) if columns else _NUMBERED
    for start in range(0, len(numbers), NUMBERS_AT_ONCE):
        some = list(numbers[start : start + NUMBERS_AT_ONCE])
        by_number = {row.number: row for row in study.run(query, numbers=some)}
        yield from (by_number[number] for number in some)


def follower_reply(study: StudyScope, row: Row | None) -> Fields:
    """The `follower` field of a reply, if the study has one."""
    space = study.definition.follower
    if space is None:
        return {}
    if row is None or row.follower is None:
        return {"follower": None}
    parameters = space.configuration_of(row.follower["settings"])
    return {"follower": {"parameters": parameters, "value": row.follower["value"]}}


def trial_reply(study: StudyScope, row: Row) -> Trial:
    space, follower = study.definition.space, study.definition.follower
    extras = follower_reply(study, row)
    if follower:
        start = row.follower_start
        extras["follower_start"] = start and follower.configuration_of(start)
    if space.tasks:
        extras["task"] = row.task
    if earlier_values := study.earlier_values_of(row):
        extras["earlier_values"] = earlier_values
    if row.outside:
        extras["outside"] = True
    if row.suggested:
        extras["suggested"] = row.suggested
    if row.replaced:
        extras["replaced"] = row.replaced
    return Trial(
        number=row.number,
        id=row.id,
        parameters=study.configuration_of(row),
        spec_revision=row.spec_revision,
        status=status_of(study, row),
        origin=row.origin,
        predicted=row.predicted,
        metrics=row.metrics,
        standard_errors=row.standard_errors,
        parts=row.parts,
        reports=reports_reply(row.reports, study.definition.goals) if row.reports else [],
        should_stop=row.stop_step is not None,
        worker=row.worker,
        metadata=row.metadata,
        message=row.message,
        excluded=row.excluded,
        created_at=row.created_at,
        expires_at=row.expires_at,
        finished_at=row.finished_at,
        **extras,
    )
