"""The one door to torch. Only a worker's own process goes through it."""

import os
import traceback
from multiprocessing.connection import Connection

import structlog

from nextbest.startup import lasting_imports
from nextbest.worker.rounds import Compute
from nextbest.worker.settings import WorkerSettings

log = structlog.get_logger()


def load_computer(settings: WorkerSettings) -> Compute:
    # Torch would compile some GPU operations with Triton, which needs a C compiler on the host.
    os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
    with lasting_imports():
        from nextbest.worker.compute import Computer

    computer = Computer(settings.device, settings.threads)
    log.info(
        "worker loaded", pid=os.getpid(), device=str(computer.device), threads=settings.threads
    )
    return computer


def compute_on_request(pipe: Connection, settings: WorkerSettings) -> None:
    """The whole life of a process that only computes."""
    compute = load_computer(settings)
    reply: object = "ready"
    while True:
        pipe.send(reply)
        snapshot = pipe.recv()
        try:
            reply = compute(snapshot)
        except Exception:
            # As text, because unpickling the exception itself could load torch in the server.
            reply = RuntimeError(traceback.format_exc())
