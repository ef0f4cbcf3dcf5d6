"""A guarded plan's stages, simulated and planned again until all are safe."""

from dataclasses import dataclass

import numpy as np

from nextbest.problems.radio import GuardedProblem
from nextbest.problems.radio.guarded import KEPT_COVERAGE
from nextbest_client import Plan, Study, Trial

MAX_ROUNDS = 10


@dataclass(frozen=True)
class Rollout:
    """All by the simulator, and not by the service's own account."""

    rounds: int
    """Of simulation."""
    simulations: int
    costs: list[float]
    """Of each stage that was kept."""
    gains: list[float]
    """The share of the plan's gain after each."""
    needed: int
    """How many changes some guard depends on, after their own stage or a later one."""
    marked: int
    """How many have a `protects`."""
    found: int
    """How many are both."""

    @property
    def unevenness(self) -> float:
        """The costliest stage against the mean."""
        return max(self.costs) / float(np.mean(self.costs))


def roll_out(
    study: Study, problem: GuardedProblem, stages: int, max_changes: float | None = None
) -> Rollout:
    """Its trials are then excluded, so that the study can be rolled out in another way."""
    rounds, trials = 0, list[Trial]()
    plan = study.plan(max_changes, stages=stages)
    while unchecked := [each.parameters for each in plan.stages if each.metrics is None]:
        if (rounds := rounds + 1) > MAX_ROUNDS:
            raise RuntimeError("the stages do not settle")
        trials += study.import_trials({"parameters": own, **problem.tell(own)} for own in unchecked)
        plan = study.plan(max_changes, stages=stages)
    for trial in trials:
        trial.exclude()
    if any(_breaks(problem, each.parameters) for each in plan.stages):
        raise RuntimeError("the service has offered a simulated stage that breaks a guard")
    gains = [problem.gain(each.parameters) for each in plan.stages]
    needed = _needed(problem, plan)
    marked = {change.parameter for change in plan.changes if change.protects}
    return Rollout(
        rounds,
        len(trials),
        [each.cost for each in plan.stages],
        [gain / gains[-1] for gain in gains],
        len(needed),
        len(marked),
        len(needed & marked),
    )


def _needed(problem: GuardedProblem, plan: Plan) -> set[str]:
    """It takes a simulation for each change and stage."""
    return {
        change.parameter
        for change in plan.changes
        if any(
            _breaks(problem, each.parameters | {change.parameter: change.live})
            for each in plan.stages
            if each.stage >= (change.stage or 1)
        )
    }


def _breaks(problem: GuardedProblem, configuration: dict[str, float]) -> bool:
    return bool(problem.kept_coverage(configuration).min() < KEPT_COVERAGE)
