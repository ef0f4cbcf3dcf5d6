"""A round, an ask and its tell, through HTTP on every kind of study.

All sides start from the same random results. Imports and a study's first fit happen once, so the
first round is timed apart. Our mean is over enough rounds to hold a refit at every size.
GPSampler refits in every round, so a few seconds of its rounds are enough. It runs in this
process on one thread, and with greenlet, which is its fast path.
"""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from typing import Protocol

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.cases import Asked, Case, Tell
from benchmarks.footprint import processor_seconds, server_processes
from benchmarks.methods.optuna_study import OptunaStudy
from benchmarks.scope import Scope
from benchmarks.speed.http import HttpStudy, RefusedError, serving
from benchmarks.speed.kinds import KINDS, SEED, TWELVE, Kind, history
from benchmarks.topic import Topic

SIZES = (30, 100, 300, 1000)
ROUNDS, PEER_SECONDS = 32, 2.0
WARM_UP_RESULTS = 30


class Timeable(Protocol):
    def ask(self) -> Asked: ...
    def tell(self, asked: Asked, result: Tell) -> None: ...
    def add(self, results: Iterable[tuple[Asked, Tell]]) -> None: ...


@dataclass(frozen=True)
class Timing:
    """In seconds."""

    first: float
    mean: float
    slowest: float
    #: The mean of this process and of its servers together.
    processor: float


def time_rounds(study: Timeable, case: Case, rounds: int, seconds: float = math.inf) -> Timing:
    """It stops early once the rounds after the first have taken `seconds`."""
    processes, spent = server_processes(), np.zeros((0, 2))
    while len(spent) <= rounds and spent[1:, 0].sum() < seconds:
        served, own = processor_seconds(processes), -_clocks()
        asked = study.ask()
        own += _clocks()
        result = case.simulate(*asked)
        own -= _clocks()
        study.tell(asked, result)
        own += _clocks() + np.array([0, processor_seconds(processes) - served])
        spent = np.vstack([spent, own])
    return Timing(spent[0, 0], spent[1:, 0].mean(), spent[1:, 0].max(), spent[1:, 1].mean())


def _clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


def _timer(
    start: Callable[..., Timeable], rounds: int, seconds: float = math.inf
) -> Callable[[Kind, int], Timing]:
    def timed(case: Case, results: int, rounds: int) -> Timing:
        # Another seed, or a first draw could be one of these very configurations.
        study = start(case.spec, SEED + 1)
        study.add(history(case, results))
        return time_rounds(study, case, rounds, seconds)

    warm_up = cache(lambda: timed(TWELVE.build(), WARM_UP_RESULTS, 1))

    @cache
    def timer(kind: Kind, results: int) -> Timing:
        warm_up()
        return timed(kind.build(), results, min(rounds, results // 2))

    return timer


ROWS = {
    f"{kind.key}-at-{size}": (kind, size)
    for kind in KINDS
    for size in sorted({*SIZES, 500} if kind is TWELVE else SIZES)
}


def run(scope: Scope, archive: Archive) -> None:
    rounds, lines = scope.rounds(ROUNDS), list[Sequence[str]]()
    peer = _timer(
        partial(OptunaStudy, "GPSampler", warn_independent_sampling=False), rounds, PEER_SECONDS
    )
    with ExitStack() as stack:
        ours, *others = (
            _timer(partial(HttpStudy, stack.enter_context(serving(each))), rounds)
            for each in (None, *scope.servers)
        )
        for key, (kind, size) in ROWS.items():
            if not scope.includes(key):
                continue
            sides = {"Nextbest": partial(ours, kind, size)}
            if not scope.alone and kind.plain:
                sides["Plain round"] = partial(ours, kind.plain, size)
            elif not scope.alone:
                sides["GPSampler"] = partial(peer, kind, size)
            sides |= {n: partial(t, kind, size) for n, t in zip(scope.servers, others, strict=True)}
            for title, measure in sides.items():
                try:
                    own, base = measure(), ours(kind, size)
                except RefusedError:  # An older server lacks this kind.
                    continue
                seconds = map(
                    report.milliseconds, (own.first, own.slowest, own.mean, own.processor)
                )
                ratios = own.mean / base.mean, own.processor / base.processor
                lines.append([key, title, *seconds, *(f"{each:.2f}" for each in ratios)])
                print(*lines[-1], sep="  ", flush=True)
    header = ["Row", "Side", "First", "Slowest", "Mean", "CPU", "Over ours", "CPU over ours"]
    print(f"\n{report.table(header, lines)}")


TOPIC = Topic(list(ROWS), run)
