"""From what a user gives as `--database` to a database."""

import re
from pathlib import Path

import sqlalchemy as sa

from nextbest.errors import SetupError
from nextbest.store.database import Database
from nextbest.store.sqlite import SqliteDatabase

FORMS = "Give a file's path, sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME."


def open_database(location: str, *, must_exist: bool = False) -> Database:
    """Connects to nothing yet. No message repeats a URL, which may hold a password."""
    if "://" not in location:
        if re.search(r"password=|:[^/\\]*@|^postgres(ql)?:", location):
            # A mistyped URL must not become a file, with the password in its name.
            raise SetupError(f"The database URL cannot be read. {FORMS}")
        if _is_connection_string(location):
            raise SetupError(
                f"A connection string of key=value pairs cannot be read. {FORMS} "
                "If a file has that name, put ./ before it."
            )
        return _open_file(location, must_exist)
    try:
        url = sa.make_url(location)
    except (sa.exc.ArgumentError, ValueError):
        raise SetupError(f"The database URL cannot be read. {FORMS}") from None
    match url.get_backend_name():
        case "sqlite":
            return _open_file(url.database or "", must_exist)
        case "postgresql" | "postgres":
            if location.count("@") > 1:
                raise SetupError("Write an @ in the database user or password as %40.")
            from nextbest.store.postgres import PostgresDatabase

            return PostgresDatabase(url)
        case other:
            raise SetupError(f"{other} databases are not supported. {FORMS}")


def _is_connection_string(location: str) -> bool:
    """Several pairs, as any driver takes them, or a single one that libpq knows."""
    if re.match(r"\s*\w+\s*=.*[\s;]\w+\s*=", location):
        return True
    if "=" not in location:
        return False
    import psycopg

    try:
        return bool(psycopg.conninfo.conninfo_to_dict(location))
    except (psycopg.ProgrammingError, UnicodeError):
        return False


def _open_file(name: str, must_exist: bool) -> SqliteDatabase:
    if name in ("", ":memory:"):
        raise SetupError(f"A database in memory would lose every result. {FORMS}")
    path = Path(name).expanduser().resolve()
    if path.is_dir():
        raise SetupError(f"{path} is a folder. {FORMS}")
    if not path.parent.is_dir():
        raise SetupError(f"The folder for the database, {path.parent}, does not exist.")
    if must_exist and not path.exists():
        raise SetupError(f"There is no database at {path}. Name it with --database.")
    return SqliteDatabase(path)
