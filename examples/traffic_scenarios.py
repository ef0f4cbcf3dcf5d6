"""Tilt 12 antennas for five traffic scenarios: a plan for each, or one plan for the whole week."""

import os
import uuid
from typing import Literal

import typer

from nextbest.problems.radio import TILTS, RadioNetwork
from nextbest.problems.scenarios import SCENARIO_WEIGHTS, traffic_scenarios, weighted_scenario
from nextbest_client import Client, ordinal


def optimise(client: Client, goal: str, trials: int) -> None:
    network = RadioNetwork(seed=0)
    scenarios = traffic_scenarios(network, seed=0)
    items = [{"name": name, "weight": weight} for name, weight in SCENARIO_WEIGHTS.items()]
    study = client.create_study(
        f"scenarios-{uuid.uuid4().hex[:8]}",
        [ordinal(cell, TILTS) for cell in network.cells],
        objectives={"reward": "maximize"},
        graph=network.graph,
        tasks={"goal": goal, "items": items},
        seed=0,
    )
    study.optimize(lambda tilts, task: scenarios[task].reward(tilts), trials)

    for best in study.all_best():
        scenario = scenarios[best.task] if best.task else weighted_scenario(scenarios)
        live, found = scenario.reward(network.live_tilts), scenario.reward(best.parameters)
        source = f"trial {best.trial}" if best.trial else "predicted"
        tilts = " ".join(f"{tilt:2}" for tilt in best.parameters.values())
        print(f"{best.task or 'all week':9}  {tilts}  reward {live:.4f} -> {found:.4f} ({source})")


def main(goal: Literal["per_task", "average"] = "per_task", trials: int = 100) -> None:
    url = os.environ.get("NEXTBEST_URL")
    with Client(url) if url else Client.local("examples.db", workers=1) as client:
        optimise(client, goal, trials)


if __name__ == "__main__":
    typer.run(main)
