"""`nextbest import`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from .. import Client
from ..tables import ByCell, import_history
from .common import StudyArgument, client_command, option
from .evaluation.results import CountRowOption, MeanOption, SkipRowOption, SumOption
from .options import (
    READING,
    DecimalOption,
    DryRunOption,
    EncodingOption,
    Texts,
    pair,
    repeatable,
    table_format,
)
from .output.printing import Output

app = typer.Typer()


@app.command("import")
@client_command
def import_(
    client: Client,
    out: Output,
    study: StudyArgument,
    file: Annotated[
        Path, typer.Argument(help="A table with a row for each run, or in the export's shape.")
    ],
    kpis: Annotated[
        Path | None, option("kpis", "The per-cell KPIs, if FILE has only the cells' settings.")
    ] = None,
    skip_invalid: Annotated[
        bool, option("skip-invalid", "Leave out the rows that do not fit the study.")
    ] = False,
    column: Annotated[
        Texts,
        repeatable(
            "column", "Where a parameter or metric has another heading.", "NAME=HEADING", READING
        ),
    ] = None,
    status: Annotated[
        Texts,
        repeatable(
            "status",
            "What a word for a run's state means: complete, failed or infeasible.",
            "WORD=STATUS",
            READING,
        ),
    ] = None,
    no_status: Annotated[
        bool, option("no-status", "No column holds the runs' states.", rich_help_panel=READING)
    ] = False,
    run_column: Annotated[
        str | None,
        option("run-column", "The heading that tells the runs apart.", rich_help_panel=READING),
    ] = None,
    sums: SumOption = None,
    means: MeanOption = None,
    count_rows: CountRowOption = None,
    skip_rows: SkipRowOption = None,
    sheet: Annotated[
        str | None, option("sheet", "If several have the columns.", rich_help_panel=READING)
    ] = None,
    encoding: EncodingOption = None,
    decimal: DecimalOption = None,
    dry_run: DryRunOption = False,
) -> None:
    """Add past runs, or an export, to a study. Runs that it has already are left out."""
    columns = dict(pair(text, "--column", "NAME=HEADING") for text in column or ())
    statuses = dict(pair(text, "--status", "WORD=STATUS") for text in status or ())
    history = import_history(
        client.study(study),
        file,
        columns=columns,
        statuses=None if no_status else statuses,
        skip_invalid=skip_invalid,
        dry_run=dry_run,
        by_cell=ByCell(
            kpis, run_column, sums or (), means or (), count_rows or (), skip_rows or ()
        ),
        format=table_format(encoding, decimal, sheet),
    )
    count = len(history.trials)
    answer = {"study": study, "dry_run": dry_run, "imported": count, "rows": history.rows}
    message = "\n".join(history.messages)
    out.show(
        answer | {"tables": [asdict(history.summary)], "message": message or None},
        str(history.summary),
        f"{'Would add' if dry_run else 'Added'} {count:,} to the trials of {study}.",
        message,
    )
    out.repeat(message)
