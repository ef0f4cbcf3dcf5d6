"""Raise capacity by tilt and power while no area loses coverage, in nights that are each safe."""

import os
import uuid
from typing import Any

import typer

from nextbest.problems.radio import TILTS, AreaNetwork
from nextbest_client import Client, group, metric_limit, ordinal

POWERS_DBM = (37, 40, 43, 46)


def optimise(client: Client, cells: int, trials: int) -> None:
    network = AreaNetwork.drawn(seed=0, cells=cells, bands=2)
    parameters, live, groups = dict[str, Any](), dict[str, float](), []
    for cell in network.cells:
        # One motor tilts both bands, so its parameter is in two groups.
        tilt, power = f"{cell.motor}.tilt", f"{cell.name}.power"
        parameters |= {tilt: ordinal(tilt, TILTS), power: ordinal(power, POWERS_DBM)}
        live |= {tilt: cell.tilt, power: cell.power}
        position = {"latitude": cell.latitude, "longitude": cell.longitude, "azimuth": cell.azimuth}
        groups.append(group(cell.name, [tilt, power], **position))

    def simulate(values: dict[str, float]) -> dict[str, Any]:
        """{"metrics": {"coverage": ..., "capacity": ...}, "parts": {CELL: the same}}"""
        return network.kpis(network.settings(values)).tell(network.names)

    # With no graph, the cells' positions say which are neighbours.
    study = client.create_study(
        f"guarded-areas-{uuid.uuid4().hex[:8]}",
        list(parameters.values()),
        objectives={"capacity": "maximize"},
        groups=groups,
        baseline=live,
        constraints=[metric_limit("coverage", at_least=0.98, relative=True, each=True)],
        seed=0,
    )
    study.optimize(simulate, trials)
    plan = study.check_plan(simulate, stages=2)
    print(f"Live: capacity {(plan.baseline.metrics or {})['capacity']:.4f}")
    for stage in plan.stages:
        print(f"Night {stage.stage}: capacity {(stage.metrics or {})['capacity']:.4f}")
        for change in plan.changes:
            if change.stage == stage.stage:
                print(f"  {change.parameter}: from {change.live} to {change.new}")


def main(cells: int = 42, trials: int = 60) -> None:
    url = os.environ.get("NEXTBEST_URL")
    with Client(url) if url else Client.local("examples.db", workers=1) as client:
        optimise(client, cells, trials)


if __name__ == "__main__":
    typer.run(main)
