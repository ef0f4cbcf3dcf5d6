"""The measurements. Each makes its own studies on a running server."""

import http.client
import itertools
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from random import Random

from benchmarks.load.caller import Caller, RefusedError, random_rows
from benchmarks.load.deployment import Footprint, footprint_of
from tests.support.server import Server

RANDOM = {"name": "random"}
ROUND_WEIGHTS = (5, 2, 2, 1)
RESULTS_PER_STUDY = 20
RAMP_SECONDS = 3
BUSY_CLIENTS = 16
BUSY_SECONDS = 3
TELLS_PER_CLIENT = 150
PROBES = 200
PROBE_PAUSE_SECONDS = 0.005


@dataclass(frozen=True)
class Saturation:
    idle: float
    """The 95th percentile of a tell's seconds."""
    saturated: float
    asks_a_second: float
    rounds: Counter[str]
    """By kind."""
    errors: list[str]
    footprint: Footprint


def tells_a_second(server: Server) -> float:
    def tell(caller: Caller, study: str, step: int) -> bool:
        caller.tell(study, step, 1.0)
        return step < TELLS_PER_CLIENT

    return _rate(server, "tells", TELLS_PER_CLIENT, tell)


def asks_a_second(server: Server) -> float:
    return _rate(server, "asks", 0, lambda caller, study, _step: bool(caller.ask(study)))


def saturation(server: Server, study_count: int, client_count: int, seconds: float) -> Saturation:
    """More clients wait for the default algorithm than the workers can serve.

    Between plain rounds they report their progress, tell batches and change their study's spec.
    """
    studies = [f"model-{n}" for n in range(study_count)]
    served: list[tuple[str, float]] = []
    errors: list[str] = []

    def keep_asking(client: int) -> None:
        time.sleep(RAMP_SECONDS * client / client_count)
        study, random = studies[client % study_count], Random(client)
        with closing(Caller(server.port)) as own:

            def change_and_ask() -> bool:
                own.change_range(study, random.randint(8, 12))
                return own.ask_and_tell(study)

            rounds: dict[str, Callable[[], bool]] = {
                "plain": partial(own.ask_and_tell, study),
                "with reports": partial(own.ask_and_tell, study, reports=3),
                "as a batch": partial(own.ask_and_tell_batch, study, 3),
                "after a change of spec": change_and_ask,
            }
            try:
                while rounds[kind := random.choices([*rounds], ROUND_WEIGHTS)[0]]():
                    served.append((kind, time.perf_counter()))
            except (RefusedError, OSError, http.client.HTTPException) as error:
                errors.append(repr(error))

    with closing(Caller(server.port)) as caller, ThreadPoolExecutor(client_count) as pool:
        for study in studies:
            caller.create(study, random_rows(RESULTS_PER_STUDY, told=True))
        caller.create("probe", random_rows(2 * PROBES, told=False))
        numbers = itertools.count(1)
        idle = _probe(caller, numbers)
        clients = [pool.submit(keep_asking, client) for client in range(client_count)]
        try:
            time.sleep(RAMP_SECONDS)
            started = time.perf_counter()
            saturated = _probe(caller, numbers)
            time.sleep(max(0, started + seconds - time.perf_counter()))
            rate = sum(at > started for _, at in served) / (time.perf_counter() - started)
            footprint = footprint_of(server)
        finally:
            # Closing a study answers the asks that still wait.
            for study in studies:
                caller.send("PATCH", f"/v1/studies/{study}", {"state": "closed"})
    for client in clients:
        client.result()
    return Saturation(idle, saturated, rate, Counter(kind for kind, _ in served), errors, footprint)


def _probe(caller: Caller, numbers: Iterator[int]) -> float:
    seconds = []
    for number in itertools.islice(numbers, PROBES):
        time.sleep(PROBE_PAUSE_SECONDS)
        started = time.perf_counter()
        caller.tell("probe", number, 1.0)
        seconds.append(time.perf_counter() - started)
    return statistics.quantiles(seconds, n=20)[-1]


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
