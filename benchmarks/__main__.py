"""The command behind `make bench`."""

import json
from collections.abc import Callable
from enum import StrEnum
from fnmatch import filter as matching
from pathlib import Path
from typing import Annotated, Any

import typer

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.runner import Runner
from benchmarks.scope import Scope
from benchmarks.sections import ROW_KEYS, Sections

FOLDER = Path(__file__).parent
ARCHIVE = Archive(committed=FOLDER / "results", scratch=FOLDER.parent / ".benchmark_cache")


class Section(StrEnum):
    EVALUATIONS = "evaluations"
    THESIS = "thesis"
    SPEED = "speed"
    SCALE = "scale"
    PEERS = "peers"
    ABLATION = "ablation"


FULL_PASS = [Section.EVALUATIONS, Section.THESIS, Section.SPEED, Section.SCALE]
QUICK_SEEDS, QUICK_ROUNDS = 2, 5
# One run of each method under the thesis's network protocol alone takes minutes.
QUICK_ROWS = [key for key in ROW_KEYS if key != "thesis-network"]

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def main(
    sections: Annotated[list[Section] | None, typer.Argument(show_default="the first four")] = None,
    row: Annotated[
        list[str] | None,
        typer.Option(help=f"Only these rows; repeat it, or use * and ?. {', '.join(ROW_KEYS)}."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A five-minute pass.")] = False,
    seeds: Annotated[int | None, typer.Option(min=1, help="At most so many for a row.")] = None,
    rounds: Annotated[int | None, typer.Option(min=1, help="Time at most so many.")] = None,
    tuning: Annotated[bool, typer.Option("--tuning", help="Take seeds from 1000 on.")] = False,
    jobs: Annotated[int, typer.Option(min=1, help="Untimed runs of Nextbest at once.")] = 1,
    algorithm: Annotated[
        list[str] | None,
        typer.Option(help="For `ablation`: a study's algorithm, as JSON. Repeat it for more."),
    ] = None,
) -> None:
    """Compare Nextbest with its peers. Only a section that is whole and at full size is written."""
    if not sections:
        # `scale` has no rows, so a choice of rows leaves it out.
        chosen = [section for section in FULL_PASS if not (row and section is Section.SCALE)]
        sections = [Section.ABLATION] if algorithm else chosen
    if algorithm and Section.ABLATION not in sections:
        raise typer.BadParameter("only `ablation` takes it", param_hint="--algorithm")
    if unknown := [pattern for pattern in row or [] if not matching(ROW_KEYS, pattern)]:
        raise typer.BadParameter(f"no row is called {unknown[0]!r}", param_hint="--row")
    algorithms = [_parse_algorithm(text) for text in algorithm or []]
    if quick:
        row, seeds, rounds = row or QUICK_ROWS, seeds or QUICK_SEEDS, rounds or QUICK_ROUNDS

    parts = Sections(Scope(row or ["*"], seeds, rounds, tuning), Runner(ARCHIVE, jobs), report.PAGE)
    actions: dict[Section, Callable[[], None]] = {
        Section.EVALUATIONS: parts.evaluations,
        Section.THESIS: parts.thesis,
        Section.SPEED: parts.speed,
        Section.SCALE: parts.scale,
        Section.PEERS: parts.peers,
        Section.ABLATION: lambda: parts.ablation(algorithms),
    }
    for section in sections:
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
