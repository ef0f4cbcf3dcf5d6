"""The `nextbest-client` command. `nextbest` mounts the same `commands`."""

import typer

from . import answers, ask_tell, browse, create, imports, run

commands = typer.Typer()
for module in (create, imports, run, ask_tell, browse, answers):
    commands.add_typer(module.app)

app = typer.Typer(
    help="Work with the studies of a Nextbest server.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(commands)
