"""Whether a change has lost anything: every family against its frozen results, seed by seed."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.methods.product import own_method
from benchmarks.progress import tracked
from benchmarks.regression.rows import ROWS, Row
from benchmarks.regret import Estimate, Floats, Pairing
from benchmarks.scope import Scope
from benchmarks.topic import Topic
from nextbest.optimize.devices import keep_to_threads
from nextbest.problems.catalogue import FIRST_TUNING_SEED

PREFIX = "frozen-"
HEADER = ["Family", "Seeds", "The same", "Frozen gain", "Change", "Now"]


def run(scope: Scope, archive: Archive) -> None:
    keep_to_threads(1)
    path = archive.committed / "frozen.json"
    frozen, lines = json.loads(path.read_text(encoding="utf-8")), []
    for row in (row for row in ROWS if scope.includes(PREFIX + row.key)):
        gains = _gains(row, len(scope.seeds(row.seeds)), archive)
        if row.key in frozen:
            lines.append(_line(row, np.array(gains), np.array(frozen[row.key])))
        if scope.freeze:
            _write(path, frozen := frozen | {row.key: gains})
    print(f"\n{report.table(HEADER, lines)}\n")


def _gains(row: Row, seeds: int, archive: Archive) -> list[float]:
    """On tuning seeds, so that looking often spoils no published figure."""
    method, gains = own_method("nextbest", "Nextbest", row.gain), []
    for seed in tracked(row.key, range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + seeds)):
        gain = archive.run_once(method, PREFIX + row.key, seed, "", partial(row.gain, seed))
        gains.append(float(f"{gain:.6g}"))
    return gains


def _line(row: Row, now: Floats, frozen: Floats) -> list[str]:
    now, frozen = now[: len(frozen)], frozen[: len(now)]
    change = Estimate.of((now - frozen) / (1 if row.in_digits else frozen.mean()))
    shown = f"{change:+.2f} digits" if row.in_digits else f"{change:+.2%}"
    counts = map(str, (len(now), np.count_nonzero(now == frozen)))
    return [row.key, *counts, f"{frozen.mean():.4g}", shown, Pairing(-now, -frozen).standing]


def _write(path: Path, frozen: dict[str, Sequence[float]]) -> None:
    lines = (f'"{key}": {json.dumps(gains)}' for key, gains in frozen.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


TOPIC = Topic([PREFIX + row.key for row in ROWS], run)
