"""Runs the probes under this installation and any others, in turn, and prints the tables."""

import json
import statistics
import subprocess
import sys
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import report

PROBES = Path(__file__).with_name("probes.py")
ROWS = [
    *["start"] * 5,
    "round",
    "beside",
    *(f"studies-{count}" for count in (100, 1_000)),
    *(f"sampler-{trials}" for trials in (30, 300, 3_000)),
    *(f"size-{trials}-12" for trials in (1_000, 10_000, 100_000)),
    *(f"size-100-{width}" for width in (2_000, 20_000)),
]

Samples = list[tuple[float, float | None]]
"""Seconds on the clock, and of the CPU in all processes."""


def main(
    against: Annotated[
        list[Path] | None,
        typer.Option(exists=True, help="Also time the installation of this Python. Repeatable."),
    ] = None,
    row: Annotated[
        list[str] | None,
        typer.Option(help=f"Only these; * and ? match. {', '.join(dict.fromkeys(ROWS))}."),
    ] = None,
    cpu: Annotated[bool, typer.Option("--cpu", help="Give CPU time, for a busy machine.")] = False,
) -> None:
    """Time what surrounds the optimiser. A whole run, on the clock and alone, is written down."""
    sides = {"This one": Path(sys.executable)} | {str(each): each for each in against or ()}
    found: dict[str, dict[str, Samples]] = defaultdict(lambda: defaultdict(list))
    for key in (key for key in ROWS if any(fnmatchcase(key, each) for each in row or ["*"])):
        for side, python in sides.items():
            for name, seconds, cpu_seconds in _probe(python, key):
                found[name][side].append((seconds, cpu_seconds))

    def cell(name: str, side: str) -> str:
        known = [seconds for each in found[name][side] if (seconds := each[cpu]) is not None]
        return report.milliseconds(statistics.median(known)) if known else ""

    single = [name for name in found if "|" not in name]
    sized = [name.split("|") for name in found if "|" in name]
    calls, sizes = ([*dict.fromkeys(each[place] for each in sized)] for place in (0, 1))
    parts = [report.table(["", *sides], [[n, *(cell(n, side) for side in sides)] for n in single])]
    for side in sides if sized else ():
        lines = [[call, *(cell(f"{call}|{size}", side) for size in sizes)] for call in calls]
        corner = "Trials x parameters" + f", {side}" * bool(against)
        parts.append(report.table([corner, *sizes], lines))
    text = "\n\n".join([*parts, report.environment("nextbest", "torch")])
    print(text)
    if not (against or row or cpu):
        report.replace_section(report.PAGE, "timings", text)


def _probe(python: Path, key: str) -> list[tuple[str, float, float | None]]:
    """Another version may lack what a probe uses. This one must not."""
    print(f"{key}: {python}", file=sys.stderr)
    command = [str(python), "-P", str(PROBES), *key.split("-")]
    is_ours = python == Path(sys.executable)
    lines = subprocess.run(command, stdout=subprocess.PIPE, check=is_ours).stdout.splitlines()
    return [tuple(json.loads(line)) for line in lines]


if __name__ == "__main__":
    typer.run(main)
