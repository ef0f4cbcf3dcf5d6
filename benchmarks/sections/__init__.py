"""The parts of the benchmark. Each gives its rows, without running anything."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from benchmarks.rows import Options, Row
from benchmarks.sections import (
    advice,
    bilevel,
    calibration,
    changes,
    combinations,
    continuous,
    curves,
    evaluations,
    fidelity,
    fronts,
    guards,
    limits,
    load,
    misbehaving,
    networks,
    optuna_programs,
    permutations,
    real,
    regression,
    speed,
    tasks,
    thesis,
    timings,
    warm_start,
)


def _peers(options: Options) -> list[Row]:
    """With the slow ones on all their seeds."""
    return [
        replace(row, methods=[m for m in row.methods if m.version], lines=(), afterwards=None)
        for row in (*evaluations.rows(options), *real.rows(options))
    ]


SECTIONS: dict[str, Callable[[Options], Sequence[Row]]] = {
    "real": real.rows,
    "evaluations": evaluations.rows,
    "thesis": thesis.rows,
    "continuous": continuous.rows,
    "conditions": continuous.branching_rows,
    "optuna": optuna_programs.rows,
    "pareto": fronts.rows,
    "constraints": limits.rows,
    "permutations": permutations.rows,
    "tasks": tasks.rows,
    "bilevel": bilevel.rows,
    "networks": networks.rows,
    "guards": guards.rows,
    "combinations": combinations.rows,
    "warm-start": warm_start.rows,
    "changes": changes.rows,
    "curves": curves.rows,
    "fidelity": fidelity.rows,
    "calibration": calibration.rows,
    "stopping": advice.rows,
    "misbehaving": misbehaving.rows,
    "speed": speed.rows,
    "scale": speed.scale_rows,
    "timings": timings.rows,
    "load": load.rows,
    "regression": regression.rows,
    "peers": _peers,
    "ablation": evaluations.ablation_rows,
}
