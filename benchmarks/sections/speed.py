"""A round, an ask and its tell, through HTTP on every kind of study. Evaluations are not timed.

All sides start from the same random results. Imports and a study's first fit happen once, so the
first round is timed apart. Our mean is over enough rounds to hold a refit at every size.
GPSampler refits in every round, so a few seconds of its rounds are enough. It runs in this
process on one thread, and with greenlet, which is its fast path.
"""

import atexit
import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import numpy as np

from benchmarks.cases import Case, Study, kinds
from benchmarks.cases.kinds import KINDS, SEED, TWELVE, Kind, history
from benchmarks.methods.http_study import OWN_PROGRAM, HttpStudy, RefusedError, Server, serving
from benchmarks.methods.optuna_study import OptunaStudy, optuna_method
from benchmarks.rows import Line, Method, Options, Row, entry, ours

SIZES = (30, 100, 300, 1000)
ROUNDS, PEER_SECONDS = 32, 2.0
WARM_UP_RESULTS = 30
Timing = dict[str, float]
"""In milliseconds."""


def rows(options: Options) -> list[Row]:
    sizes = {kind: sorted({*SIZES, 500}) if kind.build is TWELVE else SIZES for kind in KINDS}
    return [_row(kind, size, options) for kind, own in sizes.items() for size in own]


def _row(kind: Kind, size: int, options: Options) -> Row:
    def served(program: str, build: Callable[[], Case], _seed: int, rounds: int) -> Timing | None:
        server = _warm_server(program)
        try:
            study = _loaded(partial(HttpStudy, server), case := build(), size)
        except RefusedError:  # An older release lacks this kind.
            if program == OWN_PROGRAM:
                raise
            return None
        return time_rounds(study, case, rounds, others=server.processor_seconds)

    def theirs(_seed: int, rounds: int) -> Timing:
        study = _loaded(_warm_peer(), case := kind.build(), size)
        return time_rounds(study, case, rounds, PEER_SECONDS)

    rival = optuna_method("rival", "GPSampler", theirs, is_kept=False)
    if kind.plain:
        rival = Method("rival", "Plain", partial(served, OWN_PROGRAM, kind.plain), is_kept=False)
    methods = [ours(partial(served, OWN_PROGRAM, kind.build), is_kept=False), rival]
    methods += [
        Method(p, p, partial(served, p, kind.build), is_kept=False) for p in options.against
    ]
    figures = [entry(name, ",.0f") for name in ("Round, ms", "Processor", "First", "Slowest")]
    lines = (
        [Line(kind.title, against=("rival",), column=SIZES.index(size))] if size in SIZES else []
    )
    rounds = min(options.rounds or ROUNDS, size // 2)
    return Row(f"{kind.key}-at-{size}", 1, rounds, methods, figures, lines)


def time_rounds(
    study: Study,
    case: Case,
    rounds: int,
    seconds: float = math.inf,
    others: Callable[[], float] = float,
) -> Timing:
    """It ends once the rounds after the first have taken `seconds`. `others` gives the processor
    time of other processes."""
    spent: list[np.ndarray] = []
    while len(spent) <= rounds and sum(each[0] for each in spent[1:]) < seconds:
        spent.append(own := np.array([0, -others()]))
        with _clocked(own):
            (asked,) = study.ask()
        result = case.simulate(*asked)
        with _clocked(own):
            study.tell(asked, result)
        own[1] += others()
    (first, *later), processor = 1000 * np.transpose(spent)
    times = np.mean(later), processor[1:].mean(), first, max(later)
    return dict(zip(("Round, ms", "Processor", "First", "Slowest"), times, strict=True))


@contextmanager
def _clocked(seconds: np.ndarray) -> Iterator[None]:
    seconds -= time.perf_counter(), time.process_time()
    yield
    seconds += time.perf_counter(), time.process_time()


def _loaded(start: Callable[[Case, int], Any], case: Case, results: int) -> Any:
    # Another seed, or a first draw could be one of these very configurations.
    study = start(case, SEED + 1)
    study.load(history(case, results))
    return study


def _warm_up(start: Callable[[Case, int], Any]) -> None:
    time_rounds(_loaded(start, case := TWELVE(), WARM_UP_RESULTS), case, 1)


@cache
def _warm_server(program: str) -> Server:
    atexit.register((stack := ExitStack()).close)
    server = stack.enter_context(serving(program))
    _warm_up(partial(HttpStudy, server))
    return server


@cache
def _warm_peer() -> Callable[[Case, int], OptunaStudy]:
    _warm_up(start := partial(OptunaStudy, "GPSampler"))
    return start


def scale_rows(options: Options) -> list[Row]:
    """Pairs of studies, one ten times the size of the other."""
    studies: list[tuple[str, str, Callable[[], Case], int]] = [
        *((f"results-{n}", f"12 tilts, {n:,} results", TWELVE, n) for n in (1_000, 10_000)),
        *(
            (f"parts-{n}", f"{n:,} tilts with parts", partial(kinds.parts, n), 30)
            for n in (100, 1_000)
        ),
        *(
            (f"guards-{n}", f"{n:,} guarded cells", partial(kinds.guards, n, True), 20)
            for n in (600, 6_000)
        ),
    ]
    names = "Round, ms", "`best`", "Insights", "Plan", "Peak, MB"
    figures, shown = [entry(name, ",.0f") for name in names], tuple(range(len(names)))
    return [
        Row(
            f"scale-{key}",
            1,
            min(options.rounds or ROUNDS, results // 2),
            [ours(partial(_at_scale, build, results), is_kept=False)],
            figures,
            [Line(title, shown)],
        )
        for key, title, build, results in studies
    ]


def _at_scale(build: Callable[[], Case], results: int, _seed: int, rounds: int) -> Timing:
    """On a new server, whose peak of memory is then this study's."""
    case = build()
    if "baseline" not in case.spec:
        case = case.with_fields(baseline=history(case, 1)[0][0][0])
    with serving() as server:
        study = _loaded(partial(HttpStudy, server), case, results)
        timing = time_rounds(study, case, rounds)
        for name, path in {"`best`": "best", "Insights": "insights", "Plan": "plan"}.items():
            with _clocked(seconds := np.zeros(2)):
                study.call("GET", path)
            timing[name] = 1000 * seconds[0]
        return timing | {"Peak, MB": server.peak_bytes() / 1e6}
