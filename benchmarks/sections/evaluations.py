"""Simulated discrete problems: the default against its peers, or against other settings."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks import report
from benchmarks.archive import short_digest
from benchmarks.cases.catalogue import fingerprints, problem_of, reference_of
from benchmarks.estimates import Floats, Trace, curve, regret
from benchmarks.methods.discrete import Start, StudySearch, trace_of
from benchmarks.methods.peers import AX, HILL_CLIMBING, OPTUNA_GP, OPTUNA_TPE, RANDOM_SEARCH, SMAC
from benchmarks.methods.served_study import ServedStudy
from benchmarks.rows import Figure, Line, Method, Options, Row, Run, Runs

SLOW_SEEDS = 5
LONGEST_NETWORK_RUN = 100
"""The quick peers' runs on 12 cells have this length, so that all its rows can share them."""


def regrets(run: Run) -> Floats:
    """After each evaluation. A method that beats the best known value raises it for all."""
    best, guess = run.reference
    best = max(best, *(value for trace in run.on_this_seed for _, value in trace))
    found: Floats = regret(curve(run.value, run.evaluations), best, guess)
    return found


FIGURES = [
    Figure("Regret", lambda run: regrets(run)[-1]),
    Figure("Half way", lambda run: regrets(run)[run.evaluations // 2 - 1]),
    Figure("Best known matched", lambda run: regrets(run)[-1] == 0, ".0%"),
]


def row_of(key: str, name: str, evaluations: int, seeds: int, methods: Sequence[Method]) -> Row:
    reference, fingerprint = reference_of(name), fingerprints(partial(problem_of, name))
    return Row(key, seeds, evaluations, methods, FIGURES, (), reference, fingerprint, name)


def play(name: str, start: Start, seed: int, evaluations: int, **usage: int) -> Trace:
    return trace_of(start, problem_of(name, seed), seed, evaluations, **usage)


def nextbest(name: str, usage: Mapping[str, int], title: str = "Nextbest", **fields: Any) -> Method:
    """`fields` are further ones of its spec."""
    start = partial(StudySearch, partial(ServedStudy, **fields))
    key = f"nextbest-{short_digest(json.dumps(fields))}"
    return Method(key, title, partial(play, name, start, **usage))


def _rows(options: Options, has_peers: bool) -> list[Row]:
    def row(
        name: str,
        title: str,
        evaluations: int,
        seeds: int,
        variant: str = "",
        random_start: int = 0,
        simulators: int = 1,
        **fields: Any,
    ) -> Row:
        usage = {"random_start": random_start, "simulators": simulators}
        methods = [nextbest(name, usage, **fields)]
        if not has_peers:
            methods += [
                nextbest(name, usage, json.dumps(each), **fields, algorithm=each)
                for each in options.algorithms
            ]
            return row_of(name + variant, name, evaluations, seeds, methods)
        own = partial(play, name, random_start=random_start)
        length = LONGEST_NETWORK_RUN if name == "network-12" else None
        methods += [
            peer.method(own, evaluations=length, is_slow=peer is OPTUNA_GP)
            for peer in (OPTUNA_GP, OPTUNA_TPE, HILL_CLIMBING, RANDOM_SEARCH)
        ]
        if (name, evaluations) == ("network-12", 60):
            methods += [peer.method(own, seeds=SLOW_SEEDS, is_slow=True) for peer in (AX, SMAC)]
        lines = [Line(f"{title}, {evaluations}")]
        return replace(row_of(name + variant, name, evaluations, seeds, methods), lines=lines)

    return [
        row("network-12", "12 cells", 60, 20),
        row("network-12", "12 cells, no graph", 60, 20, "-no-graph", graph=None),
        row("network-12-throughput", "12 cells, throughput", 60, 20, graph=None),
        row("network-12", "12 cells, 8 at once", 100, 20, "-async", simulators=8),
        row("network-12-noisy", "12 cells, noisy", 100, 20),
        row("network-63", "63 cells", 200, 5),
        row("binary-quadratic", "Binary quadratic", 70, 100, random_start=20),
        row("pest-control", "Pest control", 200, 5),
        row("contamination", "Contamination", 200, 5),
        row("labs-50", "LABS-50", 200, 5),
        row("ising", "Ising grid", 200, 5),
    ]


def rows(options: Options) -> list[Row]:
    headline, *others = _rows(options, has_peers=True)
    return [replace(headline, afterwards=_draw), *others]


def ablation_rows(options: Options) -> list[Row]:
    return _rows(options, has_peers=False)


def _draw(runs: Runs, is_full_size: bool) -> None:
    if is_full_size:
        # Imported late: the tests run without matplotlib.
        from benchmarks.plot import draw

        curves = {method.title: np.array([*map(regrets, own)]) for method, own in runs.items()}
        draw("Tilts of 12 cells", curves, report.PAGE.with_name("images") / "headline.png")
