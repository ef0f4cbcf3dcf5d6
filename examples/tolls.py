"""A bilevel study: set two tolls for the most revenue, knowing that drivers will reroute."""

import os
import uuid

import typer

from nextbest_client import Client, real
from nextbest_client.bilevel import Bilevel, Level

# Thousands of cars an hour. Those that take neither toll road go through the town.
DEMAND, TOWN_LIMIT = 10.0, 4.0
# The minutes that each way takes when empty, and what a thousand cars add.
WAYS = {"bridge": (10.0, 1.0), "tunnel": (14.0, 0.5), "town": (20.0, 2.0)}
TOLL_ROADS = ("bridge", "tunnel")

Numbers = dict[str, float]


def through_town(cars: Numbers) -> float:
    return DEMAND - sum(cars.values())


def revenue(tolls: Numbers, cars: Numbers) -> float:
    return sum(tolls[f"{road}_toll"] * cars[road] for road in TOLL_ROADS)


def potential(tolls: Numbers, cars: Numbers) -> float:
    """Least where no driver gains by changing ways. A toll counts as that many minutes."""
    loads = cars | {"town": through_town(cars)}
    delays = (loads[way] * (empty + rise * loads[way] / 2) for way, (empty, rise) in WAYS.items())
    return sum(delays) + revenue(tolls, cars)


def optimise(client: Client, trials: int) -> None:
    operator = Level(
        [real(f"{road}_toll", 0, 30) for road in TOLL_ROADS],
        revenue,
        constraints=[lambda tolls, cars: through_town(cars) - TOWN_LIMIT],
        maximize=True,
    )
    drivers = Level(
        [real(road, 0, DEMAND) for road in TOLL_ROADS],
        potential,
        constraints=[lambda tolls, cars: -through_town(cars)],
    )
    problem = Bilevel(operator, drivers)
    study = problem.create_study(client, f"tolls-{uuid.uuid4().hex[:8]}", seed=0)
    study.optimize(problem, trials)
    if (best := study.best()) and best.metrics and best.follower:
        print(f"Best of {trials} trials: a revenue of {best.metrics['leader']:.2f}")
        for road, cars in best.follower["parameters"].items():
            print(f"  {road}: a toll of {best.parameters[f'{road}_toll']:.2f}, {cars:.2f} cars")
    print(f"Calls: {problem.calls.leader} of the leader, {problem.calls.follower} of the follower")


def main(trials: int = 30) -> None:
    url = os.environ.get("NEXTBEST_URL")
    with Client(url) if url else Client.local("examples.db", workers=1) as client:
        optimise(client, trials)


if __name__ == "__main__":
    typer.run(main)
