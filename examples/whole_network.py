"""Tune every antenna of a simulated network, telling each cell's own KPI with each result."""

import os
import uuid
from typing import Any

import typer

from nextbest.problems.radio import TILTS, RadioNetwork
from nextbest_client import Client, ordinal


def optimise(client: Client, cells: int, trials: int) -> None:
    network = RadioNetwork(seed=0, cells=cells, adjustable=cells)

    def simulate(tilts: dict[str, Any]) -> dict[str, Any]:
        kpis = network.kpis(tilts, by="serving")
        return {"value": kpis.reward, "parts": kpis.parts}

    study = client.create_study(
        f"network-{uuid.uuid4().hex[:8]}",
        [ordinal(cell, TILTS) for cell in network.cells],
        objectives={"reward": "maximize"},
        graph=network.graph,
        baseline=network.live_tilts,
        seed=0,
    )
    study.optimize(simulate, trials)
    print(f"Live tilts of {cells} cells: reward {network.reward(network.live_tilts):.4f}")
    if (best := study.best()) and best.metrics:
        print(f"Best of {trials} trials: reward {best.metrics['reward']:.4f}")


def main(cells: int = 120, trials: int = 60) -> None:
    url = os.environ.get("NEXTBEST_URL")
    with Client(url) if url else Client.local("examples.db", workers=1) as client:
        optimise(client, cells, trials)


if __name__ == "__main__":
    typer.run(main)
