"""One study on a simulator that misbehaves, and what came of it."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.misbehaving.simulators import Simulator
from benchmarks.regression.local_study import LocalStudy

Figures = dict[str, float]

CHECK_FROM, CHECK_EVERY = 24, 4


@dataclass(frozen=True)
class Setup:
    simulator: Callable[[int], Simulator]
    trials: int
    batch: int = 1
    noisy: bool = False
    #: What is told where there is no result.
    status: str = "failed"
    #: Whether the advice to stop is read, while the best result lies in the trap.
    asks_advice: bool = False


def play(setup: Setup, seed: int) -> Figures:
    simulator = setup.simulator(seed)
    space, crashes, stops = simulator.space, [], False
    study = LocalStudy(
        parameters=space.parameters, objectives={"value": "minimize"}, noisy=setup.noisy, seed=seed
    )
    for first in range(0, setup.trials, setup.batch):
        for place, asked in enumerate(study.ask(setup.batch), first):
            at = space.position(asked[0])
            crashes.append(bool(simulator.margin(at) < 0))
            value = float(simulator.truth(at)) + simulator.error(at, place)
            study.tell(asked, {"status": setup.status} if crashes[-1] else {"value": value})
        is_due = len(crashes) >= CHECK_FROM and len(crashes) % CHECK_EVERY == 0
        if setup.asks_advice and is_due and simulator.is_trap(space.position(study.best()[0][0])):
            stops |= study.advises_to_stop()
    best, prediction = study.best_with_prediction()
    at, late = space.position(best[0]), crashes[study.initial_trials :]
    truth = float(simulator.truth(at))
    return {
        "value": truth,
        "regret": simulator.regret(at),
        "crashed": sum(late) / len(late),
        "trapped": float(simulator.is_trap(at)),
        "stops": float(stops),
        # The optimiser maximises, so it predicts the value's negative.
        "sds_off": abs(prediction.mean + truth) / max(prediction.sd, 1e-12),
    }
