"""The methods that are compared, each as an endless loop over one function."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from benchmarks.methods.peers import use_one_thread
from benchmarks.playing import asked, new_study_name
from benchmarks.servers import Connect
from nextbest.problems.continuous import Configuration, Function

Search = Callable[[Function, int, Sequence[Configuration]], Iterator[tuple[Configuration, float]]]
"""From a function, a seed and configurations already evaluated. Each step asks and tells once."""


def nextbest(
    connect: Connect, function: Function, seed: int, known: Sequence[Configuration]
) -> Iterator[tuple[Configuration, float]]:
    name = new_study_name()
    study = connect().create_study(name, function.parameters, {"value": "minimize"}, seed=seed)
    if known:
        study.import_trials(
            {"parameters": each, "value": function.evaluate(each)} for each in known
        )
    for trial in asked(study):
        trial.tell(value := function.evaluate(trial.parameters))
        yield trial.parameters, value


def optuna(
    sampler: str, function: Function, seed: int, known: Sequence[Configuration]
) -> Iterator[tuple[Configuration, float]]:
    """With the sampler of that name, at its defaults."""
    import optuna

    use_one_thread()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed))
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
