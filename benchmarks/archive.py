"""Runs and reference values, computed once and kept as JSON. Neither depends on the machine."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.methods.base import Method
from benchmarks.runs import Run, Trace, build_problem
from nextbest.problems.catalogue import FIRST_TUNING_SEED
from nextbest.problems.problem import Problem

# Raise these after a change to a long search or the random mean, or to how a run is played.
REFERENCE_VERSION = "1"
PLAY_VERSION = "1"


@dataclass(frozen=True)
class Reference:
    """The two ends of the scale of regret."""

    best: float
    random_mean: float


@dataclass(frozen=True)
class Archive:
    """A file for each problem and method, and a line for each seed, so that diffs stay small."""

    #: For what a clone should not have to compute again: peers and references on reporting seeds.
    committed: Path
    #: For the rest, which goes out of date with every change to the optimiser.
    scratch: Path

    def trace(self, run: Run) -> Trace | None:
        """The kept trace, if there is one. It may go on for longer than `run` does."""
        entry = _read(self.path(run), run.seed, _version(run))
        if entry is None or entry["evaluations"] < run.setup.evaluations:
            return None
        return [(used, value) for used, value in entry["trace"]]

    def keep(self, run: Run, trace: Trace) -> None:
        entry = {"evaluations": run.setup.evaluations, "trace": trace}
        _write(self.path(run), run.seed, _version(run), entry)

    def path(self, run: Run) -> Path:
        start = run.setup.random_start
        name = f"{run.method.key}-after-{start}-random" if start else run.method.key
        root = self._root(run.seed) if run.method.is_peer else self.scratch
        return root / run.setup.problem / f"{name}.json"

    def reference(self, problem_name: str, seed: int) -> Reference:
        """Computed now, unless it is kept."""
        # Noise moves neither end of the scale.
        name = problem_name.removesuffix("-noisy")
        return self.reference_of(build_problem(name, seed), name, seed)

    def reference_of(self, problem: Problem, name: str, seed: int) -> Reference:
        path = self._root(seed) / name / "reference.json"
        version = f"{REFERENCE_VERSION} on {fingerprint(problem)}"
        entry = _read(path, seed, version)
        if entry is None:
            entry = {"best": problem.best_known(), "random_mean": problem.random_values().mean()}
            _write(path, seed, version, entry)
        return Reference(entry["best"], entry["random_mean"])

    def once(
        self, name: str, seed: int, version: str, compute: Callable[[], Any], *, lasting: bool
    ) -> Any:
        """Any JSON value, under a name like `problem/method`. Peers' runs and references last."""
        path = (self._root(seed) if lasting else self.scratch) / f"{name}.json"
        if _read(path, seed, version) is None:
            _write(path, seed, version, {"value": compute()})
        return _entries(path)[str(seed)]["value"]

    def run_once(
        self, method: Method[Any], problem: str, seed: int, setup: str, compute: Callable[[], Any]
    ) -> Any:
        """A method's run, as any JSON value. It is run again when the text of `setup` changes."""
        name, version = f"{problem}/{method.key}", f"{method.version()} {setup}"
        return self.once(name, seed, version, compute, lasting=method.is_peer)

    def has_run(self, method: Method[Any], problem: str, seed: int, setup: str) -> bool:
        """Whether `run_once` would find a peer's run."""
        path = self._root(seed) / problem / f"{method.key}.json"
        return _read(path, seed, f"{method.version()} {setup}") is not None

    def _root(self, seed: int) -> Path:
        return self.committed if seed < FIRST_TUNING_SEED else self.scratch


def short_digest(text: str) -> str:
    """To put in a version, for what a kept value depends on."""
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _version(run: Run) -> str:
    version = f"{run.method.version()}, play {PLAY_VERSION} on {fingerprint(run.problem)}"
    # With several simulators a short run is no prefix of a long one, as it stops asking sooner.
    return f"{version} for {run.setup.evaluations}" if run.method.simulators > 1 else version


def fingerprint(problem: Problem) -> str:
    """Changes when the function or its noise does, so that runs on the old one are not used."""
    rng, observe = np.random.default_rng(0), problem.observer(0)
    probes = [f"{observe(problem.sample(rng)):.8g}" for _ in range(8)]
    return short_digest(repr((problem.sizes, probes)))


def _entries(path: Path) -> dict[str, dict[str, Any]]:
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def _read(path: Path, seed: int, version: str) -> dict[str, Any] | None:
    entry = _entries(path).get(str(seed))
    return entry if entry and entry["version"] == version else None


def _write(path: Path, seed: int, version: str, entry: dict[str, Any]) -> None:
    entries = _entries(path) | {str(seed): {"version": version, **entry}}
    lines = [f'"{key}": {json.dumps(entries[key])}' for key in sorted(entries, key=int)]
    path.parent.mkdir(parents=True, exist_ok=True)
    # Renaming is atomic, so an interrupted pass keeps everything that it had finished.
    partial = path.with_suffix(f".{os.getpid()}.partial")
    partial.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    partial.replace(path)
