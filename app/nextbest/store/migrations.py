"""Brings a database's schema up to this version.

Alembic is slow to load, and is not needed for a current database or a new SQLite file.
"""

from typing import TYPE_CHECKING

import sqlalchemy as sa

from nextbest.errors import SetupError, UnavailableError
from nextbest.store.database import Database
from nextbest.store.tables import metadata

if TYPE_CHECKING:
    from alembic.config import Config

HEAD = "0009"
"""The migration after which the schema is that of `tables`."""
# Not Alembic's default name, which another program in the same database may be using.
VERSION_TABLE = "nextbest_version"

_version = sa.Table(
    VERSION_TABLE,
    sa.MetaData(),
    sa.Column("version_num", sa.String(32), nullable=False),
    sa.PrimaryKeyConstraint("version_num", name=f"{VERSION_TABLE}_pkc"),
)


def alembic_config(connection: sa.Connection | None = None) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "nextbest_migrations:")
    return config


def migrate(database: Database, revision: str = HEAD) -> bool:
    """All or nothing, and safe to run in many processes at once. True if anything changed."""
    try:
        with database.write() as transaction:
            database.lock_schema(transaction)
            connection = transaction.connection
            before = _revision_of(connection)
            if before is None:
                # Only a new one: studies that are stored already must open, if only to be copied.
                database.check_encoding(transaction)
            # On PostgreSQL the migrations also tune the planner, which `tables` does not declare.
            if before is None and revision == HEAD and connection.dialect.name == "sqlite":
                _create_schema(connection)
            elif before != revision:
                _upgrade(connection, before, revision)
            return database.migrate_queue(transaction) or before != revision
    except (UnavailableError, sa.exc.DBAPIError) as error:
        cause = error.__cause__ if isinstance(error, UnavailableError) else error
        reason = getattr(cause, "orig", cause)
        raise SetupError(f"The database {database.location} cannot be used: {reason}") from None


def _revision_of(connection: sa.Connection) -> str | None:
    is_marked = sa.inspect(connection).has_table(VERSION_TABLE)
    return connection.scalar(sa.select(_version.c.version_num)) if is_marked else None


def _create_schema(connection: sa.Connection) -> None:
    for table in metadata.sorted_tables:
        connection.execute(sa.schema.CreateTable(table))
        # As the migrations do: the planner breaks ties by this order.
        for index in sorted(table.indexes, key=lambda index: str(index.name)):
            index.create(connection)
    _version.create(connection, checkfirst=True)
    connection.execute(_version.insert().values(version_num=HEAD))


def _upgrade(connection: sa.Connection, before: str | None, revision: str) -> None:
    from alembic import command
    from alembic.script import ScriptDirectory

    config = alembic_config(connection)
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if before is not None and before not in known:
        raise SetupError(
            f"This database was written by a newer version of Nextbest (schema {before}). "
            "Upgrade Nextbest to open it; nothing was changed."
        )
    command.upgrade(config, revision)
