"""The one door to torch. Only a worker's own process goes through it."""

import os

import structlog

from nextbest.startup import lasting_imports
from nextbest.worker.rounds import Compute
from nextbest.worker.settings import WorkerSettings

log = structlog.get_logger()


def load_computer(settings: WorkerSettings) -> Compute:
    with lasting_imports():
        from nextbest.worker.compute import Computer

    computer = Computer(settings.device, settings.threads)
    log.info(
        "worker loaded", pid=os.getpid(), device=str(computer.device), threads=settings.threads
    )
    return computer
