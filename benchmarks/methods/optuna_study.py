"""An Optuna study of a Nextbest spec, in this process, with in-memory storage."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from benchmarks.cases import Asked, Parameter, Tell, configuration_from


class OptunaStudy:
    """It is defined by run, as its users write it: a parameter is asked for only where active.

    Optuna has no ordinal type. As integers, the positions of the values keep their order.
    """

    def __init__(self, sampler: str, spec: Mapping[str, Any], seed: int, **options: Any) -> None:
        import optuna

        use_one_thread()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            chosen = getattr(optuna.samplers, sampler)(seed=seed, **options)
        self._spec, self._directions = spec, spec["objectives"]
        self.study = optuna.create_study(directions=[*self._directions.values()], sampler=chosen)

    def ask(self) -> Asked:
        self.trial = self.study.ask()
        return configuration_from(self._spec["parameters"], self._suggested), None

    def tell(self, asked: Asked, result: Tell) -> None:
        metrics = result["metrics"]
        for limit in self._spec.get("constraints", ()):
            self.trial.set_constraint(limit["metric"], limit["at_least"] - metrics[limit["metric"]])
        self.study.tell(self.trial, [metrics[name] for name in self._directions])

    def add(self, results: Iterable[tuple[Asked, Tell]]) -> None:
        """Results that were not asked for."""
        listed = {p["name"]: p["values"] for p in self._spec["parameters"] if _is_ordinal(p)}
        for (given, _), result in results:
            places = {name: own.index(given[name]) for name, own in listed.items() if name in given}
            self.study.enqueue_trial(given | places)
            self.tell(self.ask(), result)

    def _suggested(self, parameter: Parameter) -> Any:
        trial, name, log = self.trial, parameter["name"], parameter.get("log", False)
        if parameter["type"] == "float":
            return trial.suggest_float(name, parameter["low"], parameter["high"], log=log)
        if parameter["type"] == "integer":
            return trial.suggest_int(name, parameter["low"], parameter["high"], log=log)
        values = parameter.get("values", [False, True])
        if _is_ordinal(parameter):
            return values[trial.suggest_int(name, 0, len(values) - 1)]
        return trial.suggest_categorical(name, values)


def _is_ordinal(parameter: Parameter) -> bool:
    return bool(parameter["type"] == "ordinal")


def use_one_thread() -> None:
    """GPSampler's documentation advises one thread for speed, as torch and OpenBLAS compete.

    It says to set OMP_NUM_THREADS, but the server would inherit that and not run at its defaults.
    """
    # Only pools that are loaded can be limited, and SciPy has one of its own.
    import scipy.optimize  # noqa: F401
    import torch
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(1)
    threadpool_limits(1)
