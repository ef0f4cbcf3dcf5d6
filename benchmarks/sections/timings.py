"""What surrounds the optimiser: starting, a bare round, reading and writing, Optuna's sampler."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.rows import Line, Method, Options, Row, entry, ours

PROBES = Path(__file__).parents[1] / "probes.py"
SIZED = ("Import", "`best`", "Round", "Export", "Dashboard", "First round", "Listing")


def rows(options: Options) -> list[Row]:
    def row(key: str, titles: dict[str, str], seeds: int = 1) -> Row:
        """`titles` are those of the figures' lines in the manual."""
        methods = [ours(partial(_probe, Path(sys.executable), key), is_kept=False)]
        methods += [
            Method(
                program,
                program,
                partial(_probe, Path(program).with_name("python"), key),
                is_kept=False,
            )
            for program in options.against
        ]
        figures = [entry(name, ",.0f", np.median) for name in titles]
        lines = [Line(title, (n,), against=()) for n, title in enumerate(titles.values()) if title]
        return Row(key, seeds, 1, methods, figures, lines)

    def sized(trials: int, width: int) -> Row:
        line = Line(f"{trials:,} trials of {width:,} parameters", tuple(range(5)), against=())
        return replace(row(f"size-{trials}-{width}", dict.fromkeys(SIZED, "")), lines=[line])

    return [
        row(
            "start",
            {
                "First trial": "`Client.local` to its first trial",
                "Modelled trial": "The same, to a modelled trial",
            },
            5,
        ),
        row("round", {"Round": "A round of `random`", "Command": "`nextbest ask`"}),
        row("beside", {"Median": "A round beside plans and insights", "Slowest": ""}),
        *(row(f"studies-{count}", {"Round": "", "Listing": ""}) for count in (100, 1_000)),
        *(
            row(f"sampler-{n}", {"Trial": f"`NextbestSampler`, after {n:,} trials"})
            for n in (30, 3_000)
        ),
        *(sized(trials, 12) for trials in (1_000, 10_000, 100_000)),
        *(sized(100, width) for width in (2_000, 20_000)),
    ]


def _probe(python: Path, key: str, _seed: int, _evaluations: int) -> dict[str, float] | None:
    """In milliseconds. Another release may lack what a probe uses. This one must not."""
    command = [str(python), "-P", str(PROBES), *key.split("-")]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=python == Path(sys.executable))
    timings: dict[str, float] | None = None if done.returncode else json.loads(done.stdout)
    return timings
