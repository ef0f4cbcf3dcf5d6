"""The entry point: a request in, new points out, on the device that suits the work.

What needs a model is imported on use: a design does without, and is ready in half the time.
"""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import torch

from nextbest.optimize.contract import (
    Answer,
    Axis,
    History,
    Options,
    Outlook,
    Plan,
    Point,
    Problem,
    Recommendation,
    Request,
)
from nextbest.optimize.data import TrainingData
from nextbest.optimize.devices import CPU, gpu_pays
from nextbest.optimize.diagnostics.findings import Findings
from nextbest.optimize.engine import Engine
from nextbest.optimize.space.windows import Windows
from nextbest.optimize.strategy import ACQUISITIONS, KERNELS, MODELS, SEARCHES, load

if TYPE_CHECKING:
    from nextbest.optimize.predict import Predictor

logger = logging.getLogger(__name__)

Result = TypeVar("Result")


class Optimizer:
    """Suggests points for one problem.

    It holds caches only: a new one gives the same answer to the same request, up to rounding.
    A job that fails on a GPU, for whatever reason, is done on the CPU, as are all after it.
    """

    def __init__(self, problem: Problem, device: torch.device, *, auto: bool = False) -> None:
        """With `auto`, a study stays on the CPU until it is large enough for `device` to pay."""
        self._problem, self._windows = problem, Windows(problem)
        self._device = device
        self._auto = auto
        self._engine: Engine | None = None

    @property
    def nbytes(self) -> int:
        """Roughly how much memory the caches take."""
        return self._engine.nbytes if self._engine else 0

    def suggest(self, request: Request) -> Answer:
        """The design comes first, and lasts until there is a result. Then the model takes over."""
        return self._run(request.history, lambda engine: engine.suggest(request))

    def recommend(self, request: Request) -> list[Recommendation]:
        """What is believed best: a point, the Pareto set, or one for each task. Perhaps nothing.

        A refit that is due is made for this answer alone, so later suggestions stay as they were.
        """
        from nextbest.optimize.recommend import recommend

        return self._run(request.history, lambda engine: engine.report(request, recommend))

    def plan(
        self,
        request: Request,
        max_changes: float | None,
        row: int | None = None,
        stages: int | None = None,
    ) -> Plan:
        """The changes from the baseline to the best result, or to the result in `row`."""
        from nextbest.optimize.plan.planner import plan

        job = partial(plan, task=request.task, max_changes=max_changes, row=row, stages=stages)
        return self._run(request.history, lambda engine: engine.report(request, job))

    def explain(self, request: Request, column: int = 0) -> Findings:
        """The insights into a column of the values. Trials that are pending play no part."""
        from nextbest.optimize.diagnostics.analysis import analyse

        job = partial(analyse, column=column, drawn=request.drawn)
        return self._run(request.history, lambda e: e.with_uncertainty().report(request, job))

    def predict(self, request: Request, point: Point, any_task: bool = False) -> Outlook:
        """At any point, even against the rules. With `any_task`, of the tasks' weighted mean."""

        def job(data: TrainingData, predictor: Predictor | None) -> Outlook:
            return predictor.outlook(point, any_task) if predictor else Outlook()

        return self._run(request.history, lambda e: e.with_uncertainty().report(request, job))

    def _run(self, history: History, job: Callable[[Engine], Result]) -> Result:
        too_small = self._auto and not gpu_pays(self._problem, history)
        problem = self._windows.problem_for(history)
        if self._device != CPU and not too_small:
            try:
                return job(self._engine_for(problem, self._device))
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
            # Outside the handler, whose traceback would keep the GPU's tensors alive.
            self._leave_gpu(cause)
        return job(self._engine_for(problem, CPU))

    def _leave_gpu(self, cause: str) -> None:
        logger.warning("This study goes on on the CPU, as it failed on %s: %s", self._device, cause)
        self._device, self._engine = CPU, None
        # A spoilt context refuses every call, even this one.
        with suppress(RuntimeError):
            torch.cuda.empty_cache()

    def _engine_for(self, problem: Problem, device: torch.device) -> Engine:
        if not (self._engine and self._engine.problem is problem and self._engine.device == device):
            self._engine = Engine(problem, device)
        return self._engine


def warm_up(device: torch.device) -> None:
    """Takes lazy imports and first-call costs out of the first ask, by a tiny problem.

    Raises if the model does not run on that very device.
    """
    for row in (*MODELS, *KERNELS, *ACQUISITIONS, *SEARCHES):
        load(row)
    points = np.array([[0, 0], [1, 2], [2, 1]])
    history = History(points, np.zeros(3, np.int8), np.arange(3.0)[:, None], np.zeros(3, bool))
    problem = Problem((Axis(3, ordered=True),) * 2, None, Options(initial_trials=0), seed=0)
    answer = Engine(problem, device).suggest(Request(history, count=1, drawn=0, state=None))
    if answer.fallback_cause:
        raise RuntimeError(answer.fallback_cause)
