"""Find the tilts at which a network's coverage can rise only at the cost of its capacity."""

import os
import uuid

import typer

from nextbest.problems.radio import TILTS, RadioNetwork
from nextbest_client import Client, ordinal


def optimise(client: Client, trials: int) -> None:
    network = RadioNetwork(seed=0)
    study = client.create_study(
        f"trade-off-{uuid.uuid4().hex[:8]}",
        [ordinal(cell, TILTS) for cell in network.cells],
        objectives={"coverage": "maximize", "capacity": "maximize"},
        graph=network.graph,
        seed=0,
    )
    for _ in range(trials):
        if trial := study.ask():
            kpis = network.kpis(trial.parameters)
            trial.tell({"coverage": kpis.coverage, "capacity": kpis.capacity})
    print("Trial  Coverage  Capacity  Tilts")
    for best in study.all_best():
        if metrics := best.metrics:
            tilts = " ".join(f"{tilt:2}" for tilt in best.parameters.values())
            print(
                f"{best.trial:5}  {metrics['coverage']:8.4f}  {metrics['capacity']:8.4f}  {tilts}"
            )


def main(trials: int = 60) -> None:
    url = os.environ.get("NEXTBEST_URL")
    with Client(url) if url else Client.local("examples.db", workers=1) as client:
        optimise(client, trials)


if __name__ == "__main__":
    typer.run(main)
