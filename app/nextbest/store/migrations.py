"""Brings a database's schema up to this version."""

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from nextbest.errors import SetupError, UnavailableError
from nextbest.store.database import Database

# Not Alembic's default name, which another program in the same database may be using.
VERSION_TABLE = "nextbest_version"


def alembic_config(connection: sa.Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "nextbest_migrations:")
    return config


def migrate(database: Database, revision: str = "head") -> bool:
    """All or nothing, and safe to run in many processes at once. True if anything changed."""
    try:
        with database.write() as transaction:
            database.lock_schema(transaction)
            connection = transaction.connection
            before = _revision_of(connection)
            _refuse_unknown(before)
            if before is None:
                # Only a new one: studies that are stored already must open, if only to be copied.
                database.check_encoding(transaction)
            command.upgrade(alembic_config(connection), revision)
            return database.migrate_queue(transaction) or _revision_of(connection) != before
    except (UnavailableError, sa.exc.DBAPIError) as error:
        cause = error.__cause__ if isinstance(error, UnavailableError) else error
        reason = getattr(cause, "orig", cause)
        raise SetupError(f"The database {database.location} cannot be used: {reason}") from None


def _revision_of(connection: sa.Connection) -> str | None:
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    return context.get_current_revision()


def _refuse_unknown(revision: str | None) -> None:
    scripts = ScriptDirectory.from_config(alembic_config()).walk_revisions()
    if revision is not None and revision not in {script.revision for script in scripts}:
        raise SetupError(
            f"This database was written by a newer version of Nextbest (schema {revision}). "
            "Upgrade Nextbest to open it; nothing was changed."
        )
