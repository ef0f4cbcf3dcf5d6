"""Workers as child processes, which keep torch out of their parent and die with it."""

import math
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING, cast

import structlog

from nextbest.errors import SetupError, UnavailableError
from nextbest.logs import configure_logging
from nextbest.startup import keep_blas_to_one_thread, lasting_imports
from nextbest.worker.contract import MAX_ROUND_SECONDS, Compute, Computed, Snapshot, WorkerDiedError
from nextbest.worker.settings import WorkerSettings

if TYPE_CHECKING:
    from nextbest.worker.compute import Computer

log = structlog.get_logger()

CHECK_SECONDS = 0.2
DRAIN_SECONDS = 10
MAX_IDLE_SECONDS = 1800.0
# About a quarter of a core that an ask wants too.
NICENESS = 5
# How long a worker that starts cold waits for a job before it loads the models.
FIRST_JOB_SECONDS = 1.0

ChildMain = Callable[[Connection, WorkerSettings], None]
"""Runs in the child. It sends something down the pipe once it is ready."""


def load_computer(settings: WorkerSettings) -> "Computer":
    """The one door to torch. Only a worker's own process goes through it."""
    # Torch would compile some GPU operations with Triton, which needs a C compiler on the host.
    os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
    # It would search every installed package for other kinds of device.
    os.environ.setdefault("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")
    keep_blas_to_one_thread()
    with lasting_imports():
        from nextbest.worker.compute import Computer

        computer = Computer(settings.device, settings.threads, warm=not settings.starts_cold)
    log.info(
        "worker loaded", pid=os.getpid(), device=str(computer.device), threads=settings.threads
    )
    return computer


def _compute_on_request(pipe: Connection, settings: WorkerSettings) -> None:
    compute = load_computer(settings)
    pipe.send("ready")
    if settings.starts_cold:
        if pipe.poll(FIRST_JOB_SECONDS):
            _answer(pipe, compute)
        with lasting_imports():
            compute.warm_up()
    while True:
        _answer(pipe, compute)


def _answer(pipe: Connection, compute: Compute) -> None:
    snapshot = pipe.recv()
    reply: Computed | Exception
    try:
        reply = compute(snapshot)
    except Exception:
        # As text, because unpickling the exception itself could load torch in the server.
        reply = RuntimeError(traceback.format_exc())
    pipe.send(reply)


def _giving_way(main: ChildMain, pipe: Connection, settings: WorkerSettings) -> None:
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    main(pipe, settings)


class ProcessPool:
    """Replaces each process that dies or hangs.

    Each holds a copy of torch. So those `on_demand` start with their first job, and end when idle.
    They also leave the cores to the others.
    """

    def __init__(
        self,
        size: int,
        settings: WorkerSettings,
        main: ChildMain = _compute_on_request,
        *,
        on_demand: bool = False,
    ) -> None:
        self.stopping = threading.Event()
        main = partial(_giving_way, main) if on_demand else main
        self.processes = [WorkerProcess(main, settings, self.stopping) for _ in range(size)]
        self.settings, self.on_demand = settings, on_demand
        self._is_launched = False

    @contextmanager
    def running(self) -> Iterator[None]:
        """Enters once they are ready. Leaving abandons what they compute: its jobs stay open."""
        try:
            if not self.on_demand:
                self._start_all()
            for process in self.processes:
                threading.Thread(target=self._supervise, args=(process,), daemon=True).start()
            yield
        finally:
            self.stopping.set()
            deadline = time.monotonic() + (0 if self.on_demand else DRAIN_SECONDS)
            for process in self.processes:
                process.terminate()
            for process in self.processes:
                process.kill(after_seconds=max(0, deadline - time.monotonic()))

    def launch(self) -> None:
        """Lets the processes load while the caller does. They end with it, whatever happens."""
        if not self._is_launched:
            self._is_launched = True
            for process in self.processes:
                process.spawn()

    def _start_all(self) -> None:
        self.launch()
        try:
            for process in self.processes:
                process.wait_until_ready()
        except WorkerDiedError:
            raise SetupError("A worker died while it was starting.") from None

    def _supervise(self, process: "WorkerProcess") -> None:
        while not self.stopping.wait(CHECK_SECONDS):
            if process.is_hung:
                process.kill()
            elif self.on_demand:
                process.end_if_idle()
            elif not process.is_ready:
                with suppress(UnavailableError):
                    process.start_unless_ready()


