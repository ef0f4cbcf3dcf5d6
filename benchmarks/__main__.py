"""The command behind `make bench`."""

import json
from collections.abc import Callable, Sequence
from enum import StrEnum
from fnmatch import filter as matching
from pathlib import Path
from typing import Annotated, Any

import typer

from benchmarks import (
    bilevel,
    calibration,
    changes,
    combinations,
    conditions,
    constraints,
    continuous,
    curves,
    fidelity,
    guards,
    misbehaving,
    networks,
    optuna_programs,
    pareto,
    permutations,
    real,
    regression,
    report,
    rules,
    stopping,
    tasks,
    warm_start,
)
from benchmarks.archive import Archive
from benchmarks.evaluations.rows import ROWS
from benchmarks.evaluations.thesis import PROTOCOLS
from benchmarks.runner import Runner
from benchmarks.scope import Scope
from benchmarks.sections import Sections
from benchmarks.speed import rounds as speed
from benchmarks.topic import Topic

FOLDER = Path(__file__).parent
ARCHIVE = Archive(committed=FOLDER / "results", scratch=FOLDER.parent / ".benchmark_cache")


class Section(StrEnum):
    REAL = "real"
    EVALUATIONS = "evaluations"
    THESIS = "thesis"
    SPEED = "speed"
    SCALE = "scale"
    PERMUTATIONS = "permutations"
    CONTINUOUS = "continuous"
    CONDITIONS = "conditions"
    BILEVEL = "bilevel"
    TASKS = "tasks"
    FIDELITY = "fidelity"
    NETWORKS = "networks"
    GUARDS = "guards"
    WARM_START = "warm-start"
    CHANGES = "changes"
    PARETO = "pareto"
    CONSTRAINTS = "constraints"
    RULES = "rules"
    OPTUNA = "optuna"
    STOPPING = "stopping"
    CURVES = "curves"
    MISBEHAVING = "misbehaving"
    CALIBRATION = "calibration"
    COMBINATIONS = "combinations"
    REGRESSION = "regression"
    PEERS = "peers"
    ABLATION = "ablation"


