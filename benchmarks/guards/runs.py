"""A guarded network's study through the service: its safe gain, and what its requests cost."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.footprint import worker_peak_bytes
from benchmarks.playing import asked, new_study_name
from benchmarks.real.cities import PowerMaps
from benchmarks.servers import servers
from nextbest.problems.radio import AreaNetwork, GuardedProblem
from nextbest.problems.radio.guarded import KEPT_COVERAGE
from nextbest_client import Client, Study

UNTIMED = 13
"""The initial trials need no model, and the first one that does fits it from nothing."""
STAGES = 3


@dataclass(frozen=True)
class Setup:
    #: A count of simulated cells, or the name of a city.
    network: int | str
    evaluations: int = 100
    budget: int | None = None

    def problem(self, seed: int, path: Path | None) -> GuardedProblem:
        if isinstance(self.network, int):
            return GuardedProblem(AreaNetwork.drawn(seed, self.network), budget=self.budget)
        assert path is not None
        maps = PowerMaps.read(path, seed)
        return GuardedProblem(AreaNetwork.of_maps(*maps), budget=self.budget)


def study_of(client: Client, problem: GuardedProblem, seed: int) -> Study:
    return client.create_study(new_study_name(), **problem.spec, seed=seed)


def safe_gains(study: Study, problem: GuardedProblem, evaluations: int) -> list[float]:
    """Of `best` after half of the evaluations, and of the plan after all, by the simulator."""
    gains: list[float] = []
    for count in (evaluations // 2, evaluations - evaluations // 2):
        for trial in asked(study, count):
            trial.tell(**problem.tell(trial.parameters))
        chosen = study.plan().result if gains else study.best()
        assert chosen is not None, "the baseline keeps its own guards"
        if chosen.trial is None or problem.kept_coverage(chosen.parameters).min() < KEPT_COVERAGE:
            raise RuntimeError("the service has named a configuration that is not known to be safe")
        gains.append(problem.gain(chosen.parameters))
    return gains


def costs(cells: int, seed: int, rounds: int) -> tuple[dict[str, float], int, int]:
    """On a new server: seconds by request, the worker's peak memory, and the plan's changes."""
    problem = GuardedProblem(AreaNetwork.drawn(seed, cells), azimuth=True)
    seconds: dict[str, float] = {}

    @contextmanager
    def timed(name: str, times: int = 1) -> Iterator[None]:
        started = time.perf_counter()
        yield
        seconds[name] = seconds.get(name, 0) + (time.perf_counter() - started) / times

    with servers() as connect:
        study = study_of(connect(), problem, seed)
        for trial in asked(study, UNTIMED):
            trial.tell(**problem.tell(trial.parameters))
        trials = asked(study)
        for _ in range(rounds):
            with timed("A round: ask and tell", rounds):
                trial = next(trials)
            told = problem.tell(trial.parameters)
            with timed("A round: ask and tell", rounds):
                trial.tell(**told)
        requests: dict[str, Callable[[], object]] = {
            "`best`": study.best,
            "The plan": study.plan,
            f"The plan in {STAGES} stages": lambda: study.plan(stages=STAGES),
            "Export": lambda: study.export(os.devnull),
        }
        for name, request in requests.items():
            with timed(name):
                request()
        return seconds, worker_peak_bytes(), len(study.plan().changes)
