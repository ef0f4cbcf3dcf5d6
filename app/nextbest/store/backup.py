"""A consistent copy of a SQLite file that is in use."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from nextbest.errors import SetupError
from nextbest.store.database import Database
from nextbest.store.sqlite import OWNER_ONLY, SqliteDatabase, make_durable


def back_up(database: Database, target: Path) -> None:
    """The target appears whole or not at all. Writers go on meanwhile."""
    if not isinstance(database, SqliteDatabase):
        raise SetupError("This backs up SQLite files. For PostgreSQL, use pg_dump.")
    if target.exists():
        raise SetupError(f"{target} exists. Choose a new name, so that no backup is lost.")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".nextbest-") as folder:
            partial = Path(folder, target.name)
            partial.touch(OWNER_ONLY)
            with (
                closing(sqlite3.connect(database.path)) as source,
                closing(sqlite3.connect(partial)) as copy,
            ):
                make_durable(copy)
                # In one step: a backup in several starts again whenever someone writes.
                source.backup(copy, pages=-1)
            partial.rename(target)
    except (OSError, sqlite3.Error) as error:
        reason = getattr(error, "strerror", error)
        raise SetupError(f"The backup to {target} failed: {reason}") from None
