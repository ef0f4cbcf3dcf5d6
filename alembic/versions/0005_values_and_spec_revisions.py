"""Values in place of positions, revisions of a spec, and a column for a study's `model`"""

import hashlib
import json
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import sqlalchemy as sa
from alembic import op
from nextbest_migrations.levels import batches, scales_of, settings_at

revision = "0005"
down_revision = "0004"

Json = sa.JSON(none_as_null=True)
UNKNOWN_VALUE: list[Any] = []


def _table(name: str, plain: str, as_json: str = "") -> sa.TableClause:
    typed = (sa.column(each, Json) for each in as_json.split())
    return sa.table(name, sa.column("study_id"), *map(sa.column, plain.split()), *typed)


specs = _table("specs", "", "filled")
states = _table("model_states", "account", "state")
jobs = _table("jobs", "task task_level")
keys = _table("idempotency_keys", "key fingerprint target")
earlier_studies = _table("earlier_studies", "", "parameters objectives")
earlier_results = _table("earlier_results", "number score", "settings metrics parts")
trials = _table(
    "trials",
    "number status origin digest excluded created_at finished_at task task_level",
    "settings metrics standard_errors parts follower follower_start",
)


def upgrade() -> None:
    _add_columns()
    # Reports and hyperparameters are caches, which are now kept under other keys and names.
    op.execute("DELETE FROM jobs WHERE kind != 'ask'")
    op.execute(states.update().values(account=states.c.state["account"].as_string(), state=None))
    connection = op.get_bind()
    for study_id in connection.scalars(sa.select(specs.c.study_id)).all():
        study = _Study(connection, study_id)
        study.convert_import_keys()
        study.convert_trials()
        study.convert_jobs()
        study.convert_earlier_results()
    for table in ("trials", "jobs"):
        op.drop_column(table, "task_level")
    with op.batch_alter_table("earlier_results") as table:
        table.drop_column("score")
        table.alter_column("metrics", nullable=False)


