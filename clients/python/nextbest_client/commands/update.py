"""`nextbest update`."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from .. import Client, Study
from .._errors import InvalidRequestError
from .._replies import SpecChange
from .._values import JSON
from .._wording import counted, quoted
from .common import ExitCode, StudyArgument, client_command, fail, option
from .options import DryRunOption, Texts, repeatable, with_options
from .output.printing import Output, note
from .spec import remembered
from .spec.difference import differences, effect_on_trials, table_of
from .spec.earlier_values import earlier_values
from .spec.network import FOR_THE_EDGES, Network, read_network
from .spec.next_export import with_held
from .spec.next_spec import changeable, completed, in_their_order, with_kept_conditions
from .spec.options import Stated, stated_by

app = typer.Typer()


def _change(name: str, help: str, metavar: str) -> Any:
    return repeatable(name, help, metavar, "The change")


@app.command()
@client_command
@with_options(stated_by)
def update(
    client: Client,
    out: Output,
    stated: Stated,
    name: StudyArgument,
    *,
    earlier: Annotated[
        Texts, _change("earlier", "A new parameter in the trials so far.", "NAME=VALUE")
    ] = None,
    earlier_live: Annotated[
        Texts, _change("earlier-live", "It had its live value in them.", "NAME")
    ] = None,
    earlier_unknown: Annotated[
        Texts, _change("earlier-unknown", "Nobody knows: none of them can be best.", "NAME")
    ] = None,
    keep_results: Annotated[
        bool, option("keep-results", "They still compare, though a cell has gone.")
    ] = False,
    forget: Annotated[
        Texts, _change("forget", "A remembered option, or one of its values.", "OPTION|VALUE")
    ] = None,
    spec_revision: Annotated[
        int | None,
        option("spec-revision", "Only if the study is still at this one.", min=1),
    ] = None,
    dry_run: DryRunOption = False,
) -> None:
    """Change a study to fit a new export, table of cells or spec. No trial is lost.

    The options that read its tables are remembered, and what is not stated stays as it is.
    """
    study = client.study(name)
    given = changeable(stated.spec, study.raw)
    tables = _options_for(study, stated, forget or [])
    network = read_network(tables) if tables["cells"] else Network()
    spec = completed(given | _fields_of(network, given, study), study.raw, network.priced)
    if not spec["parameters"]:
        fail("A study needs parameters.")
    # A remembered condition is for the cells of a table, and a spec states its own.
    conditions = (tables if tables["cells"] else stated.tables)["when"]
    spec, summaries = stated.finish(spec, network, tables | {"when": conditions})
    if tables["cells"] or tables["adjacency"]:
        spec["table_options"] = remembered.to_remember(tables)
    spec["constraints"] = in_their_order(spec["constraints"], study.raw)
    _refuse_another_network(study, spec)

    past = earlier_values(study, spec, earlier or [], earlier_live or [], earlier_unknown or [])
    spec |= {"earlier_values": past.values or None, "earlier_unknown": past.unknown or None}
    gone = _cells(study.raw) - _cells(spec) if tables["cells"] else set()
    spec["earlier_outdated"] = bool(gone) and not keep_results
    spec["spec_revision"] = spec_revision or given.get("spec_revision", study.spec_revision)
    before, preview = study.raw, _preview(study, spec, "constraints" in given)
    if preview.changed and not dry_run:
        study.update(**spec)

    lines = differences(before, spec, preview)
    # No earlier value could make an outdated result best, so advice on those would mislead.
    assumed = [] if spec["earlier_outdated"] else past.notes
    notes = [effect_on_trials(preview), *assumed, *_caveats(before, spec, preview, gone, dry_run)]
    message = "\n".join(filter(None, notes)) if preview.changed else ""
    answer = preview.raw | {
        "study": study.name,
        "dry_run": dry_run,
        "spec_revision": study.spec_revision,
        "differences": [line._asdict() for line in lines],
        "earlier_values": past.values,
        "earlier_unknown": past.unknown,
        "tables": [asdict(summary) for summary in summaries],
        "message": message or None,
    }
    table = table_of(lines, out.in_full) if lines or out.format == "csv" else ""
    out.show(
        answer, "\n".join(map(str, summaries)), _title(study, preview, dry_run), table, message
    )
    out.repeat(message)


def _options_for(study: Study, stated: Stated, forgotten: list[str]) -> JSON:
    given = stated.tables
    if not given["cells"]:
        others = (remembered.to_remember(given) or {}).items()
        usable = ("when", *(FOR_THE_EDGES if given["adjacency"] else ()), "encoding")
        if idle := {name: own for name, own in others if name not in usable}:
            fail(f"{remembered.in_words(idle)} needs the table: give --cells.", ExitCode.USAGE)
        if forgotten:
            fail("--forget needs the table: give --cells.", ExitCode.USAGE)
    # A spec that names its table says all there is about it.
    if stated.spec_names_cells or not (given["cells"] or given["adjacency"]):
        return given
    if kept := remembered.recalled(study.raw, given, forgotten):
        note(f"Remembered, unless you --forget it: {remembered.in_words(kept)}.")
    return remembered.added_to(kept, given)


def _fields_of(network: Network, given: JSON, study: Study) -> JSON:
    if not (fields := network.fields):
        return {}
    if study.raw.get("layout") and "layout" not in fields:
        fail("The study was made from an export, so give each --setting.", ExitCode.USAGE)
    if study.baseline and "baseline" not in fields | given:
        fail("The study has live values, and the table has none: see --current-column.")
    fields = with_held(fields, study.raw) if "layout" in fields else fields
    return fields | {"parameters": with_kept_conditions(fields["parameters"], study.raw)}


def _refuse_another_network(study: Study, spec: JSON) -> None:
    present, names = ([str(p.get("name")) for p in s["parameters"]] for s in (study.raw, spec))
    if set(present).isdisjoint(names) and any(study.counts.values()):
        fail(
            f"No parameter would stay: the study has {quoted(present, 3)}, and this has "
            f"{quoted(names, 3)}. Is it the right file? Other cells need a study of their own."
        )


def _preview(study: Study, spec: JSON, states_constraints: bool) -> SpecChange:
    try:
        return study.preview_update(**spec)
    except InvalidRequestError as error:
        fields = {str(each["field"]).split(".")[0].split("[")[0] for each in error.errors}
        if "earlier_values" in fields:
            fail(f"{error}\nSee --earlier NAME=VALUE and --earlier-unknown NAME.")
        if "constraints" in fields and not states_constraints:
            fail(f"{error}\nThe study's constraints stay, unless a spec FILE has `constraints`.")
        raise


def _title(study: Study, preview: SpecChange, dry_run: bool) -> str:
    if not preview.changed:
        return f"The study {study.name} is like this already, at revision {study.spec_revision}."
    fields = ", ".join(preview.changed).replace("_outdated", " results").replace("_", " ")
    if dry_run:
        return (
            f"Would change the study {study.name}, now at revision {study.spec_revision}: {fields}."
        )
    return f"Changed the study {study.name}, now at revision {study.spec_revision}: {fields}."


def _cells(spec: JSON) -> set[str]:
    return {str(each.get("name")) for each in spec["groups"] or spec["parameters"]}


def _caveats(
    before: JSON, spec: JSON, preview: SpecChange, gone: set[str], dry_run: bool
) -> list[str]:
    caveats, old, new = [], _cells(before), _cells(spec)
    if preview.trials and gone:
        fate = "and may still be best."
        if spec["earlier_outdated"]:
            fate = "so they only guide the search."
            fate += " That is for good: if they still compare, give --keep-results." * dry_run
        caveats.append(
            f"The results so far include {counted(len(gone), 'cell')} that the table lacks "
            f"({quoted(sorted(gone))}), {fate}"
        )
    linked = {
        e[end] for e in (spec["graph"] or {}).get("edges", ()) for end in ("source", "target")
    }
    if linked and (alone := sorted(new - old - linked)):
        caveats.append(f"Without neighbours, until --adjacency gives some: {quoted(alone)}.")
    return caveats
