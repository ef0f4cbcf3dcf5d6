"""A bilevel study whose follower is a discrete black box, solved by a study of its own.

A tower company prices power. Its tenant answers with a power level for each of three cells.
"""

import math
import os
import uuid
from typing import Any

import typer

from nextbest_client import Client, ordinal, real

USERS = {"north": 30, "east": 18, "south": 8}
WATTS = [ordinal(cell, [0, 5, 10, 20, 40]) for cell in USERS]
COST_PER_WATT = 0.2


def tenant_profit(price: float, watts: dict[str, int]) -> float:
    """Stands for a simulator: each cell's power serves its own users, and disturbs the others'."""
    total = sum(watts.values())
    ratios = {cell: watts[cell] / (4 + 0.1 * (total - watts[cell])) for cell in USERS}
    return sum(USERS[cell] * math.log1p(ratios[cell]) for cell in USERS) - price * total


def tenant_answer(
    client: Client, price: float, start: dict[str, int] | None, trials: int
) -> dict[str, Any]:
    """The `follower` of a tell. The search begins with the answer to the nearest earlier price."""
    study = client.create_study(
        f"tenant-{uuid.uuid4().hex}",
        WATTS,
        objectives={"profit": "maximize"},
        baseline=start,
        algorithm={"initial_trials": 4},
        seed=0,
    )
    try:
        study.optimize(lambda watts: tenant_profit(price, watts), trials, progress=False)
        best = study.best()
    finally:
        study.delete()
    if best is None or best.metrics is None:
        raise RuntimeError("The tenant's study has no result.")
    return {"parameters": best.parameters, "value": best.metrics["profit"]}


def optimise(client: Client, trials: int, follower_trials: int) -> None:
    def margin(parameters: dict[str, Any], follower_start: dict[str, int] | None) -> dict[str, Any]:
        price = parameters["price"]
        answer = tenant_answer(client, price, follower_start, follower_trials)
        sold = sum(answer["parameters"].values())
        return {"value": (price - COST_PER_WATT) * sold, "follower": answer}

    study = client.create_study(
        f"tower-{uuid.uuid4().hex[:8]}",
        [real("price", COST_PER_WATT, 4)],
        objectives={"margin": "maximize"},
        follower=WATTS,
        seed=0,
    )
    study.optimize(margin, trials)
    if (best := study.best()) and best.metrics and best.follower:
        print(f"Best of {trials} trials: a margin of {best.metrics['margin']:.2f}")
        print(f"At {best.parameters['price']:.2f} a watt, the tenant buys", end=" ")
        print(", ".join(f"{cell} {watts}" for cell, watts in best.follower["parameters"].items()))


def main(trials: int = 12, follower_trials: int = 20) -> None:
    url = os.environ.get("NEXTBEST_URL")
    with Client(url) if url else Client.local("examples.db", workers=1) as client:
        optimise(client, trials, follower_trials)


if __name__ == "__main__":
    typer.run(main)
