"""HEBO at its defaults. It needs an old NumPy, so it runs in a Python of its own."""

import json
import subprocess
import weakref
from pathlib import Path

from benchmarks.methods.discrete import Results, best_on_average
from nextbest.problems.problem import Levels, Problem

VERSION = "0.3.6"
CHILD = Path(__file__).with_name("hebo_child.py")


class HeboSearch:
    def __init__(self, python: Path, problem: Problem, seed: int, results: Results) -> None:
        # Isolated, or this folder's modules would hide the package.
        self._child = subprocess.Popen(
            [python, "-I", CHILD], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        weakref.finalize(self, self._child.communicate)
        ordered = [name in problem.ordered for name in problem.parameters]
        print(json.dumps([VERSION, seed, problem.sizes, ordered]), file=self._child.stdin)
        self._results, self._sent = list(results.items()), 0

    def ask(self) -> Levels:
        assert self._child.stdout is not None
        print(json.dumps(self._results[self._sent :]), file=self._child.stdin, flush=True)
        self._sent = len(self._results)
        return tuple(json.loads(self._child.stdout.readline()))

    def tell(self, levels: Levels, value: float) -> None:
        self._results.append((levels, value))

    def recommend(self) -> Levels:
        return best_on_average(self._results)
