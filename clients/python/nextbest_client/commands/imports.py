"""`nextbest import`."""

import typer

app = typer.Typer()
