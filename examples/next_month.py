"""Tune 12 antennas, let a month pass, and tune them again with and without the first study."""

import math
import os
import uuid

import typer

from nextbest.problems.radio import TILTS, RadioNetwork, with_changed_cells, with_shifted_traffic
from nextbest_client import Client, Study, ordinal


def tune(
    client: Client, title: str, network: RadioNetwork, trials: int, earlier: Study | None = None
) -> Study:
    study = client.create_study(
        f"month-{uuid.uuid4().hex[:8]}",
        [ordinal(cell, TILTS) for cell in network.cells],
        objectives={"reward": "maximize"},
        graph=network.graph,
        warm_start=earlier,
        seed=0,
    )
    study.optimize(network.reward, trials)
    if (best := study.best()) and best.metrics:
        print(f"{title}: reward {best.metrics['reward']:.4f} after {trials} trials")
    return study


def main(trials: int = 60) -> None:
    network = RadioNetwork(seed=0)
    later = with_shifted_traffic(with_changed_cells(network, seed=0), seed=0)
    url = os.environ.get("NEXTBEST_URL")
    with Client(url) if url else Client.local("examples.db", workers=1) as client:
        first = tune(client, "This month", network, trials)
        fewer = math.ceil(trials / 4)
        tune(client, "Next month, from nothing", later, fewer)
        tune(client, "Next month, warm-started", later, fewer, first)


if __name__ == "__main__":
    typer.run(main)
