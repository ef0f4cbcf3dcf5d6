"""The commands that look after a database."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from nextbest.cli.common import DEFAULT_DATABASE, DatabaseOption, errors_explained, migrated
from nextbest_client.commands.common import option

app = typer.Typer()


@app.command()
def migrate(database: DatabaseOption = DEFAULT_DATABASE) -> None:
    """Create the database's tables, or bring them up to this version."""
    from nextbest.store import migrations
    from nextbest.store.location import open_database

    with errors_explained(), closing(open_database(database)) as opened:
        changed = migrations.migrate(opened)
        typer.echo(f"{opened.location} {'was migrated' if changed else 'is up to date'}.")


@app.command()
def backup(file: Path, database: DatabaseOption = DEFAULT_DATABASE) -> None:
    """Copy a SQLite database to a new file, while the server goes on."""
    from nextbest.store.backup import back_up
    from nextbest.store.location import open_database

    with errors_explained(), closing(open_database(database, must_exist=True)) as opened:
        back_up(opened, file)
        typer.echo(f"{opened.location} is backed up in {file}.")


@app.command()
def copy(
    to: Annotated[str, option("to", "The database to copy into.")],
    studies: Annotated[list[str] | None, typer.Argument(show_default="all")] = None,
    database: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Copy whole studies to another database, as from SQLite to PostgreSQL."""
    from nextbest.access import has_tokens
    from nextbest.errors import SetupError
    from nextbest.studies.copying import copy_study, study_names

    with migrated(database, must_exist=True) as source, migrated(to) as target:
        if source.engine.url == target.engine.url:
            raise SetupError("--to names the database that is being copied.")
        if has_tokens(source) and not has_tokens(target):
            raise SetupError(
                "These studies are behind access tokens, which are not copied, and the target "
                "has none. Run `nextbest token create` on the target first."
            )
        for name in studies or study_names(source):
            typer.echo(
                f"{name}: {'copied' if copy_study(source, target, name) else 'there already'}"
            )
