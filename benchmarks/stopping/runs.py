"""Studies that run through the service until the insights advise stopping."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from benchmarks.archive import Archive
from benchmarks.playing import asked, new_study_name
from benchmarks.runs import build_problem
from nextbest.problems.continuous import FUNCTIONS, Configuration
from nextbest.problems.problem import Levels
from nextbest.problems.radio import RadioNetwork
from nextbest_client import Client, categorical, ordinal

CHECK_EVERY = 5
RANDOM_SAMPLES = 2000


@dataclass(frozen=True)
class Case:
    """A function to maximise, and the two ends of its scale of regret."""

    parameters: Sequence[Mapping[str, Any]]
    true_value: Callable[[Configuration], float]
    tell: Callable[[Configuration], dict[str, Any]]
    best: float
    random_mean: float
    #: Further fields of its study.
    fields: Mapping[str, Any] = field(default_factory=dict)


def discrete(name: str, archive: Archive, seed: int) -> Case:
    problem, reference = build_problem(name, seed), archive.reference(name, seed)
    kind, observe = ordinal if problem.ordered else categorical, problem.observer(seed)

    def levels(configuration: Configuration) -> Levels:
        return tuple(own.index(configuration[name]) for name, own in problem.parameters.items())

    return Case(
        [kind(name, list(values)) for name, values in problem.parameters.items()],
        lambda configuration: problem.evaluate(levels(configuration)),
        lambda configuration: {"value": observe(levels(configuration))},
        reference.best,
        reference.random_mean,
        {"graph": problem.graph, "noisy": bool(problem.noise_sd)},
    )


def network_with_parts(archive: Archive, seed: int) -> Case:
    network = RadioNetwork(seed, cells=63, adjustable=63)

    def tell(configuration: Configuration) -> dict[str, Any]:
        kpis = network.kpis(configuration)
        return {"value": kpis.reward, "parts": kpis.parts}

    return replace(discrete("network-63", archive, seed), tell=tell)


def continuous(name: str, _archive: Archive, seed: int) -> Case:
    """For a function on the unit cube."""
    function = FUNCTIONS[name](seed)
    names = [parameter["name"] for parameter in function.parameters]
    samples = np.random.default_rng(0).random((RANDOM_SAMPLES, len(names)))
    mean = np.mean([function.evaluate(dict(zip(names, row, strict=True))) for row in samples])
    return Case(
        function.parameters,
        lambda configuration: -function.evaluate(configuration),
        lambda configuration: {"value": -function.evaluate(configuration)},
        -function.minimum,
        -float(mean),
    )


def follow_advice(client: Client, case: Case, seed: int, most: int) -> dict[str, Any]:
    """Whether it said stop within `most` evaluations, how many were made, and `best`'s regret."""
    name, stopped = new_study_name(), False
    study = client.create_study(
        name, case.parameters, {"value": "maximize"}, seed=seed, **case.fields
    )
    for trial in asked(study, most):
        trial.tell(**case.tell(trial.parameters))
        if trial.number % CHECK_EVERY == 0 and trial.number > study.algorithm["initial_trials"]:
            stopping = study.insights().stopping
            if stopping is None:
                raise RuntimeError(f"the model failed after trial {trial.number}")
            if stopped := stopping.advice == "stop":
                break
    best = study.best()
    assert best is not None
    shortfall = max(0.0, case.best - case.true_value(best.parameters))
    regret = shortfall / (case.best - case.random_mean)
    return {"stopped": stopped, "evaluations": trial.number, "regret": regret}
