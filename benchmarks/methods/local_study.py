"""A study in this process: the service's own reading of specs and results, with no server."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from benchmarks.cases import Asked, Case, as_json
from nextbest.optimize.contract import ModelState, Point, Prediction, Request
from nextbest.optimize.target.optimizer import optimizer_for
from nextbest.spec.constraints.guards import Limits, breaches, guards_in_columns
from nextbest.spec.requests import ImportRow
from nextbest.spec.revisions.openings import openings_of
from nextbest.spec.revisions.past import Past
from nextbest.spec.study import StudySpec
from nextbest.studies.definition import Definition
from nextbest.studies.trials.imports import imported_trial
from nextbest.studies.trials.records import Fields
from nextbest.studies.warm_start import EarlierStudy
from nextbest.worker.history import history_of
from nextbest.worker.problem import problem_of


class LocalStudy:
    """Every batch is told before the next is asked for. What is relative follows the first result,
    which must be the baseline's, and guards judge each result by itself."""

    def __init__(self, source: "LocalStudy | None" = None, **fields: Any) -> None:
        spec = StudySpec.model_validate({"name": "local", **as_json(fields)})
        self._submitted = spec.model_dump(exclude_unset=True)
        self._definition = definition = Definition.of(spec.filled(warm=source is not None))
        self.problem = problem = problem_of(definition, source._as_earlier() if source else None)
        self._optimizer = optimizer_for(problem, torch.device("cpu"))
        self.initial_trials = problem.options.initial_trials
        self._trials: list[Fields] = []
        self._state: ModelState | None = None
        self._origins: list[str] = []
        self._limits: Limits = {}
        self._broken_guards: list[int] = []

    def ask(self, count: int = 1) -> list[Asked]:
        answer = self._optimizer.suggest(self.request(count))
        if answer.fallback_cause:
            raise RuntimeError(f"the fit failed: {answer.fallback_cause}")
        self._state, self._origins = answer.state, [each.origin for each in answer.suggestions]
        return [self.named(each.point) for each in answer.suggestions]

    def tell(self, asked: Asked, result: Mapping[str, Any]) -> None:
        row = ImportRow(parameters=asked[0], task=asked[1], **result)
        self._trials.append(
            imported_trial(self._definition, row) | {"origin": self._origins.pop(0)}
        )
        guards = self._definition.goals.guards
        amounts = guards.amounts([row.parts])
        self._limits = self._limits or guards.limits(amounts, amounts)
        self._broken_guards.append(len(list(breaches(self._limits, amounts))))

    def widen(self, parameters: Sequence[Mapping[str, Any]]) -> None:
        """The same parameters in the same order, each with at least the values that it had."""
        spec = StudySpec.model_validate(self._submitted | {"parameters": parameters})
        changed = spec.parameters_unlike(self._definition.spec)
        openings = openings_of(self._definition.space, spec.make_space(), changed)
        past = Past(openings=openings, opened_after=len(self._trials))
        self._definition = Definition.of(spec.filled(warm=False), past)
        self.problem = problem_of(self._definition)
        self._optimizer, self._state = optimizer_for(self.problem, torch.device("cpu")), None

    def add(self, asked: Asked, result: Mapping[str, Any]) -> None:
        """A result that was not asked for."""
        self._origins.insert(0, "imported")
        self.tell(asked, result)

    def best(self) -> list[Asked]:
        return [self.named(each.point) for each in self._optimizer.recommend(self.request())]

    def best_with_prediction(self) -> tuple[Asked, Prediction]:
        """Of a single objective, with its sign turned so that higher is better."""
        (best,) = self._optimizer.recommend(self.request())
        return self.named(best.point), best.predictions[0]

    def advises_to_stop(self) -> bool:
        advice = self._optimizer.explain(self.request()).advice
        return advice is not None and advice.stop

    def named(self, point: Point) -> Asked:
        space = self._definition.space
        return space.configuration_of(space.settings_at(point)), space.task_at(point)

    def request(self, count: int = 1) -> Request:
        definition, goals = self._definition, self._definition.goals
        history = history_of(definition, self._trials)
        history = replace(history, broken_guards=np.array(self._broken_guards, np.int64))
        bounds = goals.bounds(self._trials[0]["metrics"] if self._trials else None)
        by_task = [self._limits] * max(1, len(definition.space.tasks))
        guards = guards_in_columns(by_task, goals.part_signs, definition.nodes)
        known = history, count, len(self._trials), self._state, goals.in_columns([bounds])
        return Request(*known, guards=guards)

    def _as_earlier(self) -> EarlierStudy:
        spec = self._definition.spec
        names = [parameter.name for parameter in spec.parameters]
        return EarlierStudy(names, spec.objectives, None, self._trials)


def local_study(case: Case, seed: int, **fields: Any) -> LocalStudy:
    return LocalStudy(**(case.spec | fields), seed=seed)