class WorkerProcess:
    """One place in a pool, and the child that fills it just now, if any."""

    _pipe: Connection

    def __init__(
        self, main: ChildMain, settings: WorkerSettings, stopping: threading.Event
    ) -> None:
        self._main = main
        self._settings = settings
        self._stopping = stopping
        self._child: BaseProcess | None = None
        self._was_ready = False
        self._in_use = threading.RLock()
        self._last_used = time.monotonic()
        self._deadline = math.inf

    @property
    def is_hung(self) -> bool:
        """A timeout on reading would not do: to a frozen child, sending can block for ever too."""
        return time.monotonic() > self._deadline

    @property
    def is_ready(self) -> bool:
        return self._was_ready and self._child is not None and self._child.is_alive()

    def compute(self, snapshot: Snapshot) -> Computed:
        with self._in_use:
            self.start_unless_ready()
            self._last_used = time.monotonic()
            self._deadline = self._last_used + MAX_ROUND_SECONDS
            try:
                return cast(Computed, self._reply(snapshot))
            finally:
                self._deadline = math.inf

    def start_unless_ready(self) -> None:
        """Its error is `UnavailableError`, for which no job is blamed."""
        with self._in_use:
            self._check_not_stopping()
            if self.is_ready:
                return
            if self._was_ready and self._child:
                log.warning("worker died; starting another", pid=self._child.pid)
            try:
                self.kill()
                self.spawn()
                self.wait_until_ready()
            except (WorkerDiedError, SetupError, OSError) as error:
                log.warning("worker did not start", cause=repr(error))
                raise UnavailableError("no_worker", "The worker did not start.") from None

    def end_if_idle(self) -> None:
        if time.monotonic() - self._last_used > MAX_IDLE_SECONDS and self._in_use.acquire(False):
            self._was_ready = False
            self.kill()
            self._in_use.release()

    def spawn(self) -> None:
        # Or the child would start by importing any `signal.py` in the working folder.
        os.environ["PYTHONSAFEPATH"] = "1"
        context = multiprocessing.get_context("spawn")
        self._was_ready = False
        self._pipe, theirs = context.Pipe()
        with theirs:
            arguments = self._main, theirs, self._settings
            child = context.Process(target=_run, args=arguments, daemon=True)
            child.start()
        self._child = child

    def wait_until_ready(self) -> None:
        if not wait([self._pipe], MAX_ROUND_SECONDS):
            self.kill()
        self._reply()
        self._was_ready = True

    def terminate(self) -> None:
        if self._child:
            self._child.terminate()

    def kill(self, after_seconds: float = 0) -> None:
        """Safe at any moment: the process holds nothing but caches."""
        if child := self._child:
            child.join(after_seconds)
            child.kill()
            child.join()

    def _reply(self, snapshot: Snapshot | None = None) -> object:
        try:
            if snapshot is not None:
                self._pipe.send(snapshot)
            reply = self._pipe.recv()
        except (EOFError, OSError):
            self.kill()
            self._check_not_stopping()
            raise WorkerDiedError from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _check_not_stopping(self) -> None:
        """A child that we end ourselves is no fault of its job."""
        if self._stopping.is_set():
            raise UnavailableError("stopping", "The server is stopping.") from None


def _run(main: ChildMain, pipe: Connection, settings: WorkerSettings) -> None:
    # Ctrl-C reaches the whole process group; the server decides when we stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # HiGHS prints now and then, and nobody reads the output of a local server: it would fill up.
    with suppress(OSError):
        os.dup2(2, 1)
    configure_logging(settings.log_level)
    with suppress(EOFError, ConnectionError):
        try:
            main(pipe, settings)
        except SetupError as error:
            pipe.send(error)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(0)
