import os

import sqlalchemy as sa
from alembic import context

from nextbest.store.location import open_database
from nextbest.store.migrations import VERSION_TABLE
from nextbest.store.tables import metadata


def run_migrations(connection: sa.Connection) -> None:
    context.configure(
        connection=connection,
        target_metadata=metadata,
        version_table=VERSION_TABLE,
        # Tables that we don't declare belong to someone else.
        include_name=lambda name, kind, _parents: kind != "table" or name in metadata.tables,
    )
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    run_migrations(given)
else:
    with open_database(os.environ.get("NEXTBEST_DATABASE", "nextbest.db")).write() as transaction:
        run_migrations(transaction.connection)
