"""Optuna programs with `NextbestSampler` in place of the default sampler."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import nextbest_client
from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.methods.base import Method
from benchmarks.methods.peers import optuna_method, optuna_study
from benchmarks.methods.product import own_method, source_hash
from benchmarks.optuna_programs import programs
from benchmarks.optuna_programs.programs import Program
from benchmarks.playing import unless_fallback
from benchmarks.progress import tracked
from benchmarks.regret import Floats, Pairing
from benchmarks.scope import Scope
from benchmarks.servers import Connect, servers
from benchmarks.topic import Topic

PAGE = report.DOCS / "optuna.md"
SEEDS, TRIALS = 10, 50
# Raise this after a change to a program.
VERSION = "1"

#: Runs a program with a seed, and gives Optuna's study.
Sampling = Method[Callable[[Program, int], Any]]


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    program: Callable[[int], Program]


ROWS = [
    Row("optuna-branin", "Branin", partial(programs.function, "branin")),
    Row("optuna-hartmann-6", "Hartmann-6", partial(programs.function, "hartmann-6")),
    Row("optuna-mixed", "Mixed space", partial(programs.function, "mixed")),
    Row("optuna-models", "Choice of model", partial(programs.models, "diabetes")),
    Row("optuna-network", "Network of 1 to 4 layers", programs.network),
]


def _peer(sampler: str, program: Program, seed: int) -> Any:
    study = optuna_study(sampler, ["minimize"], seed=seed)
    study.optimize(program.objective, TRIALS)
    return study


def _nextbest(connect: Connect, program: Program, seed: int) -> Any:
    from nextbest_client.optuna import NextbestSampler

    study = optuna_study("RandomSampler", ["minimize"])
    study.sampler = NextbestSampler(connect(), seed=seed)
    study.optimize(program.objective, TRIALS)
    for trial in study.sampler.nextbest_study(study).trials():
        unless_fallback(trial)
    return study


PEERS: list[Sampling] = [
    optuna_method("optuna-tpe", "TPE, the default", partial(_peer, "TPESampler")),
    optuna_method("optuna-random", "Random", partial(_peer, "RandomSampler")),
]


def run(scope: Scope, archive: Archive) -> None:
    rows, seeds, lines = scope.choose(ROWS), scope.seeds(SEEDS), []
    with servers() as connect:
        ours: Sampling = own_method("nextbest", "Nextbest", partial(_nextbest, connect))
        methods = [ours, *PEERS]
        for row in rows:
            found = np.array(
                [
                    [_best(archive, m, row, seed) for m in methods]
                    for seed in tracked(row.key, seeds)
                ]
            )
            minimum = row.program(seeds[0]).minimum
            lines.append(_line(row, found.T - (found.min() if minimum is None else minimum)))
    parts = [
        f"Regret after {TRIALS} trials: the mean of {len(seeds)} seeds (and their median).",
        report.table(["Program", *(each.title for each in methods), "Share"], lines),
        report.environment("nextbest", "optuna", "scikit-learn"),
    ]
    report.publish(PAGE, "optuna", parts, scope.is_full_size and rows == ROWS)


def _best(archive: Archive, method: Sampling, row: Row, seed: int) -> float:
    def play() -> float:
        return float(method.start(row.program(seed), seed).best_value)

    setup = f"for {TRIALS}, play {VERSION}"
    if not method.is_peer:
        setup += f", sampler {source_hash(Path(nextbest_client.__file__).parent / 'optuna')}"
    return float(archive.run_once(method, row.key, seed, setup, play))


def _line(row: Row, regrets: Floats) -> list[str]:
    """`regrets` is [method, seed]."""
    pairing = Pairing(regrets[0], regrets[1])
    cells = [f"{each.mean():.2g} ({np.median(each):.2g})" for each in regrets]
    return [row.title, *cells, f"{pairing.share:.2f}"]


TOPIC = Topic([row.key for row in ROWS], run)
