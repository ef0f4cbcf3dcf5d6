"""`nextbest token`."""

from typing import Annotated

import typer

from nextbest.cli.common import DEFAULT_DATABASE, DatabaseOption, migrated
from nextbest.roles import Role
from nextbest_client.commands.common import option
from nextbest_client.commands.output.printing import Output, Table

app = typer.Typer(name="token", help="Create, list and revoke access tokens.", no_args_is_help=True)


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what it is for.")],
    role: Annotated[Role, option("role", "viewer reads; simulator also asks and tells.")],
    study: Annotated[
        list[str] | None, option("study", "Limit it to this study. May be repeated.")
    ] = None,
    database: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Print a new token. From the first one on, every caller needs one."""
    from nextbest.access import create_token
    from nextbest.studies.copying import study_names

    with migrated(database) as opened:
        typer.echo(create_token(opened, name, role, study or ()))
        typer.echo(f"Keep it now: {opened.location} holds only its hash.", err=True)
        if not study_names(opened):
            typer.echo(
                "That database has no studies. If a server is running on another, it is still "
                "open: name its database with --database.",
                err=True,
            )


@app.command("list")
def list_(database: DatabaseOption = DEFAULT_DATABASE) -> None:
    """Show every token's name, role, studies and state."""
    from nextbest.access import list_tokens

    rows = []
    with migrated(database, must_exist=True) as opened:
        for record in list_tokens(opened):
            caller = record.caller
            state = f"revoked {record.revoked_at:%Y-%m-%d}" if record.revoked_at else "live"
            studies = ", ".join(caller.studies or ["(all)"])
            rows.append([caller.name, caller.role, studies, f"{record.created_at:%Y-%m-%d}", state])
    Output().show(None, Table(["Name", "Role", "Studies", "Created", "State"], rows))


@app.command()
def revoke(name: str, database: DatabaseOption = DEFAULT_DATABASE) -> None:
    """End a token's access at once. Revoking the last does not reopen the server."""
    from nextbest.access import revoke_token

    with migrated(database, must_exist=True) as opened:
        revoke_token(opened, name)
    typer.echo(f"{name} is revoked.")
