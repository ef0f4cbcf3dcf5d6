"""`nextbest simulator`."""

import typer

app = typer.Typer(help="The radio simulator, as a program to optimise.", no_args_is_help=True)
