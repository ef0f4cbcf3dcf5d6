"""A guarded plan's stages, simulated and planned again until all are safe."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from benchmarks import report
from nextbest.problems.radio import GuardedProblem
from nextbest.problems.radio.guarded import KEPT_COVERAGE
from nextbest_client import Change, Plan, Study, Trial

MAX_ROUNDS = 20
MAX_CHECKED = 200
"""Changes. Each takes a simulation for each stage."""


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
        return max(self.costs) / float(np.mean(self.costs)) if self.costs else 1.0


def roll_out(study: Study, problem: GuardedProblem, stages: int) -> Rollout:
    """Its trials are then excluded, so that the study can be rolled out in another way."""
    rounds, trials = 0, list[Trial]()
    plan = study.plan(stages=stages)
    while unchecked := [each.parameters for each in plan.stages if each.metrics is None]:
        if (rounds := rounds + 1) > MAX_ROUNDS:
            raise RuntimeError("the stages do not settle")
        trials += study.import_trials({"parameters": own, **problem.tell(own)} for own in unchecked)
        plan = study.plan(stages=stages)
    for trial in trials:
        trial.exclude()
    if any(_breaks(problem, each.parameters) for each in plan.stages):
        raise RuntimeError("the service has offered a simulated stage that breaks a guard")
    gains = [problem.gain(each.parameters) for each in plan.stages]
    checked = plan.changes if len(plan.changes) <= MAX_CHECKED else []
    needed = _needed(problem, plan, checked)
    marked = {change.parameter for change in checked if change.protects}
    return Rollout(
        rounds,
        len(trials),
        [each.cost for each in plan.stages],
        [gain / gains[-1] for gain in gains],
        len(needed),
        len(marked),
        len(needed & marked),
    )


def _needed(problem: GuardedProblem, plan: Plan, changes: list[Change]) -> set[str]:
    return {
        change.parameter
        for change in changes
        if any(
            _breaks(problem, each.parameters | {change.parameter: change.live})
            for each in plan.stages
            if each.stage >= (change.stage or 1)
        )
    }


def _breaks(problem: GuardedProblem, configuration: dict[str, float]) -> bool:
    return bool(problem.kept_coverage(configuration).min() < KEPT_COVERAGE)


def stages_table(rollouts: Mapping[tuple[str, int], list[Rollout]]) -> list[str]:
    """By the network's title and the stages that were asked for."""
    lines = []
    for (title, stages), runs in rollouts.items():
        rounds, whole = [run.rounds for run in runs], [r for r in runs if len(r.gains) == stages]
        gains = np.mean([run.gains for run in whole], axis=0) if whole else []
        lines.append(
            [
                title,
                str(stages),
                f"{len(whole)} of {len(runs)}",
                f"{np.mean(rounds):.1f} ({max(rounds)})",
                f"{max(run.unevenness for run in runs):.2f}",
                ", ".join(f"{gain:.0%}" for gain in gains),
            ]
        )
    header = ["Network", "Stages", "Runs that kept all", "Rounds (most)"]
    header += ["Costliest stage over the mean, at worst", "Share of the gain after each"]
    every = [run for runs in rollouts.values() for run in runs]
    needed, marked, found = np.sum([(run.needed, run.marked, run.found) for run in every], axis=0)
    protects = (
        f"In plans of up to {MAX_CHECKED} changes, leaving one out broke a guard in {needed:,} "
        f"cases. Of those, {found:,} had a `protects`, as did {marked - found:,} other changes."
    )
    return [report.table(header, lines), protects]
