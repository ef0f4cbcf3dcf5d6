"""The promises of `Optimizer.suggest`: new points, from the request alone, whatever happens."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from nextbest.optimize.acquisition.base import Acquisition
from nextbest.optimize.constraints import ParameterConstraints
from nextbest.optimize.contract import Axis, Outcome
from nextbest.optimize.models.fit import Hyperparameters
from nextbest.optimize.optimizer import Optimizer
from tests.optimize.study import CPU, MIXED, Study, bowl, edges, ordinals

METHODS = [
    {},
    {"name": "lsbo"},
    {"kernel": "rbf", "refine": False},
    {"acquisition": "thompson"},
    {"name": "naive-bo", "kernel": "rbf"},
]


def points_of(answer):
    return [suggestion.point for suggestion in answer.suggestions]


def test_the_contract_loads_no_torch():
    code = "import sys, nextbest.optimize.contract; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("options", [*METHODS, {"name": "random"}], ids=str)
def test_a_space_is_used_up_without_a_repeat(options):
    study = Study([Axis(3, False)] * 3, **options).run(bowl, 27)
    assert len(set(study.points)) == 27


@pytest.mark.parametrize("axes", [[Axis(2, False)] * 2, [Axis(1, True)] * 2, [Axis(9, True)]])
@pytest.mark.parametrize("design", ["lhs", "sobol", "random"])
def test_a_whole_space_can_be_asked_at_once(axes, design):
    size = int(np.prod([axis.size for axis in axes]))
    assert len(Study(axes, initial_design=design).ask(size)) == size


@pytest.mark.parametrize("options", METHODS[:2], ids=str)
def test_the_last_points_are_found_far_from_a_converged_model(options):
    study = Study(ordinals(1, size=300), **options)
    for level in range(298):
        study.add([level], -level)
    assert {suggestion.point for suggestion in study.ask(2)} == {(298,), (299,)}


def test_a_batch_that_uses_up_the_region_keeps_its_predictions_and_its_fit():
    study = Study(ordinals(2), initial_trials=0)
    for level in range(3):
        study.add((0, level), level)
    problem = replace(study.problem, rules=ParameterConstraints(levels={0: [0]}))
    answer = Optimizer(problem, CPU).suggest(study.request(4))
    assert (sorted(points_of(answer)), answer.shortfall) == ([(0, 3), (0, 4)], "exhausted")
    assert all(suggestion.predictions for suggestion in answer.suggestions)
    assert answer.state["metric 0"]["results"] == 3


def test_a_small_batch_beside_pending_trials_is_new_and_equals_single_asks():
    batched, singly = (Study(ordinals(6), initial_trials=10).run(bowl, 10) for _ in range(2))
    batched.ask(4)
    assert {suggestion.origin for suggestion in batched.ask(4)} == {"model"}
    for _ in range(8):
        singly.ask()
    assert batched.points == singly.points


@pytest.mark.parametrize("options", METHODS, ids=str)
@pytest.mark.parametrize("function", [bowl, lambda point: 1.0], ids=["bowl", "ties"])
def test_a_new_optimizer_answers_as_a_warm_one_does(options, function):
    study = Study(MIXED, edges((0, 2, 1.0), (4, 5, 2.0)), **options).add_random(32, function)
    for turn in range(5):
        fresh = Optimizer(study.problem, CPU).suggest(study.request(2))
        assert [suggestion.point for suggestion in study.ask(2)] == points_of(fresh)
        assert study.state == fresh.state
        study.tell(-1, function(study.points[-1]))
        if turn % 2:  # An older trial comes in late, or fails.
            study.tell(-4, function(study.points[-4]) if turn == 1 else None)


def test_an_older_request_gets_its_old_answer_again():
    study = Study(ordinals(5)).run(bowl, 14)
    request = study.request(2)
    first = study.optimizer.suggest(request)
    study.run(bowl, 4)
    again = study.optimizer.suggest(request)
    assert (points_of(again), again.state) == (points_of(first), first.state)


def test_warming_up_leaves_the_first_ask_nothing_to_import():
    code = """
import sys
from nextbest.optimize.optimizer import warm_up
from tests.optimize.study import CPU, Study, ordinals
study = Study(ordinals(4)).add_random(12)
warm_up(CPU)
loaded = set(sys.modules)
study.ask()
sys.exit(" ".join(set(sys.modules) - loaded) or None)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_torchs_global_generator_is_left_alone():
    before = torch.get_rng_state()
    Study(ordinals(5), acquisition="thompson").run(bowl, 14)
    assert torch.equal(torch.get_rng_state(), before)


def test_refits_are_warm_and_thin_out_with_the_count_of_results(monkeypatch):
    study, fit, starts = Study(ordinals(6)).add_random(60), Hyperparameters.fit, {}

    def record(self, sample, start, *how):
        starts[len(sample.points)] = start
        return fit(self, sample, start, *how)

    monkeypatch.setattr(Hyperparameters, "fit", record)
    study.run(bowl, 21)
    assert list(starts) == [60, 64, 80]
    assert [start.any() for start in starts.values()] == [False, True, True]


def test_an_excluded_result_leaves_no_trace_and_can_be_restored():
    def answer(study):
        given = study.optimizer.suggest(study.request())
        study.state = given.state
        return given.suggestions, given.state["metric 0"]

    clean, study = (Study(ordinals(5)).add_random(65) for _ in range(2))
    clean.add((4, 4, 0, 4, 4), np.nan, Outcome.ABANDONED)
    study.add((4, 4, 0, 4, 4), 100.0)
    misled = answer(study)
    study.outcomes[-1] = Outcome.EXCLUDED
    assert answer(study) == answer(clean) != misled
    study.outcomes[-1] = Outcome.COMPLETE
    assert answer(study) == misled


def test_hyperparameters_of_another_shape_are_fitted_anew():
    study = Study(ordinals(5)).add_random(20)
    expected = study.optimizer.suggest(study.request())
    outdated = Study(ordinals(6)).add_random(20)
    outdated.ask()
    answer = study.optimizer.suggest(replace(study.request(), state=outdated.state))
    assert answer.state == expected.state


@pytest.mark.parametrize("fault", ["fit", "scores"])
def test_a_broken_model_gives_way_to_moves_near_the_best_and_then_recovers(fault, monkeypatch):
    def fail(*args):
        raise torch.linalg.LinAlgError("not positive definite")

    study = Study(ordinals(5)).add_random(20)
    with monkeypatch.context() as patch:
        if fault == "fit":
            patch.setattr(torch.linalg, "cholesky", fail)
        else:
            patch.setattr(
                Acquisition, "points", lambda self, points: points.double().sum(1) * np.nan
            )
        answer = study.optimizer.suggest(study.request(3))
    assert {"fit": "not positive definite", "scores": "not finite"}[fault] in answer.fallback_cause
    assert [suggestion.origin for suggestion in answer.suggestions] == ["fallback"] * 3
    assert len(set(points_of(answer)) - set(study.points)) == 3
    assert abs(np.array(points_of(answer)) - study.best).sum(1).tolist() == [1, 1, 1]
    study.state = answer.state
    assert study.ask()[0].origin == "model"
