"""`nextbest serve` and `nextbest worker`."""

import os
import signal
import sys
from contextlib import closing
from typing import Annotated

import typer

from nextbest.cli.common import (
    DEFAULT_DATABASE,
    DatabaseOption,
    DeviceOption,
    ListeningCommand,
    LogLevelOption,
    PortOption,
    errors_explained,
)
from nextbest.startup import keep_blas_to_one_thread, lasting_imports
from nextbest.worker.pool import ProcessPool
from nextbest.worker.settings import WorkerSettings, default_workers, threads_per_worker
from nextbest_client.commands.common import option

app = typer.Typer()


@app.command(cls=ListeningCommand)
def serve(
    host: Annotated[str, option("host", "Beyond loopback, it needs a token.")] = "127.0.0.1",
    port: PortOption = 8000,
    database: DatabaseOption = DEFAULT_DATABASE,
    workers: Annotated[
        int | None, option("workers", "Worker processes.", min=0, show_default="fits the cores")
    ] = None,
    device: DeviceOption = "auto",
    log_level: LogLevelOption = "info",
    stop_with_stdin: Annotated[bool, typer.Option("--stop-with-stdin", hidden=True)] = False,
) -> None:
    """Migrate the database, start the workers and answer HTTP."""
    # Uvicorn raises the signal again once it has stopped; by default that would skip our clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    keep_blas_to_one_thread()
    size = default_workers() if workers is None else workers
    # The script behind `Client.local` is waiting for its first trial.
    settings = WorkerSettings(device, threads_per_worker(size), log_level, stop_with_stdin)
    stdin = _take_stdin() if stop_with_stdin else None
    pool = ProcessPool(size, settings)
    if not database.startswith("postgres"):
        # Torch takes longer to load than all of the server, so it goes first.
        pool.launch()
    with lasting_imports():
        from nextbest.api.server import serve_with

    with errors_explained(log_level):
        serve_with(pool, host, port, database, stdin)


def _take_stdin() -> int:
    """Workers must not inherit it: on Windows, Python hangs as it starts if another process is
    reading its standard input."""
    pipe, nothing = os.dup(0), os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    return pipe


@app.command()
def worker(
    database: Annotated[str, option("database", "A PostgreSQL URL.")],
    device: DeviceOption = "auto",
    threads: Annotated[int, option("threads", "Threads for the mathematics.", min=1)] = 1,
    log_level: LogLevelOption = "info",
) -> None:
    """Serve asks from a PostgreSQL database. SIGTERM lets it finish the one in hand."""
    with lasting_imports():
        from nextbest.store.migrations import migrate
        from nextbest.worker.remote import Analyst, RemoteWorker, open_shared_database

    with errors_explained(log_level), closing(open_shared_database(database)) as opened:
        migrate(opened)
        settings = WorkerSettings(device, threads, log_level)
        remote = RemoteWorker(opened, settings)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, remote.drain)
        with Analyst(opened, settings).running():
            remote.run()
