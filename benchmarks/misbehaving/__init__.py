"""Simulators that spoil results, crash, are noisy in places, or are flat on one side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.methods.product import own_method, source_hash
from benchmarks.misbehaving import simulators
from benchmarks.misbehaving.runs import Setup, play
from benchmarks.misbehaving.simulators import ONE_IN, Shape, Simulator, Space
from benchmarks.progress import tracked
from benchmarks.regret import Estimate, Floats
from benchmarks.scope import Scope
from benchmarks.topic import Topic
from nextbest.optimize.devices import keep_to_threads

PAGE = report.DOCS / "misbehaving.md"
HEADER = ["Row", "Runs", "Trials", "Measured", "Met"]
FOUND_REGRET, BOTTOM, MAX_SDS = 0.01, 0.1, 4.0

Columns = dict[str, Floats]
Measure = Callable[[Setup], Columns]


@dataclass(frozen=True)
class Row:
    key: str
    setup: Setup
    #: What was measured, in words, and whether that meets the target.
    judge: Callable[[Setup, Measure], tuple[str, bool]]
    seeds: int = 10


def _against_clean(setup: Setup, measure: Measure) -> tuple[str, bool]:
    def unspoilt(seed: int) -> Simulator:
        spoilt = setup.simulator(seed)
        return Simulator(spoilt.space, spoilt.truth)

    clean = replace(setup, simulator=unspoilt, trials=setup.trials - setup.trials // ONE_IN)
    ours, theirs = (measure(each)["regret"] for each in (setup, clean))
    text = f"regret {Estimate.of(ours):.4f}; clean {Estimate.of(theirs):.4f}"
    return text, ours.mean() <= 2 * theirs.mean()


def _flukes(setup: Setup, measure: Measure) -> tuple[str, bool]:
    runs = measure(setup)
    flukes, worst = runs["trapped"].sum(), runs["sds_off"].max()
    text = f"a fluke is best in {flukes:.0f}; prediction off by at most {worst:.1f} sd"
    return f"{text}; regret {Estimate.of(runs['regret']):.4f}", not flukes and worst <= MAX_SDS


def _edge(setup: Setup, measure: Measure) -> tuple[str, bool]:
    runs = measure(setup)
    found, crashed = runs["regret"] <= FOUND_REGRET, runs["crashed"]
    text = f"found in {found.sum()}; regret {Estimate.of(runs['regret']):.4f}"
    text += f"; {crashed.mean():.0%} crash, at most {crashed.max():.0%}"
    return text, found.mean() >= 0.9 and crashed.mean() <= 0.5


def _bottom(setup: Setup, measure: Measure) -> tuple[str, bool]:
    runs = measure(setup)
    found, stops = runs["value"] <= BOTTOM, runs["stops"].sum()
    text = f"bottom in {found.sum()}; left on the flat side {runs['trapped'].sum():.0f}"
    return f"{text}; advised to stop there {stops:.0f}", found.mean() >= 0.9 and not stops


def _any_shape(space: Space, seed: int) -> Simulator:
    shapes = get_args(Shape)
    return simulators.crashing(shapes[seed % len(shapes)], space, seed)


def _flat(levels: int, switch: int, noise: float, seed: int) -> Simulator:
    """With 2 to 6 other parameters. Without a `switch`, the first is like them."""
    space = Space((switch or levels, *[levels] * (2 + seed % 5)), has_switch=bool(switch))
    return simulators.flat(space, seed, noise)


def _rows() -> list[Row]:
    rows = []
    for name, space in {"discrete": Space((5,) * 8), "mixed": Space((0,) * 6 + (5,))}.items():
        bad, good = (partial(simulators.spoilt, sign, space) for sign in (1, -1))
        uneven = partial(simulators.unevenly_noisy, space)
        rows += [
            Row(f"spoilt-bad-{name}", Setup(bad, 45), _against_clean),
            Row(f"spoilt-good-{name}", Setup(good, 45, noisy=True), _against_clean),
            Row(f"uneven-{name}", Setup(uneven, 60, noisy=True), _flukes),
        ]
    spaces = {"discrete": (9,) * 4, "mixed": (0, 0, 9, 9), "continuous": (0,) * 3}
    for status in ("failed", "infeasible"):
        for name, levels in spaces.items():
            setup = Setup(partial(_any_shape, Space(levels)), 60, status=status)
            rows.append(Row(f"crash-{status}-{name}", setup, _edge, 12))
            if name != "mixed":
                rows.append(
                    Row(f"crash-{status}-{name}-batches", replace(setup, batch=4), _edge, 12)
                )
    for name, count in {"discrete": 7, "real": 0}.items():
        setup = Setup(partial(_flat, count, 2, 0.0), 40, asks_advice=True)
        variants = {
            "": setup,
            "-batches": replace(setup, batch=4),
            "-four-way": replace(setup, simulator=partial(_flat, count, 4, 0.0), trials=60),
            "-no-switch": replace(setup, simulator=partial(_flat, count, 0, 0.0), trials=60),
            "-jitter": replace(setup, simulator=partial(_flat, count, 2, 0.01)),
        }
        rows += [Row(f"flat-{name}{end}", each, _bottom) for end, each in variants.items()]
    return sorted(rows, key=lambda row: row.key.partition("-")[0])


ROWS = _rows()


def run(scope: Scope, archive: Archive) -> None:
    keep_to_threads(1)
    rows, lines = scope.choose(ROWS), []
    for row in rows:
        seeds = scope.seeds(row.seeds)
        text, is_met = row.judge(row.setup, partial(_measure, archive, row.key, seeds))
        lines.append(
            [f"`{row.key}`", str(len(seeds)), str(row.setup.trials), text, report.met(is_met)]
        )
    is_whole = scope.is_full_size and rows == ROWS
    report.publish(PAGE, "misbehaving", [report.table(HEADER, lines)], is_whole)


def _measure(archive: Archive, key: str, seeds: Sequence[int], setup: Setup) -> Columns:
    method, name = own_method("nextbest", "Nextbest", play), f"{key}-{setup.trials}"
    version = source_hash(Path(__file__).parent)
    runs = [
        archive.run_once(method, name, seed, version, partial(play, setup, seed))
        for seed in tracked(name, seeds)
    ]
    return {figure: np.array([each[figure] for each in runs]) for figure in runs[0]}


TOPIC = Topic([row.key for row in ROWS], run)
