"""Placement in the kinds of study that are easiest to state as a spec."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.methods.local_study import LocalStudy
from nextbest.optimize.contract import Outcome
from nextbest.optimize.devices import CPU
from nextbest.optimize.target.optimizer import optimizer_for
from nextbest_client import boolean, categorical, expression, integer, ordinal, real
from tests.optimize.street import Street
from tests.support.gpu import GPU, SimulatedGpu

TASKS = [{"name": "fine", "cost": 1}, {"name": "coarse", "cost": 0.1}]
TARGET = {"goal": "target", "target": "fine", "items": TASKS}
PLAIN = [ordinal(name, range(7)) for name in "abcd"]
TREE = [
    *PLAIN[:2],
    categorical("model", ["svm", "forest"]),
    boolean("poly", when={"model": ["svm"]}),
    integer("degree", 2, 5, when={"poly": [True]}),
]


def hill(at):
    return {"value": -sum((x - 2.2) ** 2 for x in at.values() if not isinstance(x, str))}


def played(study, tell=hill, trials=12):
    while trials > 0:
        for asked in study.ask(4):
            study.tell(asked, tell(asked[0]))
        trials -= 4
    return study


def study_of(parameters, **fields):
    baseline = {"a": 0, "b": 0} | fields.pop("baseline", {"c": 0, "d": 0})
    spec = {"objectives": {"y": "maximize"}, "seed": 0, "baseline": baseline}
    return LocalStudy(parameters=parameters, **spec, **fields)


def as_it_is(study):
    return study.problem, study.request(2)


def conditional(*others):
    rule = expression("a * b <= 20")
    study = study_of([*TREE, *others], baseline={"model": "forest"}, constraints=[rule])
    return as_it_is(played(study, trials=16))


def with_stopped_runs():
    problem, request = as_it_is(played(study_of(PLAIN)))
    is_stopped = np.arange(12) % 4 == 3
    outcomes = np.where(is_stopped, Outcome.PARTIAL, request.history.outcomes).astype(np.int8)
    errors = np.where(is_stopped, 2.0, np.nan)[:, None]
    history = replace(request.history, outcomes=outcomes, errors=errors, estimated=is_stopped)
    return problem, replace(request, history=history)


def widened():
    study = played(study_of(PLAIN))
    study.widen([ordinal("a", range(12)), *PLAIN[1:]])
    return as_it_is(study)


def guarded_with_a_target():
    street = Street(5)
    return as_it_is(played(street.study(tasks=TARGET), street.tell, 24))


KINDS = {
    "conditions": conditional,
    "continuous conditions": lambda: conditional(real("c", 0, 5, when={"model": ["svm"]})),
    "stopped runs": with_stopped_runs,
    "widened": widened,
    "target": lambda: as_it_is(played(study_of(PLAIN, tasks=TARGET), trials=24)),
    "target with guards": guarded_with_a_target,
}


def jobs(problem, request, device):
    """The levels that every kind of job gives, and the numbers that it predicts."""
    optimizer = optimizer_for(problem, device)
    answer = optimizer.suggest(request)
    assert answer.fallback_cause is None, answer.fallback_cause
    assert "model" in {each.origin for each in answer.suggestions}
    found = [*answer.suggestions, *optimizer.recommend(request), optimizer.plan(request, 1).target]
    outlook, effects = (
        optimizer.predict(request, found[0].point),
        optimizer.explain(request).effects,
    )
    assert outlook.predictions
    assert effects
    means = [each.mean for owner in (*found, outlook) for each in owner.predictions]
    sizes = np.array([axis.size for axis in problem.axes])
    return [
        *(np.array([x.point for x in found]) / sizes).flat,
        *means,
        *(x.importance for x in effects),
    ]


NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("device", ["simulated", pytest.param("cuda", marks=NEEDS_CUDA)])
def test_every_job_gives_on_a_gpu_what_it_does_on_the_cpu(kind, device, caplog):
    study = KINDS[kind]()
    expected = jobs(*study, CPU)
    with SimulatedGpu() if device == "simulated" else nullcontext() as gpu:
        found = jobs(*study, GPU)
    assert gpu is None or (gpu.misplaced, gpu.operations > 0) == ([], True)
    assert not caplog.records  # Neither the device nor a model was given up.
    assert found == pytest.approx(expected, rel=1e-4, abs=1e-4)
