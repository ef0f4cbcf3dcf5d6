"""The `nextbest-client` command. `nextbest` adds its own to the same commands."""

from importlib.metadata import distributions
from typing import Annotated

import typer

from . import answers, ask_tell, browse, create, imports, plan, run, update


def _show_version(wanted: bool) -> None:
    if wanted:
        # The client comes in either package.
        package, *_ = *distributions(name="nextbest"), *distributions(name="nextbest-client")
        typer.echo(package.version)
        raise typer.Exit


def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def app_with_commands(help: str) -> typer.Typer:
    app = typer.Typer(
        help=help,
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for module in (create, update, imports, run, ask_tell, browse, answers, plan):
        app.add_typer(module.app)
    return app


app = app_with_commands("Work with the studies of a Nextbest server.")
