"""Nextbest as a user gets it: the default algorithm, no budget, through HTTP."""

import uuid
from functools import partial

from benchmarks.methods.base import Method, Results
from benchmarks.problems import Levels, Problem
from nextbest_client import Client, ordinal


def product(client: Client) -> Method:
    return Method("nextbest", "Nextbest", partial(NextbestSearch, client))


class NextbestSearch:
    def __init__(self, client: Client, problem: Problem, seed: int, results: Results) -> None:
        self._values = problem.parameters
        self._study = client.create_study(
            f"benchmark-{uuid.uuid4().hex}",
            [ordinal(name, values) for name, values in self._values.items()],
            objectives={"value": "maximize"},
            graph=problem.graph,
            seed=seed,
        )
        if results:
            self._study.import_trials(
                {"parameters": self._configuration(levels), "value": value}
                for levels, value in results.items()
            )

    def ask(self) -> Levels:
        trial = self._study.ask()
        if trial is None:
            raise RuntimeError("the study ended before its run did")
        # A fallback is quick and model-free, so it would pass a broken fit off as speed.
        if trial.origin == "fallback":
            raise RuntimeError(f"the fit failed at trial {trial.number}")
        self._trial = trial
        return tuple(values.index(trial.parameters[name]) for name, values in self._values.items())

    def tell(self, value: float) -> None:
        self._trial.tell(value)

    def _configuration(self, levels: Levels) -> dict[str, float]:
        pairs = zip(self._values.items(), levels, strict=True)
        return {name: values[level] for (name, values), level in pairs}
