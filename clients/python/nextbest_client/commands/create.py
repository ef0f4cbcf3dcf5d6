"""`nextbest create`."""

import typer

app = typer.Typer()
