"""Whether a plan tells a true gain from noise that nobody has declared."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from benchmarks.playing import asked, new_study_name
from benchmarks.regret import Floats
from nextbest.problems.streams import Purpose, stream
from nextbest_client import Client, integer, real

NAMES, HIGH = "abcde", 10
TRIALS, SHORT_BY, CANDIDATES = 45, 3.0, 4000
DEPTHS = (4.0, 100.0)
"""A parameter's whole range costs from so many noise sds to so many, log-uniformly."""


@dataclass(frozen=True)
class Bowl:
    """Its optimum is 0, and its noise has an sd of 1."""

    top: Floats
    curvature: Floats

    def value(self, configuration: Mapping[str, float]) -> float:
        offsets = (np.array([configuration[name] for name in NAMES]) - self.top) / HIGH
        return -float(offsets @ self.curvature @ offsets)


def judge_plan(client: Client, continuous: bool, is_short: bool, seed: int) -> dict[str, bool]:
    """Whether it claims a gain without doubt, and whether it truly gains."""
    rng, size = stream(seed), len(NAMES)

    def draw(low: float, high: float) -> Floats:
        numbers: Floats = rng.uniform(low, high, size)
        return numbers if continuous else numbers.round()

    def named(numbers: Floats) -> dict[str, float]:
        return dict(zip(NAMES, numbers.tolist(), strict=True))

    mixing = np.eye(size) + rng.normal(scale=0.15, size=(size, size))
    bowl = Bowl(draw(2, 8), np.exp(rng.uniform(*np.log(DEPTHS))) * mixing @ mixing.T)
    live = named(bowl.top)
    if is_short:
        others = (named(draw(0, HIGH)) for _ in range(CANDIDATES))
        live = min(others, key=lambda each: abs(bowl.value(each) + SHORT_BY))
    parameters = [(real if continuous else integer)(name, 0, HIGH) for name in NAMES]
    study = client.create_study(
        new_study_name(), parameters, {"value": "maximize"}, baseline=live, seed=seed
    )
    noise = stream(seed, Purpose.NOISE)
    for trial in asked(study, TRIALS):
        trial.tell(bowl.value(trial.parameters) + noise.normal())
    plan = study.plan()
    return {
        "claims": bool(plan.changes) and plan.message is None,
        "gains": bowl.value(plan.result.parameters) > bowl.value(live),
    }
