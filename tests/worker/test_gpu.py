"""A worker's own code on a simulated GPU, for studies that are driven over HTTP."""

import logging
from contextlib import closing

import pytest
import torch
from structlog.testing import CapturingLogger

from nextbest.errors import SetupError
from nextbest.store.location import open_database
from nextbest.studies.jobs import ANALYSES, SEARCH, studies_with_open_jobs
from nextbest.worker import compute
from nextbest.worker.compute import Computer
from nextbest.worker.rounds import Rounds
from tests.api.kinds.test_end_to_end import KINDS, go_through, result
from tests.support.api import StudyApi, configurations, connect, expect
from tests.support.gpu import GPU, HOST, SimulatedGpu
from tests.support.server import Server

ERRORS = [
    torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
    torch.AcceleratorError("CUDA error: an illegal memory access was encountered"),
    torch.linalg.LinAlgError("cusolver error: CUSOLVER_STATUS_INTERNAL_ERROR"),
    RuntimeError("CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling `cublasDgemm`"),
    OSError("libnvrtc.so.13: cannot open shared object file"),
]


class ServedStudy(StudyApi):
    """Its jobs are computed in the test's own thread, which the simulated GPU is confined to."""

    server: Server
    computer: Computer

    def ask(self, count=1):
        ask = self.post("/ask", count=count, wait=0).json()
        return self.finished(f"/asks/{ask['id']}")

    def finished(self, path):
        self.get(path, wait=0)
        with closing(open_database(self.server.database)) as database:
            for lane in (SEARCH, ANALYSES):
                while studies := studies_with_open_jobs(database, lane):
                    Rounds(database, lane, lambda study: None).serve(studies[0], self.computer)
        return expect(self.get(path, wait=0))


@pytest.fixture(autouse=True)
def one_gpu(monkeypatch, caplog):
    # An earlier test may have run a command, which sets the level.
    caplog.set_level(logging.WARNING, "nextbest")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)


@pytest.fixture(scope="module")
def create(tmp_path_factory):
    def create_on(device, name, **fields):
        algorithm = fields.pop("algorithm", {}) | {"initial_trials": 4}
        study = ServedStudy.create(http, name, algorithm=algorithm, seed=0, **fields)
        study.server, study.computer = server, Computer(device, 1)
        return study

    database = tmp_path_factory.mktemp("gpu") / "studies.db"
    with Server(database, "--workers", "0") as server, connect(server.url) as http:
        yield create_on


def failing_with(error):
    def fail(*_arguments, **_options):
        raise error

    return fail


@pytest.mark.parametrize("kind", [*KINDS, "warm"])
def test_every_kind_of_study_keeps_its_tensors_where_a_gpu_needs_them(create, kind, name, caplog):
    fields = KINDS.get(kind)
    if kind == "warm":
        earlier = create("cpu", f"{name}-0", algorithm={"name": "random"})
        for trial in earlier.ask(30)["trials"]:
            earlier.tell(trial, **result(kind, trial))
        fields = {"warm_start": earlier.name}
    with SimulatedGpu() as gpu:
        study = create("cuda", name, **fields)
        warmed_up = gpu.operations
        go_through(study, kind)
        for report in ["/best", "/insights"] + ["/plan"] * ("baseline" in fields):
            study.finished(report)
    assert gpu.misplaced == []
    assert gpu.operations > warmed_up
    assert [each.message for each in caplog.records if each.levelno >= logging.WARNING] == []


@pytest.mark.parametrize("error", ERRORS, ids=lambda error: type(error).__name__)
def test_a_job_that_fails_on_the_gpu_gets_the_cpus_answer(create, error, name, monkeypatch, caplog):
    def spoil_the_context(function):
        if function == torch.linalg.cholesky and is_faulty:
            monkeypatch.setattr(torch.cuda, "empty_cache", failing_with(ERRORS[1]))
            raise error

    is_faulty = False
    with SimulatedGpu(spoil_the_context):
        study = create("cuda", name)
        is_faulty = True
        batch = go_through(study, "plain")
    assert configurations(batch) == configurations(go_through(create("cpu", f"{name}-0"), "plain"))
    assert caplog.text.count(str(error)) == 1


def test_a_model_that_fails_on_the_cpu_too_falls_back(create, name, monkeypatch):
    with SimulatedGpu():
        study = create("cuda", name)
        for trial in study.ask(6)["trials"]:
            study.tell(trial, **result("plain", trial))
        monkeypatch.setattr(torch.linalg, "cholesky", failing_with(ERRORS[2]))
        assert study.ask_one()["origin"] == "fallback"


@pytest.mark.parametrize("failing", [torch.Tensor.to, torch.linalg.cholesky], ids=["all", "model"])
def test_a_gpu_that_torch_cannot_use_is_left_by_auto_and_refused_by_name(failing, monkeypatch):
    def no_kernel(function):
        if function == failing:
            raise torch.AcceleratorError("CUDA error: no kernel image is available")

    with SimulatedGpu():
        assert Computer("auto", 1).device == GPU
    monkeypatch.setattr(compute, "log", log := CapturingLogger())
    with SimulatedGpu(no_kernel):
        assert Computer("auto", 1).device == HOST
        with pytest.raises(SetupError, match=r"cuda:0.*no kernel image"):
            Computer("cuda", 1)
    assert ["no kernel image" in call.kwargs["cause"] for call in log.calls] == [True]


def test_a_worker_whose_model_does_not_run_does_not_start(monkeypatch):
    monkeypatch.setattr(torch.linalg, "cholesky", failing_with(RuntimeError("no LAPACK")))
    with pytest.raises(SetupError, match=r"cpu.*no LAPACK"):
        Computer("cpu", 1)