def _add_columns() -> None:
    # Not in batch mode: SQLite would drop `studies` to rebuild it, and every row that refers to it.
    for table in ("studies", "specs", "trials"):
        op.add_column(
            table, sa.Column("spec_revision", sa.Integer(), nullable=False, server_default="1")
        )
    with op.batch_alter_table("specs") as table:
        table.drop_constraint("specs_pkey", type_="primary")
        table.create_primary_key("specs_pkey", ["study_id", "spec_revision"])
        table.alter_column("spec_revision", server_default=None)
    op.add_column("model_states", sa.Column("account", sa.Text()))
    op.alter_column("trials", "point", new_column_name="settings")
    for table in ("trials", "jobs"):
        op.alter_column(table, "task", new_column_name="task_level")
        op.add_column(table, sa.Column("task", sa.Text()))
    op.alter_column("earlier_results", "levels", new_column_name="settings")
    op.add_column("earlier_results", sa.Column("metrics", sa.JSON()))
    op.add_column("earlier_results", sa.Column("standard_errors", sa.JSON()))
    op.add_column("earlier_results", sa.Column("task", sa.Text()))
    op.create_table(
        "earlier_studies",
        sa.Column("study_id", sa.String(length=36), nullable=False),
        sa.Column("parameters", sa.JSON(), nullable=False),
        sa.Column("objectives", sa.JSON(), nullable=False),
        sa.Column("tasks", sa.JSON()),
        sa.ForeignKeyConstraint(
            ["study_id"],
            ["studies.id"],
            name=op.f("earlier_studies_study_id_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("study_id", name=op.f("earlier_studies_pkey")),
    )


class _ListDigest:
    """That of a list, taken item by item."""

    def __init__(self) -> None:
        self._hash, self._separator = hashlib.blake2b(b"[", digest_size=16), b""

    def add(self, item: Any) -> "_ListDigest":
        text = json.dumps(item, sort_keys=True, separators=(",", ":"))
        self._hash.update(self._separator + text.encode())
        self._separator = b","
        return self

    def __str__(self) -> str:
        closed = self._hash.copy()
        closed.update(b"]")
        return closed.hexdigest()


class _Study:
    def __init__(self, connection: sa.Connection, study_id: str) -> None:
        self._connection, self._id = connection, study_id
        self._spec = spec = connection.execute(self._rows(specs, "filled")).scalar_one()
        self._scales = scales_of(spec)
        self._names = [scale.name for scale in self._scales]
        self._by_name = sorted(range(len(self._names)), key=self._names.__getitem__)
        self._follower = scales_of(spec["follower"]) if spec.get("follower") else []
        self._tasks = [task["name"] for task in spec["tasks"]["items"]] if spec.get("tasks") else []

    def convert_trials(self) -> None:
        query = self._rows(trials, "number settings task_level follower follower_start")
        for rows in batches(self._connection, query):
            self._update(trials, [self._converted(row) | {"trial": row.number} for row in rows])

    def convert_jobs(self) -> None:
        for level, task in enumerate(self._tasks):
            naming = jobs.update().where(jobs.c.study_id == self._id, jobs.c.task_level == level)
            self._connection.execute(naming.values(task=json.dumps(task)))

    def convert_import_keys(self) -> None:
        """An import's fingerprint was made of positions. Its target is its first trial's number."""
        query = self._rows(keys, "key fingerprint target").where(sa.func.length(keys.c.target) < 36)
        for key, old, first in self._connection.execute(query).all():
            change = keys.update().where(keys.c.study_id == self._id, keys.c.key == key)
            self._connection.execute(change.values(fingerprint=self._fingerprint(old, int(first))))

    def convert_earlier_results(self) -> None:
        """They were on this study's own axes, and turned to be maximised."""
        objective, direction = next(iter(self._spec["objectives"].items()))
        sign, rows = 1.0 if direction == "maximize" else -1.0, []

        def converted(row: sa.Row[Any]) -> dict[str, Any]:
            levels = zip(self._scales, row.settings, strict=True)
            parts = zip(self._names, row.parts or (), strict=False)
            return {
                "trial": row.number,
                "settings": [s.value_at(at) if at >= 0 else UNKNOWN_VALUE for s, at in levels],
                "metrics": {objective: sign * row.score},
                "parts": {name: sign * part for name, part in parts if part is not None} or None,
            }

        query = self._rows(earlier_results, "number settings score parts")
        for rows in batches(self._connection, query):
            self._update(earlier_results, list(map(converted, rows)))
        if rows:
            terms = {"parameters": self._names, "objectives": self._spec["objectives"]}
            self._connection.execute(earlier_studies.insert().values(study_id=self._id, **terms))

    def _converted(self, row: sa.Row[Any]) -> dict[str, Any]:
        settings, answer = settings_at(self._scales, row.settings), row.follower
        task = self._tasks[row.task_level] if self._tasks else None
        by_name = (settings[place] for place in self._by_name)
        by_value = [int(v) if isinstance(v, float) and v.is_integer() else v for v in by_name]
        if answer:
            answer = {
                "settings": settings_at(self._follower, answer["point"]),
                "value": answer["value"],
            }
        return {
            "settings": settings,
            "task": task and json.dumps(task),
            "digest": str(_ListDigest().add(by_value).add(task)),
            "follower": answer,
            "follower_start": row.follower_start
            and settings_at(self._follower, row.follower_start),
        }

    def _fingerprint(self, old: str, first: int) -> str:
        """Half of the configurations, and half of the results as they were imported. The second
        is left off if those cannot be worked out, as when one has been excluded since."""
        as_before, configurations, results = _ListDigest(), _ListDigest(), _ListDigest()
        # With `skip_invalid`, an import may have brought no trial at all.
        for row in () if old == str(as_before) else self._imported_from(first):
            new, result = self._converted(row), None
            if row.finished_at == row.created_at:
                result = {n: getattr(row, n) for n in ("status", "metrics", "standard_errors")}
                extras = {
                    "parts": row.parts,
                    "follower": row.follower,
                    "excluded": bool(row.excluded),
                }
                result |= {name: extra for name, extra in extras.items() if extra}
            as_before.add([row.digest, result])
            configurations.add(new["digest"])
            results.add(
                result | {"follower": new["follower"]} if result and row.follower else result
            )
        return str(configurations)[:16] + (str(results)[:16] if old == str(as_before) else "")

    def _imported_from(self, first: int) -> Iterator[sa.Row[Any]]:
        """The trials of one import follow each other, and were made at one moment."""
        start = self._rows(trials, "created_at").where(trials.c.number == first)
        moment = self._connection.scalar(start)
        query = sa.select(trials).where(trials.c.study_id == self._id)
        rows = (row for rows in batches(self._connection, query, after=first - 1) for row in rows)
        return takewhile(lambda row: (row.origin, row.created_at) == ("imported", moment), rows)

    def _rows(self, table: sa.TableClause, columns: str) -> sa.Select:
        return sa.select(*table.c[*columns.split()]).where(table.c.study_id == self._id)

    def _update(self, table: sa.TableClause, changes: list[dict[str, Any]]) -> None:
        which = table.c.study_id == self._id, table.c.number == sa.bindparam("trial")
        self._connection.execute(table.update().where(*which), changes)
