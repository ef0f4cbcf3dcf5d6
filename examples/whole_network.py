"""Tune every antenna of a simulated network, telling each cell's own KPI with each result."""

import argparse
import os
import tempfile
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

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


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=120, help="up to 1,000; default: 120")
    parser.add_argument("--trials", type=int, default=60, help="default: 60")
    arguments = parser.parse_args(argv)
    with ExitStack() as stack:
        if url := os.environ.get("NEXTBEST_URL"):
            client = stack.enter_context(Client(url))
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            client = stack.enter_context(Client.local(folder / "studies.db", workers=1))
        optimise(client, arguments.cells, arguments.trials)


if __name__ == "__main__":
    main()