TOPICS: dict[Section, Topic] = {
    Section.SPEED: speed.TOPIC,
    Section.REAL: real.TOPIC,
    Section.PERMUTATIONS: permutations.TOPIC,
    Section.CONTINUOUS: continuous.TOPIC,
    Section.CONDITIONS: conditions.TOPIC,
    Section.BILEVEL: bilevel.TOPIC,
    Section.TASKS: tasks.TOPIC,
    Section.FIDELITY: fidelity.TOPIC,
    Section.NETWORKS: networks.TOPIC,
    Section.GUARDS: guards.TOPIC,
    Section.WARM_START: warm_start.TOPIC,
    Section.CHANGES: changes.TOPIC,
    Section.PARETO: pareto.TOPIC,
    Section.CONSTRAINTS: constraints.TOPIC,
    Section.RULES: rules.TOPIC,
    Section.OPTUNA: optuna_programs.TOPIC,
    Section.STOPPING: stopping.TOPIC,
    Section.CURVES: curves.TOPIC,
    Section.MISBEHAVING: misbehaving.TOPIC,
    Section.CALIBRATION: calibration.TOPIC,
    Section.COMBINATIONS: combinations.TOPIC,
    Section.REGRESSION: regression.TOPIC,
}
ROW_KEYS: dict[Section, Sequence[str]] = {
    Section.EVALUATIONS: [row.key for row in ROWS],
    Section.THESIS: [protocol.key for protocol in PROTOCOLS],
    Section.SCALE: ["scale"],
    **{section: topic.row_keys for section, topic in TOPICS.items()},
}
ALL_ROWS = [key for keys in ROW_KEYS.values() for key in keys]
ROW_KEYS |= dict.fromkeys([Section.PEERS, Section.ABLATION], ROW_KEYS[Section.EVALUATIONS])
QUICK_PASS = [Section.EVALUATIONS, Section.THESIS, Section.SPEED, Section.SCALE]
FULL_PASS = list(dict.fromkeys([*QUICK_PASS, *TOPICS]))
QUICK_SEEDS, QUICK_ROUNDS = 2, 5
# One run of each method under the thesis's network protocol alone takes minutes.
QUICK_ROWS = [key for key in ALL_ROWS if key != "thesis-network"]

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def main(
    sections: Annotated[
        list[Section] | None, typer.Argument(show_default="all but the last two")
    ] = None,
    row: Annotated[
        list[str] | None,
        typer.Option(help=f"Only these rows; repeat it, or use * and ?. {', '.join(ALL_ROWS)}."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A five-minute pass.")] = False,
    seeds: Annotated[int | None, typer.Option(min=1, help="The most seeds for a row.")] = None,
    rounds: Annotated[int | None, typer.Option(min=1, help="The most rounds to time.")] = None,
    tuning: Annotated[bool, typer.Option("--tuning", help="Take seeds from 1000 on.")] = False,
    jobs: Annotated[int, typer.Option(min=1, help="Untimed runs of Nextbest at once.")] = 1,
    algorithm: Annotated[
        list[str] | None,
        typer.Option(help="For `ablation`: a study's algorithm, as JSON. Repeat it for more."),
    ] = None,
    qaplib: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="A folder of QAPLIB's .dat files."),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="A folder of real tables and maps."),
    ] = None,
    hebo: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="For `real`: a Python that has HEBO."),
    ] = None,
    freeze: Annotated[
        bool, typer.Option("--freeze", help="For `regression`: keep its results to compare with.")
    ] = False,
    server: Annotated[
        list[str] | None,
        typer.Option(help="For `speed`: also time this `nextbest` program, or this URL."),
    ] = None,
    alone: Annotated[bool, typer.Option("--alone", help="For `speed`: time no peer.")] = False,
) -> None:
    """Compare Nextbest with its peers. Only a section that is whole and at full size is written."""
    if not sections:
        sections = [Section.ABLATION] if algorithm else QUICK_PASS if quick else FULL_PASS
    if algorithm and Section.ABLATION not in sections:
        raise typer.BadParameter("only `ablation` takes it", param_hint="--algorithm")
    keys = [key for section in sections for key in ROW_KEYS[section]]
    if unknown := [pattern for pattern in row or [] if not matching(keys, pattern)]:
        message = f"no row is called {unknown[0]!r} in {', '.join(sections)}"
        raise typer.BadParameter(message, param_hint="--row")
    algorithms = [_parse_algorithm(text) for text in algorithm or []]
    if quick:
        row, seeds, rounds = row or QUICK_ROWS, seeds or QUICK_SEEDS, rounds or QUICK_ROUNDS

    scope = Scope(
        row or ["*"], seeds, rounds, tuning, qaplib, data, freeze, hebo, server or (), alone
    )
    parts = Sections(scope, Runner(ARCHIVE, jobs), report.PAGE)
    actions: dict[Section, Callable[[], None]] = {
        Section.EVALUATIONS: parts.evaluations,
        Section.THESIS: parts.thesis,
        Section.SCALE: parts.scale,
        Section.PEERS: parts.peers,
        Section.ABLATION: lambda: parts.ablation(algorithms),
    }
    for section in sections:
        if not any(map(scope.includes, ROW_KEYS[section])):
            continue
        if section in TOPICS:
            TOPICS[section].run(scope, ARCHIVE)
        else:
            actions[section]()


def _parse_algorithm(text: str) -> dict[str, Any]:
    try:
        algorithm = json.loads(text)
    except json.JSONDecodeError:
        algorithm = None
    if not isinstance(algorithm, dict):
        raise typer.BadParameter(f"{text!r} is not a JSON object", param_hint="--algorithm")
    return algorithm


if __name__ == "__main__":
    app()
