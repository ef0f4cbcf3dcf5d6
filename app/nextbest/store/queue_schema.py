"""Installs and upgrades Procrastinate's tables, which keep no record of their own version."""

from pathlib import Path

import sqlalchemy as sa
from procrastinate.schema import SchemaManager

from nextbest.errors import SetupError

MARK = "nextbest:"


def migration_files() -> list[Path]:
    return sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql"))


def migrate_queue(connection: sa.Connection) -> bool:
    """True if anything changed. A comment on the jobs table names the last file applied."""
    files = migration_files()
    names = [MARK + file.stem for file in files]
    table = sa.func.to_regclass("procrastinate_jobs")
    exists, mark = connection.execute(
        sa.select(table.is_not(None), sa.func.obj_description(table, "pg_class"))
    ).one()
    if not exists:
        scripts: list[str] = [SchemaManager.get_schema()]
    elif mark in names:
        scripts = [file.read_text(encoding="utf-8") for file in files[names.index(mark) + 1 :]]
    else:
        raise SetupError(
            "This database has a Procrastinate queue from another program, or from a newer "
            "version of Nextbest. Give Nextbest a database of its own, or upgrade it."
        )
    for script in scripts:
        connection.exec_driver_sql(script, execution_options={"no_parameters": True})
    if scripts:
        connection.exec_driver_sql(f"COMMENT ON TABLE procrastinate_jobs IS '{names[-1]}'")
    return bool(scripts)
