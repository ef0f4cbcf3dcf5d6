"""The commands. Each imports what it needs when it runs, which keeps `--help` quick."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Annotated

import typer

from nextbest.cli.options import (
    DEFAULT_DATABASE,
    DatabaseOption,
    DeviceOption,
    LogLevelOption,
    option,
)
from nextbest.errors import RefusalError, SetupError
from nextbest.logs import configure_logging

app = typer.Typer(
    help="Nextbest picks which configuration your simulator should try next.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@contextmanager
def _errors_explained() -> Iterator[None]:
    try:
        yield
    except (SetupError, RefusalError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None


@app.command()
def serve(
    host: Annotated[str, option("host", "The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, option("port", "0 takes a free one.", min=0, max=65535)] = 8000,
    database: DatabaseOption = DEFAULT_DATABASE,
    workers: Annotated[
        int | None, option("workers", "Worker processes.", min=0, show_default="fits the cores")
    ] = None,
    device: DeviceOption = "auto",
    log_level: LogLevelOption = "info",
    stop_with_stdin: Annotated[bool, typer.Option("--stop-with-stdin", hidden=True)] = False,
) -> None:
    """Migrate the database, start the workers and answer HTTP."""
    from nextbest.cli import serve

    configure_logging(log_level)
    with _errors_explained():
        serve.serve(host, port, database, workers, device, stop_with_stdin)


@app.command()
def demo(
    seed: Annotated[int | None, option("seed", "Which network to simulate.", min=0)] = None,
    trials: Annotated[int | None, option("trials", "Simulator runs to spend.", min=1)] = None,
    device: DeviceOption = "auto",
) -> None:
    """Optimise the antenna tilts of a simulated network, through a real server."""
    from nextbest.cli.demo import DEFAULT_SEED, DEFAULT_TRIALS, run_demo

    run_demo(DEFAULT_SEED if seed is None else seed, trials or DEFAULT_TRIALS, device)


@app.command()
def migrate(database: DatabaseOption = DEFAULT_DATABASE) -> None:
    """Create the database's tables, or bring them up to this version."""
    from nextbest.store import migrations
    from nextbest.store.location import open_database

    configure_logging("error")
    with _errors_explained(), closing(open_database(database)) as opened:
        changed = migrations.migrate(opened)
        typer.echo(f"{opened.location} {'was migrated' if changed else 'is up to date'}.")
