"""The declared schema. A test holds the migrations in `alembic/` equal to it."""

import json
from datetime import UTC, datetime

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_name)s_key",
    }
)


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC. SQLite stores no zone, and PostgreSQL answers in the session's."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


class TaskName(sa.TypeDecorator[str]):
    """Escaped as in JSON, since PostgreSQL's text cannot hold NUL. Its JSON cannot be compared."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and json.dumps(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and json.loads(value)


# Not JSONB, which reorders keys, rewrites numbers and refuses NUL.
Json = sa.JSON(none_as_null=True)
Id = sa.String(36)


def _study_id(*, primary_key: bool = True) -> sa.Column[str]:
    reference = sa.ForeignKey("studies.id", ondelete="CASCADE")
    return sa.Column("study_id", Id, reference, primary_key=primary_key, nullable=False)


def _spec_revision() -> sa.Column[int]:
    return sa.Column("spec_revision", sa.Integer, nullable=False, server_default="1")


# Every write to a study updates its row first, which locks it. So the row stays small.
studies = sa.Table(
    "studies",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("name", sa.String(128), nullable=False, unique=True),
    sa.Column("state", sa.String(16), nullable=False),
    sa.Column("budget", sa.Integer),
    sa.Column("lease_seconds", sa.Double),
    # Counts the writes.
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("last_number", sa.Integer, nullable=False),
    # Counts the optimiser's suggestions that became trials.
    sa.Column("drawn", sa.Integer, nullable=False),
    # Counts the trials that asks have handed out, which are subject to the budget.
    sa.Column("asked", sa.Integer, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    # The spec that holds now.
    _spec_revision(),
    # What caches know that spec by. It is random after the first, since a database that is restored
    # from a backup counts its revisions over again.
    sa.Column("spec_key", sa.BigInteger, nullable=False, server_default="1"),
    # Counts the writes that have replaced results. No cache outlasts one.
    sa.Column("rewrites", sa.Integer, nullable=False, server_default="0"),
    # The `tasks` (null for all) on which the search has nothing left, under a `spec_revision`.
    sa.Column("used_up", Json),
)

specs = sa.Table(
    "specs",
    metadata,
    _study_id(),
    sa.Column("spec_revision", sa.Integer, primary_key=True, autoincrement=False),
    # Kept apart, so that a change of defaults neither alters a study nor makes the script that
    # created it conflict with it.
    sa.Column("submitted", Json, nullable=False),
    sa.Column("filled", Json, nullable=False),
    # Null in the first revision.
    sa.Column("past", Json),
)

model_states = sa.Table(
    "model_states",
    metadata,
    _study_id(),
    # The hyperparameters, which are only a cache.
    sa.Column("state", Json),
    # The study's `model`.
    sa.Column("account", sa.Text),
)

trials = sa.Table(
    "trials",
    metadata,
    _study_id(),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("id", Id, nullable=False, unique=True),
    # The study's revision when this row last changed.
    sa.Column("revision", sa.BigInteger, nullable=False),
    # A trial whose lease has run out stays `pending` here until its retry is out.
    sa.Column("status", sa.String(16), nullable=False),
    sa.Column("origin", sa.String(16), nullable=False),
    # Of the settings, as the present spec reads them, and the task.
    sa.Column("digest", sa.String(32), nullable=False),
    # The first objective, negated when it is minimised. Null without a whole result, or if the
    # configuration breaks a parameter constraint: this is the one verdict on that.
    sa.Column("score", sa.Double),
    sa.Column("excluded", sa.Boolean, nullable=False),
    sa.Column("retries_used", sa.Integer, nullable=False),
    sa.Column("released", sa.Boolean, nullable=False),
    # Another trial has brought a result for this configuration, so it needs no retry.
    sa.Column("superseded", sa.Boolean, nullable=False),
    sa.Column("lease_seconds", sa.Double),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("expires_at", Moment),
    sa.Column("finished_at", Moment),
    sa.Column("worker", sa.Text),
    # The parameters' values, in the order of the spec that the trial was written under.
    sa.Column("settings", Json, nullable=False),
    sa.Column("predicted", Json),
    sa.Column("metrics", Json),
    sa.Column("standard_errors", Json),
    sa.Column("message", sa.Text),
    sa.Column("metadata", Json, nullable=False),
    sa.Column("parts", Json),
    # The follower's answer, as the `settings` of its own parameters and a `value`.
    sa.Column("follower", Json),
    sa.Column("follower_start", Json),
    sa.Column("task", TaskName),
    _spec_revision(),
    # Pairs of a step and its metrics, by rising step. Null metrics mean that the run had diverged.
    sa.Column("reports", Json),
    # Since this step, every report has been answered with `should_stop`.
    sa.Column("stop_step", sa.Double),
    # Since a change of the spec, it has a value that the space lacks or breaks a rule.
    sa.Column("outside", sa.Boolean, nullable=False, server_default=sa.false()),
    # It was run on a system that has changed since. It is then outside for good, and no replicate.
    sa.Column("outdated", sa.Boolean, nullable=False, server_default=sa.false()),
    # The configuration, by name, that it had until a tell gave other values.
    sa.Column("suggested", Json),
    # The results that corrections have replaced, oldest first, as replies show them.
    sa.Column("replaced", Json),
    # Counts, the budget, retries and the queue, without reading a row.
    sa.Index("trials_by_status", "study_id", "status", "expires_at", "number"),
    # Whether a configuration has been tried.
    sa.Index("trials_by_digest", "study_id", "digest"),
    # The best result.
    sa.Index("trials_by_score", "study_id", "excluded", "score", "number"),
    # What has changed since a cached history was read.
    sa.Index("trials_by_revision", "study_id", "revision"),
    # The latest answers of a follower.
    sa.Index(
        "trials_with_follower",
        "study_id",
        "number",
        sqlite_where=sa.text("follower IS NOT NULL"),
        postgresql_where=sa.text("follower IS NOT NULL"),
    ),
)

# What a warm start took from the earlier study, in that study's terms.
earlier_studies = sa.Table(
    "earlier_studies",
    metadata,
    _study_id(),
    # The names, in the order of the results' settings.
    sa.Column("parameters", Json, nullable=False),
    # These two are as in its spec.
    sa.Column("objectives", Json, nullable=False),
    sa.Column("tasks", Json),
)

# The columns are copied from its trials.
earlier_results = sa.Table(
    "earlier_results",
    metadata,
    _study_id(),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    # An empty list stands for a value that is not known.
    sa.Column("settings", Json, nullable=False),
    sa.Column("metrics", Json, nullable=False),
    sa.Column("parts", Json),
    sa.Column("standard_errors", Json),
    sa.Column("task", TaskName),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", Id, primary_key=True),
    _study_id(primary_key=False),
    # The study's revision on arrival: the order in which its jobs are served.
    sa.Column("position", sa.BigInteger, nullable=False),
    sa.Column("kind", sa.String(16), nullable=False),
    sa.Column("status", sa.String(16), nullable=False),
    sa.Column("count", sa.Integer, nullable=False),
    sa.Column("crashes", sa.Integer, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    # Set on a job that handed out nothing, so that polling does not grow the table for ever.
    sa.Column("discard_at", Moment),
    sa.Column("request", Json),
    sa.Column("outcome", Json),
    # The task that an ask or a plan names.
    sa.Column("task", TaskName),
    # The digest of an ask's `fixed`, which is in its request.
    sa.Column("fixed", sa.String(32)),
    # The open jobs of one study, or of all.
    sa.Index("jobs_by_status", "status", "study_id", "position"),
    # Discarding, and deleting a study.
    sa.Index("jobs_by_study", "study_id", "discard_at"),
)

idempotency_keys = sa.Table(
    "idempotency_keys",
    metadata,
    _study_id(),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("fingerprint", sa.String(32), nullable=False),
    # The id of an ask, an import's first trial number and spec revision, or a change's revision.
    sa.Column("target", sa.String(36), nullable=False),
)

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("digest", sa.String(64), primary_key=True),
    sa.Column("name", sa.String(128), nullable=False),
    sa.Column("role", sa.String(16), nullable=False),
    # Study names, or null for all.
    sa.Column("studies", Json),
    sa.Column("created_at", Moment, nullable=False),
    # Revoked tokens are kept, because a server with no token at all is open.
    sa.Column("revoked_at", Moment),
    # A name can be used again once its token is revoked.
    sa.Index(
        "tokens_by_live_name",
        "name",
        unique=True,
        sqlite_where=sa.text("revoked_at IS NULL"),
        postgresql_where=sa.text("revoked_at IS NULL"),
    ),
)

# Workers share nothing with the API but the database, so their metrics travel through it.
# Each process adds to a row of its own, and so waits for no other.
worker_totals = sa.Table(
    "worker_totals",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("fits", sa.BigInteger, nullable=False),
    sa.Column("fit_seconds", sa.Double, nullable=False),
    sa.Column("fallbacks", sa.BigInteger, nullable=False),
)
