"""Training runs with curves: a table of real ones, and a family whose best runs start slowest."""

import gzip
import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cases import Parameter
from benchmarks.estimates import Floats
from nextbest_client import ordinal, real

EPOCHS = 40
NOISE = 0.004


@dataclass(frozen=True)
class Trained:
    curve: Floats
    """The loss after each step, from 1."""
    result: float
    """What is told of a run that ends."""
    regret: float
    """Of that result, without its noise."""


@dataclass(frozen=True)
class Training:
    parameters: Sequence[Parameter]
    train: Callable[[Mapping[str, Any]], Trained]


def translation(path: Path, seed: int) -> Training:
    """The result is a curve's lowest perplexity. The seed picks among a configuration's runs."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        runs = [json.loads(line) for line in file]
    values = {
        name: sorted({run["hyperparams"][name] for run in runs}) for name in runs[0]["hyperparams"]
    }
    levels = {name: own for name, own in values.items() if len(own) > 1}
    repeats = defaultdict(list)
    for run in runs:
        repeats[tuple(run["hyperparams"][name] for name in levels)].append(run["perplexity_curve"])
    rng = np.random.default_rng(seed)
    curves = {key: np.array(own[rng.integers(len(own))]) for key, own in repeats.items()}
    lowest = min(curve.min() for curve in curves.values())

    def train(parameters: Mapping[str, Any]) -> Trained:
        curve = curves[tuple(parameters[name] for name in levels)]
        return Trained(curve, float(curve.min()), float(curve.min() - lowest))

    return Training([ordinal(name, own) for name, own in levels.items()], train)


def slow_starters(seed: int) -> Training:
    """The result is the last loss. A low `rate` ends best, and takes up to eight times as long."""
    rng = np.random.default_rng(seed)
    names = ["rate", "decay", "width", "dropout", "momentum"]
    best = np.append(rng.uniform(0.1, 0.3), rng.uniform(0.15, 0.85, len(names) - 1))
    weights, delay = np.append(1.0, rng.uniform(0.3, 1.5, len(names) - 1)), rng.uniform(1, 2)
    steps = np.arange(1, EPOCHS + 1)

    def train(parameters: Mapping[str, Any]) -> Trained:
        at = np.array([parameters[name] for name in names])
        regret = 1.2 * float(1 - np.exp(-weights @ (at - best) ** 2))
        time = 12 * 8 ** -at[0] * np.exp(0.4 * (at[2] - 0.5))
        left = np.exp(-((steps / time) ** delay))
        left = (left - left[-1]) / (1 - left[-1])
        curve = (0.3 + regret) * (1 - left) + 2.3 * left
        noise = np.random.default_rng([seed, *(at * 2**32).astype(int)]).normal(0, NOISE, EPOCHS)
        return Trained(curve + noise, float(curve[-1] + noise[-1]), regret)

    return Training([real(name, 0, 1) for name in names], train)
