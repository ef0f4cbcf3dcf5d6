"""The commands. Each imports what it needs when it runs, which keeps `--help` quick."""

import signal
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from nextbest.cli import simulator, tokens, upkeep
from nextbest.cli.common import (
    DEFAULT_DATABASE,
    DatabaseOption,
    DeviceOption,
    ListeningCommand,
    LogLevelOption,
    PortOption,
    errors_explained,
)
from nextbest.startup import lasting_imports
from nextbest.worker.settings import WorkerSettings, default_workers, threads_per_worker
from nextbest_client.commands.common import option
from nextbest_client.commands.main import app_with_commands

app = app_with_commands("Nextbest picks which configuration your simulator should try next.")
app.add_typer(simulator.app, name="simulator")
app.add_typer(upkeep.app)
app.add_typer(tokens.app, name="token")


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
    with lasting_imports():
        from nextbest.cli import serve

    size = default_workers() if workers is None else workers
    settings = WorkerSettings(device, threads_per_worker(size), log_level)
    with errors_explained(log_level):
        serve.serve(host, port, database, size, settings, stop_with_stdin)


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


@app.command(cls=ListeningCommand)
def demo(
    seed: Annotated[int, option("seed", "Which network to simulate.", min=0)] = 0,
    cells: Annotated[int, option("cells", "The size of the network.", min=3, max=1000)] = 63,
    trials: Annotated[int, option("trials", "Simulator runs to spend.", min=1)] = 100,
    sign_off: Annotated[
        Path, option("sign-off", "Where to write the plan, as .html or .xlsx.", dir_okay=False)
    ] = Path("demo-sign-off.html"),
    port: PortOption = 0,
    device: DeviceOption = "auto",
) -> None:
    """Take a simulated network to a staged, safe plan, through a real server."""
    from nextbest.cli.demo import run_demo

    run_demo(seed, cells, trials, sign_off, port, device)
