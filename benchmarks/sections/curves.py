"""Early stopping: the steps that it takes to reach a result, against no stopping and Optuna."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.cases.curves import Trained, Training, slow_starters, translation
from benchmarks.estimates import Floats, Trace, curve
from benchmarks.methods.optuna_study import new_optuna_study, optuna_method, suggested
from benchmarks.methods.served_study import client, new_study_name, unless_fallback
from benchmarks.rows import Figure, Line, Method, Options, Row, Run, ours

Trials = Iterator[tuple[int, Trained | None]]
"""The steps that each took, and the run if it was completed."""

SEEDS, MAX_TRIALS = 20, 120
SAMPLERS = {"TPE": "TPESampler", "GP": "GPSampler", "random": "RandomSampler"}
PRUNERS = {"median": "MedianPruner", "Hyperband": "HyperbandPruner"}


def rows(options: Options) -> list[Row]:
    path = options.find("curves.jsonl.gz")
    return [
        _row("translation", "Translation", partial(translation, path), (400, 600), path),
        _row("slow-starters", "Slow starters", slow_starters, (800, 1400)),
    ]


def _row(
    name: str,
    title: str,
    build: Callable[[int], Training],
    marks: tuple[int, int],
    file: Path | None = None,
) -> Row:
    """The results to reach are ours without stopping, after each of the marks."""

    def method(trials: Callable[[Training, int], Trials]) -> Callable[[int, int], Trace]:
        return lambda seed, steps: _trace_of(trials(build(seed), seed), steps)

    methods = [
        ours(method(partial(_nextbest_trials, True))),
        Method("no-stopping", "No stopping", method(partial(_nextbest_trials, False))),
        *(
            optuna_method(
                f"optuna-{sampler}-{pruner}".lower(),
                f"{sampler}, {pruner}",
                method(partial(_optuna_trials, SAMPLERS[sampler], PRUNERS[pruner])),
            )
            for sampler in SAMPLERS
            for pruner in PRUNERS
        ),
    ]
    figures = [
        Figure(f"Steps to match {mark:,}", _beside_no_stopping, ",.0f", partial(_steps_to, mark))
        for mark in marks
    ]
    lines = [
        Line(f"{title}, {marks[0]:,}", against=("no-stopping",)),
        Line(f"{title}, {marks[0]:,}, against Optuna"),
        Line(f"{title}, {marks[1]:,}", (1,), against=("no-stopping",)),
    ]
    return Row(f"curves-{name}", SEEDS, marks[1], methods, figures, lines, file=file)


def _beside_no_stopping(run: Run) -> list[Floats]:
    """The regrets after each step. They are infinite until there is a result."""
    return [curve(each, run.evaluations, np.inf) for each in (run.value, run.on_this_seed[1])]


def _steps_to(mark: int, regrets: Floats) -> int:
    """Until the mean regret is that of no stopping at the mark. Past the budget, if never."""
    own, plain = regrets.mean(axis=0)
    return 1 + int(np.append(own <= plain[:mark][-1], True).argmax())


def _trace_of(trials: Trials, budget: int) -> Trace:
    """The steps spent so far and the regret, whenever the best result changes."""
    trace, spent, best = [], 0, None
    for steps, run in islice(trials, MAX_TRIALS):
        spent += steps
        if run and (best is None or run.result < best.result):
            best = run
            trace.append((spent, run.regret))
        if spent >= budget or (best and best.regret == 0):
            break
    return trace


def _nextbest_trials(reports: bool, problem: Training, seed: int) -> Trials:
    name = new_study_name()
    study = client().create_study(name, problem.parameters, {"loss": "minimize"}, seed=seed)
    for trial in map(unless_fallback, iter(study.ask, None)):
        run = problem.train(trial.parameters)
        points = enumerate(run.curve if reports else (), 1)
        if stop := next((step for step, loss in points if trial.report(step, loss).should_stop), 0):
            trial.stop()
            yield stop, None
        else:
            trial.tell(run.result)
            yield len(run.curve), run


def _optuna_trials(sampler: str, pruner: str, problem: Training, seed: int) -> Trials:
    from optuna.trial import TrialState

    study = new_optuna_study(sampler, ["minimize"], seed, pruner)
    while True:
        trial = study.ask()
        run = problem.train(suggested(trial, problem.parameters))
        for step, loss in enumerate(run.curve, 1):
            trial.report(loss, step)
            if step < len(run.curve) and trial.should_prune():
                study.tell(trial, state=TrialState.PRUNED)
                yield step, None
                break
        else:
            study.tell(trial, run.result)
            yield len(run.curve), run
