"""Nextbest as a user gets it: through HTTP, with no budget, and by default with no settings."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import nextbest.optimize
from benchmarks.archive import short_digest
from benchmarks.methods.base import Method, Results
from benchmarks.playing import new_study_name, unless_fallback
from benchmarks.servers import Connect
from nextbest.problems.problem import Levels, Problem, without_graph
from nextbest_client import Client, Trial, boolean, categorical, ordinal

T = TypeVar("T")


@dataclass(frozen=True)
class Usage:
    """How the product is used in a run."""

    gives_graph: bool = True
    simulators: int = 1
    #: A study's `algorithm`. None is the default.
    algorithm: Mapping[str, Any] | None = None


def product(connect: Connect, usage: Usage, title: str = "Nextbest") -> Method:
    def start(problem: Problem, seed: int, results: Results) -> NextbestSearch:
        given = problem if usage.gives_graph else without_graph(problem)
        return NextbestSearch(connect(), given, seed, results, usage.algorithm)

    key = f"nextbest-{short_digest(json.dumps(asdict(usage), sort_keys=True))}"
    return replace(own_method(key, title, start), simulators=usage.simulators)


def own_method(key: str, title: str, start: T) -> Method[T]:
    """One that runs through the service, so that its runs expire with the optimiser's source."""
    return Method(key, title, start, optimizer_version, is_peer=False)


@cache
def optimizer_version() -> str:
    return source_hash(Path(nextbest.optimize.__file__).parent)


def source_hash(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*.py")):
        digest.update(path.relative_to(folder).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:12]


class Labels:
    """A problem's parameters as a study has them, and the way between its values and levels."""

    def __init__(self, problem: Problem) -> None:
        listed = problem.parameters.items()
        self.parameters = [_parameter(name, own, name in problem.ordered) for name, own in listed]
        self._values = {each["name"]: each.get("values", [False, True]) for each in self.parameters}

    def levels(self, configuration: Mapping[str, Any]) -> Levels:
        return tuple(values.index(configuration[name]) for name, values in self._values.items())

    def configuration(self, levels: Levels) -> dict[str, Any]:
        pairs = zip(self._values.items(), levels, strict=True)
        return {name: values[level] for (name, values), level in pairs}


class NextbestSearch:
    def __init__(
        self,
        client: Client,
        problem: Problem,
        seed: int,
        results: Results,
        algorithm: Mapping[str, Any] | None = None,
    ) -> None:
        self._labels = Labels(problem)
        self._pending: list[tuple[Levels, Trial]] = []
        self._study = client.create_study(
            new_study_name(),
            self._labels.parameters,
            objectives={"value": "maximize"},
            graph=problem.graph,
            algorithm=algorithm,
            seed=seed,
            noisy=True if problem.noise_sd else None,
        )
        if results:
            self._study.import_trials(
                {"parameters": self._labels.configuration(levels), "value": value}
                for levels, value in results.items()
            )

    def ask(self) -> Levels:
        return self.ask_batch(1)[0]

    def ask_batch(self, count: int) -> list[Levels]:
        trials = self._study.ask_batch(count)
        if len(trials) < count:
            raise RuntimeError("the study ended before its run did")
        asked = [self._labels.levels(unless_fallback(trial).parameters) for trial in trials]
        self._pending += zip(asked, trials, strict=True)
        return asked

    def tell(self, levels: Levels, value: float) -> None:
        _, trial = self._pending.pop([asked for asked, _ in self._pending].index(levels))
        trial.tell(value)

    def recommend(self) -> Levels:
        best = self._study.best()
        if best is None:
            raise RuntimeError("the study has results but no best")
        return self._labels.levels(best.parameters)


def _parameter(name: str, values: Sequence[Any], ordered: bool) -> dict[str, Any]:
    if ordered:
        return ordinal(name, values)
    return boolean(name) if len(values) == 2 else categorical(name, values)
