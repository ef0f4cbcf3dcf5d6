import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path
from typing import Self

import psycopg
from psycopg.conninfo import conninfo_to_dict


def find_programs() -> Path | None:
    """The folder of PostgreSQL's server programs, or None."""
    if on_path := shutil.which("pg_ctl"):
        return Path(on_path).resolve().parent
    return max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)


def study_locked(url: str, name: str) -> psycopg.Connection:
    """A connection that keeps every writer out of the study until its transaction ends."""
    connection = psycopg.connect(url)
    connection.execute("SELECT FROM studies WHERE name = %s FOR UPDATE", [name])
    return connection


class Postgres:
    """A real server, reachable only through a socket in a private folder."""

    def __init__(self, programs: Path, fsync: bool = False, under: Path | None = None) -> None:
        # Only a power cut can tell the difference, apart from a benchmark.
        self._fsync = "on" if fsync else "off"
        self.programs = programs
        # Not under pytest's folder: a socket's path must be short, and `nobody` must reach it.
        self.folder = Path(tempfile.mkdtemp(prefix="nextbest-pg-", dir=under))
        self._user = "nobody" if os.geteuid() == 0 else None

    def __enter__(self) -> Self:
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--username=nextbest", "--auth=trust", "--encoding=UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        # A zone other than UTC, to show that nothing depends on it.
        settings = f"-k {self.folder} -c listen_addresses='' -c timezone=Asia/Kolkata"
        settings += f" -c fsync={self._fsync}"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "-o", settings)

    def stop(self) -> None:
        """As a crash would: the next start has to recover from the write-ahead log."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def url(self, name: str) -> str:
        return f"postgresql://nextbest@/{name}?host={self.folder}"

    def execute(self, statement: str) -> None:
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self, options: str = "") -> str:
        name = f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def drop_database(self, url: str) -> None:
        self.execute(f"DROP DATABASE {conninfo_to_dict(url)['dbname']} WITH (FORCE)")

    def _run(self, program: str, *arguments: str | Path) -> None:
        finished = subprocess.run(
            [self.programs / program, "-D", self.folder / "data", *arguments],
            user=self._user,
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        assert finished.returncode == 0, finished.stdout + finished.stderr
