"""Simulators that spoil results, crash, are noisy in places, or are flat on one side."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

import numpy as np

from benchmarks.cases import misbehaving
from benchmarks.cases.misbehaving import ONE_IN, Shape, Simulator, Space
from benchmarks.methods.local_study import LocalStudy
from benchmarks.rows import Method, Options, Row, entry, ours

CHECK_FROM, CHECK_EVERY = 24, 4
FIGURES = [
    entry("Regret", ".4f"),
    entry("Crashed", ".0%"),
    entry("Trapped", ".0%"),
    entry("Advised to stop there", ".0%"),
    entry("Most sd off", ".1f", np.max),
]


@dataclass(frozen=True)
class Setup:
    simulator: Callable[[int], Simulator]
    batch: int = 1
    noisy: bool = False
    #: What is told where there is no result.
    status: str = "failed"
    #: Whether the advice to stop is read, while the best result lies in the trap.
    asks_advice: bool = False

    def play(self, seed: int, trials: int) -> dict[str, float]:
        simulator = self.simulator(seed)
        space, crashes, stops = simulator.space, [], False
        objectives = {"value": "minimize"}
        study = LocalStudy(
            parameters=space.parameters, objectives=objectives, noisy=self.noisy, seed=seed
        )
        for first in range(0, trials, self.batch):
            for place, asked in enumerate(study.ask(self.batch), first):
                at = space.position(asked[0])
                crashes.append(bool(simulator.margin(at) < 0))
                value = float(simulator.truth(at)) + simulator.error(at, place)
                study.tell(asked, {"status": self.status} if crashes[-1] else {"value": value})
            is_due = (
                self.asks_advice and len(crashes) >= CHECK_FROM and not len(crashes) % CHECK_EVERY
            )
            if is_due and simulator.is_trap(space.position(study.best()[0][0])):
                stops |= study.advises_to_stop()
        best, prediction = study.best_with_prediction()
        at, late = space.position(best[0]), crashes[study.initial_trials :]
        truth = float(simulator.truth(at))
        return {
            "value": truth,
            "Regret": simulator.regret(at),
            "Crashed": sum(late) / len(late),
            "Trapped": bool(simulator.is_trap(at)),
            "Advised to stop there": stops,
            # The optimiser maximises, so it predicts the value's negative.
            "Most sd off": abs(prediction.mean + truth) / max(prediction.sd, 1e-12),
        }


def rows(_: Options) -> list[Row]:
    return [*_noise_rows(), *_crash_rows(), *_flat_rows()]


def _row(key: str, setup: Setup, trials: int, *rivals: Method) -> Row:
    return Row(key, 12, trials, [ours(setup.play), *rivals], FIGURES)


def _noise_rows() -> list[Row]:
    found = []
    for name, space in {"discrete": Space((5,) * 8), "mixed": Space((0,) * 6 + (5,))}.items():
        for kind, sign, noisy in (("bad", 1, False), ("good", -1, True)):
            spoilt = Setup(partial(misbehaving.spoilt, sign, space), noisy=noisy)
            # It has as many trials as the other has unspoilt ones.
            clean = Setup(partial(misbehaving.clean, space), noisy=noisy).play
            rival = Method("clean", "Clean", clean, evaluations=45 - 45 // ONE_IN)
            found.append(_row(f"spoilt-{kind}-{name}", spoilt, 45, rival))
        uneven = Setup(partial(misbehaving.unevenly_noisy, space), noisy=True)
        found.append(_row(f"uneven-{name}", uneven, 60))
    return found


def _crash_rows() -> list[Row]:
    def any_shape(space: Space, seed: int) -> Simulator:
        shapes = get_args(Shape)
        return misbehaving.crashing(shapes[seed % len(shapes)], space, seed)

    return [
        _row(
            f"crash-{status}-{name}{end}",
            Setup(partial(any_shape, Space(levels)), batch, status=status),
            60,
        )
        for status in ("failed", "infeasible")
        for name, levels in {"discrete": (9,) * 4, "mixed": (0, 0, 9, 9), "real": (0,) * 3}.items()
        for end, batch in (("", 1), ("-batches", 4))
    ]


def _flat_rows() -> list[Row]:
    def flat(levels: int, switch: int, noise: float = 0.0) -> Setup:
        """With 2 to 6 other parameters. Without a `switch`, the first is like them."""

        def simulator(seed: int) -> Simulator:
            space = Space((switch or levels, *[levels] * (2 + seed % 5)), has_switch=bool(switch))
            return misbehaving.flat(space, seed, noise)

        return Setup(simulator, asks_advice=True)

    return [
        row
        for name, levels in {"discrete": 7, "real": 0}.items()
        for row in (
            _row(f"flat-{name}", flat(levels, 2), 40),
            _row(f"flat-{name}-batches", replace(flat(levels, 2), batch=4), 40),
            _row(f"flat-{name}-four-way", flat(levels, 4), 60),
            _row(f"flat-{name}-no-switch", flat(levels, 0), 60),
            _row(f"flat-{name}-jitter", flat(levels, 2, 0.01), 40),
        )
    ]
