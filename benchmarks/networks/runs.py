"""A whole network's study through the service, and the references that it is judged by."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import psutil

from benchmarks.archive import Archive
from benchmarks.methods.product import optimizer_version
from benchmarks.playing import asked, new_study_name
from benchmarks.servers import Connect
from benchmarks.speed.scale import worker_peak_bytes
from nextbest.problems.radio import TILTS, Attribution, RadioNetwork, random_mean
from nextbest.problems.radio.reference import annealed, best_within
from nextbest_client import max_changes, ordinal

RANDOM_SAMPLES = 300
UNTIMED = 13
"""The initial trials need no model, and the first one that does loads it."""


@dataclass(frozen=True)
class Course:
    cells: int
    evaluations: int = 100
    max_changes: int | None = None


class Case:
    """One network on one course. What it computes is kept in the archive."""

    def __init__(self, course: Course, seed: int, archive: Archive) -> None:
        self._course, self._seed, self._archive = course, seed, archive
        self._network = network = RadioNetwork(seed, course.cells, course.cells)
        self._live = network.reward(network.live_tilts)
        self._name = f"networks-{course.cells}"
        if course.max_changes is not None:
            self._name += f"-within-{course.max_changes}"

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The best known reward; and that of the live tilts if changes are limited, or else of
        random ones."""
        network, most = self._network, self._course.max_changes

        def compute() -> list[float]:
            if most is not None:
                return [network.reward_at(best_within(network, most)), self._live]
            return [network.reward_at(annealed(network)), random_mean(network, RANDOM_SAMPLES)]

        name, version = f"{self._name}/reference", f"{self._live:.8g}"
        best, worst = self._archive.once(name, self._seed, version, compute, lasting=True)
        return best, worst

    def run(self, connect: Connect, by: Attribution | None) -> dict[str, Any]:
        """Its `rewards`; and the `seconds`, `cpu_seconds` and `peak_bytes` of a model's ask."""
        version = f"{optimizer_version()} on {self._live:.8g} for {self._course.evaluations}"
        name = f"{self._name}/{by or 'no-parts'}"
        run: dict[str, Any] = self._archive.once(
            name, self._seed, version, lambda: self._play(connect, by), lasting=False
        )
        return run

    def _play(self, connect: Connect, by: Attribution | None) -> dict[str, Any]:
        network, course = self._network, self._course
        is_limited = course.max_changes is not None
        study = connect().create_study(
            new_study_name(),
            [ordinal(cell, TILTS) for cell in network.cells],
            {"reward": "maximize"},
            graph=network.graph,
            baseline=network.live_tilts if is_limited else None,
            constraints=None if course.max_changes is None else [max_changes(course.max_changes)],
            seed=self._seed,
        )
        rewards, costs, before = [], [], _clocks()
        for trial in asked(study, course.evaluations):
            costs.append([now - then for now, then in zip(_clocks(), before, strict=True)])
            kpis = network.kpis(trial.parameters, by or "area")
            trial.tell(kpis.reward, parts=kpis.parts if by else None)
            rewards.append(kpis.reward)
            before = _clocks()
        timed = costs[UNTIMED:]
        seconds, cpu_seconds = (sum(each) / len(timed) for each in zip(*timed, strict=True))
        return {
            "rewards": rewards,
            "seconds": seconds,
            "cpu_seconds": cpu_seconds,
            "peak_bytes": worker_peak_bytes(),
        }


def _clocks() -> tuple[float, float]:
    """The time, and the processor time of the server and its worker."""
    times = [each.cpu_times() for each in psutil.Process().children(recursive=True)]
    return time.perf_counter(), sum(each.user + each.system for each in times)
