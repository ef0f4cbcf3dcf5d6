"""One verdict on the rules, and relative bounds as shares of the live value's size"""

import statistics
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

from nextbest.spec.goals import mirrored
from nextbest.spec.study import StudySpec
from nextbest.studies.definition import Definition

revision = "0004"
down_revision = "0003"

ROWS_AT_ONCE = 500

specs = sa.table("specs", sa.column("study_id"), sa.column("filled", sa.JSON))
trials = sa.table(
    "trials",
    sa.column("study_id"),
    sa.column("number", sa.Integer),
    sa.column("status"),
    sa.column("excluded", sa.Boolean),
    sa.column("score", sa.Double),
    sa.column("point", sa.JSON),
    sa.column("metrics", sa.JSON),
)


def upgrade() -> None:
    # Finished reports are caches, of replies that have changed. So have the hyperparameters.
    op.execute("DELETE FROM jobs WHERE kind != 'ask' AND status != 'running'")
    op.execute("UPDATE model_states SET state = NULL")
    connection = op.get_bind()
    for study_id in connection.scalars(sa.select(specs.c.study_id)).all():
        own = specs.c.study_id == study_id
        filled = connection.execute(sa.select(specs.c.filled).where(own)).scalar_one()
        if filled.get("constraints"):
            definition = Definition.of(StudySpec.model_validate(filled))
            _judge_again(connection, study_id, definition)
            if negative := _negative_metrics(connection, study_id, definition):
                filled["constraints"] = [_restated(c, negative) for c in filled["constraints"]]
                # What was submitted stays, so that the program which made the study finds it.
                connection.execute(specs.update().where(own).values(filled=filled))


def _results(connection: sa.Connection, study_id: str) -> Iterator[sa.Row[Any]]:
    query = sa.select(trials).where(trials.c.study_id == study_id, trials.c.status == "complete")
    query, last = query.order_by(trials.c.number).limit(ROWS_AT_ONCE), 0
    while rows := connection.execute(query.where(trials.c.number > last)).all():
        yield from rows
        last = rows[-1].number


def _judge_again(connection: sa.Connection, study_id: str, definition: Definition) -> None:
    """A score was null for a broken metric bound too, and the rules had another tolerance."""
    changes = []
    for row in _results(connection, study_id):
        is_kept = definition.rules.fault_of(row.point) is None
        if is_kept != (row.score is not None):
            score = definition.goals.columns(row.metrics)[0] if is_kept else None
            changes.append({"trial": row.number, "score": score})
    if changes:
        which = trials.c.study_id == study_id, trials.c.number == sa.bindparam("trial")
        connection.execute(trials.update().where(*which), changes)


def _negative_metrics(connection: sa.Connection, study_id: str, definition: Definition) -> set[str]:
    """Going by the baseline's result or, while it has none, by whatever has been told."""
    if not definition.goals.follow_baseline:
        return set()
    live: list[list[float]] = []
    others: list[list[float]] = []
    for row in _results(connection, study_id):
        is_live = row.point == definition.space.baseline and not row.excluded
        (live if is_live else others).append([row.metrics[name] for name in definition.goals.signs])
    columns = zip(definition.goals.signs, zip(*(live or others), strict=True), strict=False)
    typical = statistics.mean if live else statistics.median
    return {name for name, values in columns if typical(values) < 0}


def _restated(constraint: dict[str, Any], negative: set[str]) -> dict[str, Any]:
    """The bounds were plain multiples: at least 1.02 of -100 was -102, which is now 0.98."""
    if not constraint.get("relative") or constraint["metric"] not in negative:
        return constraint
    stated = {end: constraint[end] for end in ("at_least", "at_most")}
    ends = {end: mirrored(factor) for end, factor in stated.items() if factor is not None}
    # The two ends of a band change places.
    return constraint | dict(zip(ends, sorted(ends.values()), strict=True))
