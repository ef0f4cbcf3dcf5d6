"""`nextbest create`."""

from dataclasses import asdict
from typing import Annotated

import typer

from .. import Client
from .._errors import ConflictError, UnreachableError
from .._spec_words import describe
from .._values import JSON, without_none
from .common import ExitCode, client_command, fail, option
from .options import DryRunOption, Text, Texts, with_options
from .output.printing import Output, note
from .spec.fields import check_complete, objectives_of, tasks_of
from .spec.network import read_network
from .spec.options import Stated, goal, search, stated_by
from .spec.remembered import to_remember

app = typer.Typer()


def _ask_the_server(client: Client, spec: JSON) -> None:
    """Tables can be tried out with no server at hand."""
    try:
        client.check_study(**spec)
    except UnreachableError:
        note(f"Warning: no server answers at {client.url}, so it may yet refuse this study.")


@app.command()
@client_command
@with_options(stated_by)
def create(
    client: Client,
    out: Output,
    stated: Stated,
    *,
    name: Annotated[Text, option("name", "The study's name.")] = None,
    maximize: Annotated[Texts, goal("maximize", "An objective. Repeatable.", "METRIC")] = None,
    minimize: Annotated[Texts, goal("minimize", "An objective. Repeatable.", "METRIC")] = None,
    seed: Annotated[int | None, search("seed", "Makes the trials repeatable.", min=0)] = None,
    tasks: Annotated[
        Texts,
        search("task", "A simulator or a situation. Repeatable.", metavar="NAME[=COST]"),
    ] = None,
    target: Annotated[
        Text, search("target", "The task that counts. The others only teach.", metavar="NAME")
    ] = None,
    average: Annotated[bool, search("average", "Seek the best mean over the tasks.")] = False,
    noisy: Annotated[bool, search("noisy", "Results vary from run to run.")] = False,
    warm_start: Annotated[Text, search("warm-start", "An earlier study to learn from.")] = None,
    algorithm: Annotated[Text, search("algorithm", "In place of the default.")] = None,
    dry_run: DryRunOption = False,
) -> None:
    """Create a study from an export, a table of cells or a spec. Options override the spec."""
    if not (stated.file or stated.tables["cells"]):
        fail("Give a spec FILE, or --name, --cells and --maximize.", ExitCode.USAGE)
    objectives = objectives_of(maximize or [], minimize or [])
    spec = stated.spec | without_none(
        name=name,
        objectives=objectives or None,
        seed=seed,
        tasks=tasks_of(stated.spec, tasks or [], target, average),
        noisy=noisy or None,
        warm_start=warm_start,
        algorithm=algorithm and {"name": algorithm},
    )
    network = read_network(stated.tables)
    spec, summaries = stated.finish(spec | network.fields, network, stated.tables)
    check_complete(spec)
    if stated.tables["cells"] or stated.tables["adjacency"]:
        spec |= without_none(table_options=to_remember(stated.tables))

    try:
        if dry_run:
            _ask_the_server(client, spec)
        study = spec if dry_run else client.create_study(**spec).raw
    except ConflictError as error:
        if error.code != "study_exists":
            raise
        fail(
            f"{error}\nHere, `nextbest update {spec['name']}` changes it to fit these files and "
            "keeps its trials. With --dry-run, that shows the difference."
        )
    answer = {"dry_run": dry_run, "tables": [asdict(summary) for summary in summaries]}
    out.show(study | answer, "\n".join(map(str, summaries)), describe(study, dry_run))
