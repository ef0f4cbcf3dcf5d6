"""Tune the controller of an antenna's tilt motor: three gains, a period and a choice of design."""

import os
import uuid
from typing import Any

import typer

from nextbest_client import Client, categorical, integer, metric_limit, real

PARAMETERS = [
    real("proportional", 0.1, 30, log=True),
    real("integral", 0.01, 30, log=True),
    real("derivative", 0, 3),
    integer("period_ms", 5, 200),
    categorical("windup", ["allowed", "frozen", "clamped"]),
]
WIND_LOAD, MAX_OVERSHOOT = 0.2, 0.05


def step_response(settings: dict[str, Any]) -> dict[str, float]:
    """Five seconds of turning the antenna by one degree, against the wind."""
    angle = speed = summed = drive = lag = highest = 0.0
    period = settings["period_ms"]
    for millisecond in range(5000):
        if millisecond % period == 0:
            if settings["windup"] != "frozen" or abs(drive) < 1:
                summed += settings["integral"] * (1 - angle) * period / 1000
            if settings["windup"] == "clamped":
                summed = min(max(summed, -0.5), 0.5)
            wanted = settings["proportional"] * (1 - angle) - settings["derivative"] * speed
            drive = min(max(wanted + summed, -1), 1)
        speed += (4 * (drive - WIND_LOAD) - speed) / 1000
        angle += speed / 1000
        lag += abs(1 - angle) / 1000
        highest = max(highest, angle)
    return {"lag": lag, "overshoot": highest - 1}


def optimise(client: Client, trials: int) -> None:
    study = client.create_study(
        f"controller-{uuid.uuid4().hex[:8]}",
        PARAMETERS,
        objectives={"lag": "minimize"},
        constraints=[metric_limit("overshoot", at_most=MAX_OVERSHOOT)],
        seed=0,
    )
    study.optimize(step_response, trials)
    if (best := study.best()) and best.metrics:
        print(f"Best of {trials} trials: a lag of {best.metrics['lag']:.3f} degree-seconds")
        for name, value in best.parameters.items():
            print(f"  {name}: {value:.3g}" if isinstance(value, float) else f"  {name}: {value}")
    else:
        print("Every trial overshot too far.")


def main(trials: int = 40) -> None:
    url = os.environ.get("NEXTBEST_URL")
    with Client(url) if url else Client.local("examples.db", workers=1) as client:
        optimise(client, trials)


if __name__ == "__main__":
    typer.run(main)
