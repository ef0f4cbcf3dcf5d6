"""The methods that are compared, each as an endless loop over one function."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from benchmarks.methods.base import Method
from benchmarks.methods.peers import optuna_method, optuna_study
from benchmarks.methods.product import own_method
from benchmarks.playing import asked, new_study_name
from benchmarks.servers import Connect
from nextbest.problems.continuous import Configuration, Function

#: Each step asks and tells once.
Steps = Iterator[tuple[Configuration, float]]
#: Starts from a function, a seed and configurations already evaluated.
LoopMethod = Method[Callable[[Function, int, Sequence[Configuration]], Steps]]


def product(connect: Connect) -> LoopMethod:
    return own_method("nextbest", "Nextbest", partial(_nextbest, connect))


def _nextbest(
    connect: Connect, function: Function, seed: int, known: Sequence[Configuration]
) -> Steps:
    name = new_study_name()
    study = connect().create_study(name, function.parameters, {"value": "minimize"}, seed=seed)
    if known:
        study.import_trials(
            {"parameters": each, "value": function.evaluate(each)} for each in known
        )
    for trial in asked(study):
        trial.tell(value := function.evaluate(trial.parameters))
        yield trial.parameters, value


def _optuna(sampler: str, function: Function, seed: int, known: Sequence[Configuration]) -> Steps:
    """With the sampler of that name, at its defaults."""
    import optuna

    study = optuna_study(sampler, ["minimize"], seed=seed)
    space = {each["name"]: _distribution(each) for each in function.parameters}
    # Optuna has no ordinal type. As integers, their positions keep their order.
    listed = {p["name"]: p["values"] for p in function.parameters if p["type"] == "ordinal"}
    for each in known:
        params = {**each, **{name: values.index(each[name]) for name, values in listed.items()}}
        value = function.evaluate(each)
        study.add_trial(optuna.trial.create_trial(params=params, distributions=space, value=value))
    while True:
        trial = study.ask(space)
        chosen = trial.params | {
            name: values[trial.params[name]] for name, values in listed.items()
        }
        study.tell(trial, value := function.evaluate(chosen))
        yield chosen, value


def _distribution(parameter: Mapping[str, Any]) -> Any:
    from optuna import distributions

    match parameter:
        case {"type": "float", "low": low, "high": high}:
            return distributions.FloatDistribution(low, high, log=parameter.get("log", False))
        case {"type": "integer", "low": low, "high": high}:
            return distributions.IntDistribution(low, high)
        case {"type": "ordinal", "values": values}:
            return distributions.IntDistribution(0, len(values) - 1)
    return distributions.CategoricalDistribution(parameter["values"])


OPTUNA_GP: LoopMethod = optuna_method(
    "optuna-gp", "Optuna GPSampler", partial(_optuna, "GPSampler")
)
RANDOM_SEARCH: LoopMethod = optuna_method(
    "random", "Random search", partial(_optuna, "RandomSampler")
)
