"""Raise a network's capacity by a few small changes of tilt, and lose no coverage."""

import os
import uuid

import typer

from nextbest.problems.radio import TILTS, RadioNetwork
from nextbest_client import Client, linear, max_changes, max_step, metric_limit, ordinal


def optimise(client: Client, trials: int) -> None:
    network = RadioNetwork(seed=0)
    live = network.live_tilts
    study = client.create_study(
        f"safe-changes-{uuid.uuid4().hex[:8]}",
        [ordinal(cell, TILTS) for cell in network.cells],
        objectives={"capacity": "maximize"},
        graph=network.graph,
        baseline=live,
        constraints=[
            max_changes(4),
            max_step(3),
            linear(dict.fromkeys(live, 1), at_most=sum(live.values())),
            metric_limit("coverage", at_least=1, relative=True),
        ],
        seed=0,
    )
    for _ in range(trials):
        if trial := study.ask():
            kpis = network.kpis(trial.parameters)
            trial.tell({"capacity": kpis.capacity, "coverage": kpis.coverage})
    best = study.best()
    tilts = best.parameters if best else live
    for label, kpis in ("Live", network.kpis(live)), ("Best", network.kpis(tilts)):
        print(f"{label}: capacity {kpis.capacity:.4f}, coverage {kpis.coverage:.4f}")
    for cell, tilt in tilts.items():
        if tilt != live[cell]:
            print(f"{cell}: from {live[cell]} to {tilt} degrees")


def main(trials: int = 40) -> None:
    url = os.environ.get("NEXTBEST_URL")
    with Client(url) if url else Client.local("examples.db", workers=1) as client:
        optimise(client, trials)


if __name__ == "__main__":
    typer.run(main)
