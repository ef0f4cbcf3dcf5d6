"""The command behind `make bench`."""

import json
from dataclasses import replace
from fnmatch import filter as matching
from pathlib import Path
from typing import Annotated, Any

import typer

from benchmarks.rows import Options
from benchmarks.runner import run_section
from benchmarks.sections import SECTIONS

ROW_KEYS = {name: [row.key for row in rows(Options())] for name, rows in SECTIONS.items()}
ALL_ROWS = list(dict.fromkeys(key for keys in ROW_KEYS.values() for key in keys))
FULL_PASS = [name for name in SECTIONS if name not in ("load", "regression", "peers", "ablation")]
QUICK_PASS = ["evaluations", "thesis", "speed"]
QUICK_ROWS = [*ROW_KEYS["evaluations"], "thesis-quadratic", "*-at-100"]
QUICK_SEEDS, QUICK_ROUNDS = 2, 5

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def main(
    sections: Annotated[
        list[str] | None,
        typer.Argument(help=", ".join(SECTIONS), show_default="all but the last four"),
    ] = None,
    row: Annotated[
        list[str] | None,
        typer.Option(help=f"Only these rows; repeat it, or use * and ?. {', '.join(ALL_ROWS)}."),
    ] = None,
    manual: Annotated[bool, typer.Option("--manual", help="Only what the manual shows.")] = False,
    alone: Annotated[bool, typer.Option("--alone", help="Leave out the peers.")] = False,
    quick: Annotated[bool, typer.Option("--quick", help="A five-minute pass.")] = False,
    seeds: Annotated[int | None, typer.Option(min=1, help="The most seeds for a row.")] = None,
    rounds: Annotated[int | None, typer.Option(min=1, help="The most rounds to time.")] = None,
    tuning: Annotated[bool, typer.Option("--tuning", help="Take seeds from 1000 on.")] = False,
    jobs: Annotated[int, typer.Option(min=1, help="Untimed runs at once.")] = 1,
    data: Annotated[
        list[Path] | None,
        typer.Option(exists=True, file_okay=False, help="A folder of other people's data."),
    ] = None,
    algorithm: Annotated[
        list[str] | None,
        typer.Option(help="For `ablation`: a study's algorithm, as JSON. Repeat it for more."),
    ] = None,
    against: Annotated[
        list[str] | None,
        typer.Option(help="For `speed` and `timings`: also time this `nextbest` program."),
    ] = None,
    hebo: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="For `real`: a Python that has HEBO."),
    ] = None,
    freeze: Annotated[
        bool, typer.Option("--freeze", help="For `regression`: keep its results to compare with.")
    ] = False,
) -> None:
    """Compare Nextbest with its peers. A row that ends at full size rewrites its manual lines."""
    sections = sections or (["ablation"] if algorithm else QUICK_PASS if quick else FULL_PASS)
    if unknown := [name for name in sections if name not in SECTIONS]:
        raise typer.BadParameter(f"no section is called {unknown[0]!r}", param_hint="SECTIONS")
    if algorithm and "ablation" not in sections:
        raise typer.BadParameter("only `ablation` takes it", param_hint="--algorithm")
    keys = [key for section in sections for key in ROW_KEYS[section]]
    if unknown := [pattern for pattern in row or [] if not matching(keys, pattern)]:
        message = f"no row is called {unknown[0]!r} in {', '.join(sections)}"
        raise typer.BadParameter(message, param_hint="--row")
    if quick:
        seeds, rounds = seeds or QUICK_SEEDS, rounds or QUICK_ROUNDS
        row = row or (QUICK_ROWS if sections == QUICK_PASS else None)
    options = Options(
        rows=row or ["*"],
        seeds=seeds,
        rounds=rounds,
        tuning=tuning,
        jobs=jobs,
        manual=manual,
        alone=alone,
        folders=data or (),
        algorithms=[_parse_algorithm(text) for text in algorithm or []],
        against=against or (),
        hebo=hebo,
        freeze=freeze,
    )
    for section in sections:
        run_section(section, replace(options, slow_peers=section == "peers"))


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
