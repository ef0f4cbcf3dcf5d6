"""Optuna programs with `NextbestSampler` in place of the default sampler."""

from collections.abc import Callable
from functools import partial

from benchmarks.cases import programs
from benchmarks.cases.programs import Program
from benchmarks.methods.optuna_study import new_optuna_study, optuna_method
from benchmarks.methods.served_study import client, unless_fallback
from benchmarks.rows import Figure, Line, Options, Row, Run, ours

SEEDS, TRIALS = 10, 50


def rows(_: Options) -> list[Row]:
    return [
        _row("branin", "Branin", partial(programs.function, "branin")),
        _row("hartmann-6", "Hartmann-6", partial(programs.function, "hartmann-6")),
        _row("mixed", "mixed", partial(programs.function, "mixed")),
        _row("models", "models on `diabetes`", partial(programs.models, "diabetes")),
        _row("network", "perceptron", programs.network),
    ]


def _row(key: str, title: str, program: Callable[[int], Program]) -> Row:
    def theirs(sampler: str, seed: int, trials: int) -> float:
        study = new_optuna_study(sampler, ["minimize"], seed)
        study.optimize(program(seed).objective, trials)
        return float(study.best_value)

    def nextbest(seed: int, trials: int) -> float:
        import optuna

        from nextbest_client.optuna import NextbestSampler

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(sampler=(sampler := NextbestSampler(client(), seed=seed)))
        study.optimize(program(seed).objective, trials)
        served = sampler.nextbest_study(study)
        assert served is not None
        for trial in served.trials():
            unless_fallback(trial)
        return study.best_value

    def excess(run: Run) -> float:
        """Over the minimum, or else over the least that any run has found."""
        minimum = program(run.seed).minimum
        return float(
            run.value - (min(map(min, run.everyone.values())) if minimum is None else minimum)
        )

    methods = [
        ours(nextbest),
        optuna_method("optuna-tpe", "TPE", partial(theirs, "TPESampler")),
        optuna_method("optuna-random", "Random", partial(theirs, "RandomSampler")),
    ]
    lines = [Line(f"Optuna program: {title}, {TRIALS}")]
    return Row(f"optuna-{key}", SEEDS, TRIALS, methods, [Figure("Excess", excess, ".2g")], lines)
