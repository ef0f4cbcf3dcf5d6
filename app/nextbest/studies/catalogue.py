"""Creating, reading, listing and deleting studies."""

import secrets
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from nextbest import limits
from nextbest.errors import ConflictError, NotFoundError
from nextbest.spec.combinations import check_combinations
from nextbest.spec.replies import Study
from nextbest.spec.study import StudySpec
from nextbest.store.database import Database, to_json
from nextbest.store.tables import model_states, specs, studies, trials
from nextbest.studies.definition import Definition, drop_definitions, keep_definition
from nextbest.studies.jobs import ANALYSES, SEARCH, open_jobs
from nextbest.studies.messages.model import account_of
from nextbest.studies.scope import StudyScope, reading, rows_of, writing
from nextbest.studies.trials.allocation import is_finished
from nextbest.studies.trials.records import count_by_status, new_id
from nextbest.studies.warm_start import (
    choose_source_results,
    copy_source_results,
    has_source_results,
)

_SUBMITTED = rows_of(specs, sa.cast(specs.c.submitted, sa.Text)).where(
    specs.c.spec_revision == sa.bindparam("revision")
)


def create_study(database: Database, spec: StudySpec) -> tuple[Study, bool]:
    """The study, and whether it is new. Submitting the same spec again finds the same study."""
    check_combinations(spec)
    if same := _the_same_study(database, spec):
        return same, False
    try:
        return _create(database, spec), True
    except sa.exc.IntegrityError:
        # Someone else may have taken the name first. If not, the error is a real one.
        if same := _the_same_study(database, spec):
            return same, False
        raise


def _the_same_study(database: Database, spec: StudySpec) -> Study | None:
    """None if the name is free."""
    with suppress(NotFoundError), reading(database, spec.name) as study:
        _check_same(study, spec)
        return study_reply(study)
    return None


def check_study(database: Database, spec: StudySpec) -> None:
    """Raises what `create_study` would."""
    check_combinations(spec)
    if not _the_same_study(database, spec):
        choose_source_results(database, _new_definition(spec))


def read_study(database: Database, name: str) -> Study:
    with reading(database, name) as study:
        return study_reply(study)


def has_finished(database: Database, name: str) -> bool:
    with reading(database, name) as study:
        return is_finished(study)


def each_study(
    database: Database, after: str, only: Sequence[str] | None = None
) -> Generator[Study, None, None]:
    """By name, from one transaction, which lasts until the generator ends or is closed."""
    query = sa.select(studies).where(studies.c.name > after).order_by(studies.c.name)
    if only is not None:
        query = query.where(studies.c.name.in_(only))
    with database.read() as transaction:
        for row in transaction.connection.execute(query.limit(limits.PAGE_ITEMS + 1)).all():
            yield study_reply(StudyScope(database, transaction, row))


def delete_study(database: Database, name: str) -> None:
    with writing(database, name) as study:
        for job in open_jobs(study, SEARCH + ANALYSES):
            database.announce(study.transaction, job.id)
        database.announce(study.transaction, name)
        study.execute(studies.delete().where(studies.c.id == study.id))
    drop_definitions(study.id)


def _new_definition(spec: StudySpec) -> Definition:
    if spec.seed is None:
        spec = spec.model_copy(update={"seed": secrets.randbelow(2**31)})
    definition = Definition.of(spec)
    definition.validator.check_new()
    return definition


def _create(database: Database, spec: StudySpec) -> Study:
    # A large spec takes seconds to copy, which must not be spent holding up other writes.
    submitted = spec.model_dump(exclude_unset=True)
    definition = _new_definition(spec)
    spec = definition.spec
    chosen = choose_source_results(database, definition)
    definition = replace(definition, spec=spec.filled(warm=chosen is not None))
    documents = {"submitted": submitted, "filled": definition.spec.model_dump()}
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
        spec_revision=1,
    )
    with database.write(spec.name) as transaction:
        execute = transaction.connection.execute
        row = execute(insert.values(created_at=database.now(transaction)).returning(studies)).one()
        execute(specs.insert().values(study_id=row.id, spec_revision=1, **documents))
        execute(model_states.insert().values(study_id=row.id))
        study = StudyScope(database, transaction, row)
        if chosen:
            copy_source_results(study, chosen)
        keep_definition(row.id, row.spec_key, definition)
        return study_reply(study)


def submitted_spec(study: StudyScope, revision: int) -> dict[str, Any]:
    """The first spec as it was sent, with the changes up to that revision."""
    submitted: dict[str, Any] = from_json(study.run(_SUBMITTED, revision=revision).scalar_one())
    return submitted


def _check_same(study: StudyScope, spec: StudySpec) -> None:
    """It may be the first spec or the present one: as it was sent, or as it reads."""
    revisions = sorted({1, study.spec_revision})
    texts = [study.run(_SUBMITTED, revision=revision).scalar_one() for revision in revisions]
    # Each simulator may start by sending the very same, and to compare meanings can take seconds.
    if to_json(spec.model_dump(exclude_unset=True)) in texts:
        return
    warm, found = has_source_results(study), []
    spec = spec.filled(warm)
    present = {f for f in ("budget", "lease_seconds") if getattr(spec, f) == getattr(study.row, f)}
    for revision, text in zip(revisions, texts, strict=True):
        sent = StudySpec.model_validate(from_json(text)).filled(warm)
        for each in (study.definition_at(revision).spec, sent):
            found = [field for field in spec.differences_from(each) if field not in present]
            if not found:
                return
    raise ConflictError(
        "study_exists",
        f"Study {spec.name} exists, and differs from this spec in: {', '.join(found)}. "
        "Choose another name, delete that study, or send its first or its present spec. "
        "To change it, use PATCH (in Python, `study.update`).",
    )


def study_reply(study: StudyScope) -> Study:
    connection = study.transaction.connection
    row = study.row
    return Study.model_construct(
        **dict(study.definition.spec) | {"budget": row.budget, "lease_seconds": row.lease_seconds},
        id=row.id,
        spec_revision=row.spec_revision,
        state=row.state,
        finished=is_finished(study),
        model=account_of(study),
        counts=count_by_status(connection, study.now, trials.c.study_id == study.id),
        created_at=row.created_at,
    )
