from contextlib import nullcontext

import numpy as np
import pytest
import torch

from nextbest.optimize import devices, optimizer
from nextbest.optimize.contract import Axis, Outcome
from nextbest.optimize.devices import pick_device
from nextbest.optimize.engine import Engine
from nextbest.optimize.models.kernels import graph
from nextbest.optimize.optimizer import Optimizer
from tests.optimize.featured import study_with
from tests.optimize.study import CPU, MIXED, Study, edges, ordinals, restarted_on_a_gpu
from tests.support.gpu import GPU, SimulatedGpu

NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
METHODS = [
    {},
    {"acquisition": "thompson"},
    {"name": "lsbo", "kernel": "matern"},
    {"name": "naive-bo"},
    {"noisy": True},
]
SPACES = {"short": MIXED, "long": (*MIXED, Axis(1000, True)), "sparse": MIXED * 2}


@pytest.fixture(autouse=True)
def sparse_from_ten_axes(monkeypatch):
    monkeypatch.setattr(graph, "MAX_DENSE_AXES", 9)


@pytest.fixture
def gpus(monkeypatch):
    def pretend(count):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: count > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)

    return pretend


@pytest.mark.parametrize(
    ("name", "count", "expected"),
    [
        ("auto", 0, "cpu"),
        ("auto", 2, "cuda:0"),
        ("cpu", 2, "cpu"),
        ("cuda", 1, "cuda:0"),
        ("cuda:1", 2, "cuda:1"),
    ],
)
def test_a_name_picks_its_device(name, count, expected, gpus):
    gpus(count)
    assert pick_device(name) == torch.device(expected)


@pytest.mark.parametrize(("name", "count"), [("cuda", 0), ("cuda:2", 2)])
def test_a_missing_gpu_is_refused(name, count, gpus):
    gpus(count)
    with pytest.raises(ValueError, match="not available"):
        pick_device(name)


@pytest.mark.parametrize("name", ["", "gpu", "mps", "cuda:", "cuda:-1", "cpu:0"])
def test_an_unknown_name_is_refused_with_the_choices(name):
    with pytest.raises(ValueError, match="auto, cpu, cuda or cuda:N"):
        pick_device(name)


@pytest.fixture
def placements(monkeypatch):
    """The devices that engines are built for. Whatever they are told, they compute on the CPU."""
    asked = []

    def build(problem, device):
        asked.append(device.type)
        engine = Engine(problem, CPU)
        engine.device = device
        return engine

    monkeypatch.setattr(optimizer, "Engine", build)
    return asked


@pytest.mark.parametrize(("auto", "expected"), [(True, ["cpu", "cuda"]), (False, ["cuda"])])
def test_auto_moves_a_study_to_the_gpu_once_it_is_large(auto, expected, placements, monkeypatch):
    monkeypatch.setitem(devices.GPU_PAYS_FROM, "graph", 3 * 14)
    study = Study(ordinals(3)).add_random(12)
    study.optimizer = Optimizer(study.problem, torch.device("cuda"), auto=auto)
    for _ in range(4):
        study.ask()
    assert placements == expected


def busy_study(space, options):
    study = Study(SPACES[space], edges((0, 2, 1.0), (4, 5, 2.0)), initial_trials=17, **options)
    study.add_random(16).outcomes[:2] = Outcome.FAILED, Outcome.PENDING
    return study


@pytest.mark.parametrize("options", METHODS, ids=str)
@pytest.mark.parametrize("space", SPACES)
def test_every_tensor_is_where_a_gpu_needs_it(space, options):
    study = busy_study(space, options)
    study.optimizer = Optimizer(study.problem, GPU)
    with SimulatedGpu() as gpu:
        assert study.ask(7)[-1].origin == "model"
        assert study.recommend().predictions
    assert gpu.misplaced == []
    assert gpu.operations


COMBINATIONS = [
    "front per_task permutation",
    "front average bound warm",
    "front parts bound baseline",
    "front per_task parts warm failure",
    "average parts warm baseline bound rules",
    "per_task parts permutation noisy",
    "per_task warm baseline bound failure",
    "average permutation baseline rules noisy",
    "parts groups guards baseline budget",
    "average parts groups guards warm failure",
]


def reports(study):
    """The points that every kind of job gives, and the numbers that it predicts."""
    optimizer, request = study.optimizer, study.request(3 if study.guard else 2)
    answer, best = optimizer.suggest(request), optimizer.recommend(request)
    assert answer.fallback_cause is None, answer.fallback_cause
    found = [*answer.suggestions, *best]
    if study.problem.baseline:
        found.append(optimizer.plan(request, max_changes=3).target)
    is_staged = study.problem.baseline and study.guard
    stages = optimizer.plan(request, None, stages=2).rollout.stages if is_staged else ()
    outlook = optimizer.predict(request, study.points[5], any_task=True)
    means = [each.mean for owner in (*found, *stages, outlook) for each in owner.predictions]
    shares = [effect.importance for effect in optimizer.explain(request).effects]
    means += [number for each in outlook.parts for number in each.moments.flat]
    assert bool(outlook.parts) == bool(study.guard)
    assert outlook.predictions
    assert shares
    return [each.point for each in found], [*means, *shares]


@pytest.mark.parametrize("features", COMBINATIONS)
@pytest.mark.parametrize("device", ["simulated", pytest.param("cuda", marks=NEEDS_CUDA)])
def test_every_job_of_a_combined_study_gives_on_a_gpu_what_it_does_on_the_cpu(
    features, device, caplog
):
    study = study_with(*features.split())
    points, numbers = reports(study)
    study.optimizer = Optimizer(study.problem, GPU)
    with restarted_on_a_gpu(study) if device == "simulated" else nullcontext():
        assert reports(study) == (points, pytest.approx(numbers, rel=1e-4, abs=1e-4))
    assert not caplog.records  # Neither the device nor a model was given up.


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there: there + torch.ones(3),
        lambda there: (2 * there).numpy(),
        lambda there: np.asarray(there[:2]),
        lambda there: torch.cat([there, there.cpu()]),
        lambda there: torch.ones(3)[there > 0],
        lambda there: torch.rand(3, device=there.device, generator=torch.Generator()),
    ],
)
def test_the_simulated_gpu_refuses_what_a_real_one_would(mistake):
    with SimulatedGpu() as gpu:
        there = torch.ones(3).to(GPU)
        assert (there[torch.tensor([0])] * torch.tensor(2)).cpu().numpy() == [2]
        with pytest.raises(RuntimeError):
            mistake(there)
    assert gpu.misplaced


@NEEDS_CUDA
@pytest.mark.parametrize("options", METHODS, ids=str)
@pytest.mark.parametrize("space", SPACES)
def test_cuda_answers_as_the_cpu_does(space, options):
    study = busy_study(space, options)
    on_gpu = Optimizer(study.problem, pick_device("cuda")).suggest(study.request(3))
    assert on_gpu.fallback_cause is None
    for ours, theirs in zip(study.ask(3)[1:], on_gpu.suggestions[1:], strict=True):
        assert theirs.point == ours.point
        assert theirs.predictions[0].mean == pytest.approx(
            ours.predictions[0].mean, rel=1e-4, abs=1e-4
        )
        assert theirs.predictions[0].sd == pytest.approx(ours.predictions[0].sd, rel=1e-3)
