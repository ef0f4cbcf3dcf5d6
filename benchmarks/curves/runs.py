"""One search with a budget of steps: through the service, or by Optuna with one of its pruners."""

import itertools
from collections.abc import Iterator
from typing import Any

from benchmarks.curves.problems import Trained, Training
from benchmarks.methods.peers import optuna_study
from benchmarks.playing import asked, new_study_name
from benchmarks.servers import Connect
from nextbest_client import ordinal, real

Trials = Iterator[tuple[int, Trained | None]]
"""The steps that each took, and the run if it was completed."""
Trace = list[tuple[int, float]]
"""The steps spent so far and the regret, whenever the best result changes."""

MAX_TRIALS = 120


def trace_of(trials: Trials, budget: int) -> Trace:
    trace, spent, best = Trace(), 0, None
    for steps, run in itertools.islice(trials, MAX_TRIALS):
        spent += steps
        if run and (best is None or run.result < best.result):
            best = run
            trace.append((spent, run.regret))
        if spent >= budget or (best and best.regret == 0):
            break
    return trace


def nextbest_trials(connect: Connect, reports: bool, problem: Training, seed: int) -> Trials:
    levels = problem.levels.items()
    parameters = [ordinal(name, own) if own else real(name, 0, 1) for name, own in levels]
    study = connect().create_study(
        new_study_name(), parameters, objectives={"loss": "minimize"}, seed=seed
    )
    for trial in asked(study):
        run = problem.train(trial.parameters)
        points = enumerate(run.curve if reports else (), 1)
        if stop := next((step for step, loss in points if trial.report(step, loss).should_stop), 0):
            trial.stop()
            yield stop, None
        else:
            trial.tell(run.result)
            yield len(run.curve), run


def optuna_trials(sampler: str, pruner: str, problem: Training, seed: int) -> Trials:
    """Both are at their defaults. Ordered levels are numbered, which suits its samplers best."""
    import optuna

    chosen = optuna_study(sampler, ["minimize"], seed=seed).sampler
    # Hyperband draws its brackets from the study's name.
    study = optuna.create_study(
        study_name=f"seed {seed}", sampler=chosen, pruner=getattr(optuna.pruners, pruner)()
    )
    while True:
        trial = study.ask()
        run = problem.train({n: _suggested(trial, n, own) for n, own in problem.levels.items()})
        for step, loss in enumerate(run.curve, 1):
            trial.report(loss, step)
            if step < len(run.curve) and trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                yield step, None
                break
        else:
            study.tell(trial, run.result)
            yield len(run.curve), run


def _suggested(trial: Any, name: str, levels: list[float] | None) -> Any:
    if levels is None:
        return trial.suggest_float(name, 0, 1)
    return levels[trial.suggest_int(name, 0, len(levels) - 1)]
