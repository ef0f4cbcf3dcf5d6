"""The measurements. Each makes its own studies on a running server."""

import http.client
import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from benchmarks.load.caller import Caller, RefusedError, random_rows
from benchmarks.load.deployment import Footprint, footprint_of
from tests.support.server import Server

RANDOM = {"name": "random"}
STUDIES = 200
WAITING_CLIENTS = 256
RESULTS_PER_STUDY = 20
RAMP_SECONDS = 3
BUSY_CLIENTS = 16
BUSY_SECONDS = 3
TELLS_PER_CLIENT = 150
ROUNDS = 100
PROBES = 200
PROBE_PAUSE_SECONDS = 0.005


@dataclass(frozen=True)
class Sequential:
    """Medians, in seconds."""

    ask_and_tell: float
    best: float


@dataclass(frozen=True)
class Saturation:
    idle: dict[str, float]
    """Each probe's 95th percentile, in seconds."""
    saturated: dict[str, float]
    asks_a_second: float
    errors: list[str]
    footprint: Footprint


def sequential(server: Server, history: int) -> Sequential:
    study = f"sequential-{history}"
    with closing(Caller(server.port)) as caller:
        caller.create(study, random_rows(history, told=True), algorithm=RANDOM)
        best = partial(caller.send, "GET", f"/v1/studies/{study}/best")
        return Sequential(
            statistics.median(_timed(partial(caller.ask_and_tell, study)) for _ in range(ROUNDS)),
            statistics.median(_timed(best) for _ in range(ROUNDS)),
        )


def tells_a_second(server: Server) -> float:
    def tell(caller: Caller, study: str, step: int) -> bool:
        caller.tell(study, step, 1.0)
        return step < TELLS_PER_CLIENT

    return _rate(server, "tells", TELLS_PER_CLIENT, tell)


def asks_a_second(server: Server) -> float:
    return _rate(server, "asks", 0, lambda caller, study, _step: bool(caller.ask(study)))


def saturation(server: Server) -> Saturation:
    """More clients wait for the default algorithm than the workers can serve."""
    studies = [f"model-{n}" for n in range(STUDIES)]
    served_at: list[float] = []
    errors: list[str] = []

    def keep_asking(client: int) -> None:
        time.sleep(RAMP_SECONDS * client / WAITING_CLIENTS)
        with closing(Caller(server.port)) as own:
            try:
                while own.ask_and_tell(studies[client % STUDIES]):
                    served_at.append(time.perf_counter())
            except (RefusedError, OSError, http.client.HTTPException) as error:
                errors.append(repr(error))

    with closing(Caller(server.port)) as caller, ThreadPoolExecutor(WAITING_CLIENTS) as pool:
        for study in studies:
            caller.create(study, random_rows(RESULTS_PER_STUDY, told=True))
        caller.create("probe", random_rows(2 * PROBES, told=False))
        numbers = itertools.count(1)
        idle = _probe(caller, numbers)
        clients = [pool.submit(keep_asking, client) for client in range(WAITING_CLIENTS)]
        try:
            time.sleep(RAMP_SECONDS)
            started = time.perf_counter()
            saturated = _probe(caller, numbers)
            rate = sum(at > started for at in served_at) / (time.perf_counter() - started)
            footprint = footprint_of(server)
        finally:
            # Closing a study answers the asks that still wait.
            for study in studies:
                caller.send("PATCH", f"/v1/studies/{study}", {"state": "closed"})
    for client in clients:
        client.result()
    return Saturation(idle, saturated, rate, errors, footprint)


def _probe(caller: Caller, numbers: Iterator[int]) -> dict[str, float]:
    probes: dict[str, Callable[[], object]] = {
        "tell": lambda: caller.tell("probe", next(numbers), 1.0),
        "/healthz": partial(caller.send, "GET", "/healthz"),
        "/readyz": partial(caller.send, "GET", "/readyz"),
    }
    seconds: dict[str, list[float]] = {name: [] for name in probes}
    for _, name in itertools.product(range(PROBES), probes):
        time.sleep(PROBE_PAUSE_SECONDS)
        seconds[name].append(_timed(probes[name]))
    return {name: statistics.quantiles(each, n=20)[-1] for name, each in seconds.items()}


def _rate(
    server: Server, prefix: str, queued: int, act: Callable[[Caller, str, int], bool]
) -> float:
    """Each client acts on a study of its own, until the time is up or `act` returns False."""

    def keep_acting(study: str) -> int:
        with closing(Caller(server.port)) as caller:
            step = 1
            while act(caller, study, step) and time.perf_counter() < started + BUSY_SECONDS:
                step += 1
            return step

    studies = [f"{prefix}-{n}" for n in range(BUSY_CLIENTS)]
    with closing(Caller(server.port)) as caller:
        for study in studies:
            caller.create(study, random_rows(queued, told=False), algorithm=RANDOM)
    started = time.perf_counter()
    with ThreadPoolExecutor(BUSY_CLIENTS) as pool:
        return sum(pool.map(keep_acting, studies)) / (time.perf_counter() - started)


def _timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started
