"""Creating, reading, listing, changing and deleting studies."""

import secrets
from collections.abc import Sequence

import sqlalchemy as sa

from nextbest.errors import ConflictError
from nextbest.spec.replies import Page, Study
from nextbest.spec.study import StudyChanges, StudySpec
from nextbest.store.database import Database, Transaction
from nextbest.store.tables import model_states, specs, studies, trials
from nextbest.studies.handout import answer_asks
from nextbest.studies.jobs import open_jobs
from nextbest.studies.records import count_by_status, new_id
from nextbest.studies.scope import Row, StudyScope, reading, writing


def create_study(database: Database, spec: StudySpec) -> tuple[Study, bool]:
    """The study, and whether it is new. Submitting the same spec again finds the same study."""
    try:
        return _create_or_find(database, spec)
    except sa.exc.IntegrityError:
        # Another process took the name between our look and our insert.
        return _create_or_find(database, spec)


def read_study(database: Database, name: str) -> Study:
    with reading(database, name) as study:
        return _study_reply(study)


def list_studies(
    database: Database, limit: int, cursor: str | None, only: Sequence[str] | None = None
) -> Page[Study]:
    query = sa.select(studies).where(studies.c.name > (cursor or "")).order_by(studies.c.name)
    if only is not None:
        query = query.where(studies.c.name.in_(only))
    with database.read() as transaction:
        rows = transaction.connection.execute(query.limit(limit + 1)).all()
        items = [_study_reply(StudyScope(database, transaction, row)) for row in rows[:limit]]
    return Page[Study](items=items, next=items[-1].name if len(rows) > limit else None)


def change_study(database: Database, name: str, changes: StudyChanges) -> Study:
    with writing(database, name) as study:
        if values := changes.model_dump(exclude_unset=True):
            study.change(**values)
            answer_asks(study)
        return _study_reply(study)


def delete_study(database: Database, name: str) -> None:
    with writing(database, name) as study:
        for job in open_jobs(study):
            database.announce(study.transaction, job.id)
        study.execute(studies.delete().where(studies.c.id == study.id))


def _create_or_find(database: Database, spec: StudySpec) -> tuple[Study, bool]:
    with database.write() as transaction:
        # A lock, so that the study is not deleted while we read the rest of it.
        query = sa.select(studies).where(studies.c.name == spec.name).with_for_update()
        found = transaction.connection.execute(query).first()
        study = StudyScope(database, transaction, found or _insert(database, transaction, spec))
        if found:
            _check_same(study, spec)
        return _study_reply(study), not found


def _insert(database: Database, transaction: Transaction, spec: StudySpec) -> Row:
    insert = studies.insert().values(
        id=new_id(),
        name=spec.name,
        state="open",
        budget=spec.budget,
        lease_seconds=spec.lease_seconds,
        revision=0,
        last_number=0,
        drawn=0,
        asked=0,
        created_at=database.now(transaction),
    )
    connection = transaction.connection
    row = connection.execute(insert.returning(studies)).one()
    seed = secrets.randbelow(2**31) if spec.seed is None else spec.seed
    documents = {
        "submitted": spec.model_dump(exclude_unset=True),
        "filled": spec.model_dump() | {"seed": seed},
    }
    connection.execute(specs.insert().values(study_id=row.id, **documents))
    connection.execute(model_states.insert().values(study_id=row.id))
    return row


def _check_same(study: StudyScope, spec: StudySpec) -> None:
    submitted = study.execute(study.select(specs, specs.c.submitted)).scalar_one()
    differences = spec.differences_from(StudySpec.model_validate(submitted))
    if differences and spec.differences_from(study.definition.spec):
        raise ConflictError(
            "study_exists",
            f"Study {spec.name} exists, and differs from this spec in: {', '.join(differences)}. "
            "Choose another name, or send the spec as it was first submitted. "
            "A budget or a lease is changed with PATCH.",
        )


def _study_reply(study: StudyScope) -> Study:
    connection = study.transaction.connection
    row = study.row
    return Study.model_construct(
        **dict(study.definition.spec) | {"budget": row.budget, "lease_seconds": row.lease_seconds},
        id=row.id,
        state=row.state,
        counts=count_by_status(connection, study.now, trials.c.study_id == study.id),
        created_at=row.created_at,
    )
