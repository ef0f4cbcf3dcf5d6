"""Choose the sequence of a paint shop's jobs, and the heat of its oven, for the shortest day."""

import os
import uuid
from collections.abc import Sequence

import typer

from nextbest_client import Client, ordinal, permutation

# Minutes of sanding, of spraying, and of drying at 60 °C.
JOBS = {
    "bonnet": (35, 20, 50),
    "boot": (10, 25, 45),
    "bumper": (40, 15, 20),
    "door": (25, 40, 60),
    "grille": (5, 30, 15),
    "mirror": (15, 10, 30),
    "roof": (55, 45, 40),
    "sill": (30, 5, 10),
    "spoiler": (20, 35, 55),
    "wing": (45, 30, 25),
}
HEATS = [50, 60, 70, 80, 90]


def day_length(sequence: Sequence[str], heat: int) -> float:
    """A hotter oven dries faster, but has to cool for longer before it can be opened."""
    sanded = sprayed = dried = 0.0
    for job in sequence:
        sanding, spraying, drying = JOBS[job]
        sanded += sanding
        sprayed = max(sprayed, sanded) + spraying
        dried = max(dried, sprayed) + drying * (60 / heat) ** 2 + (heat - 50) ** 2 / 100
    return dried


def optimise(client: Client, trials: int) -> None:
    study = client.create_study(
        f"schedule-{uuid.uuid4().hex[:8]}",
        [permutation("sequence", list(JOBS)), ordinal("heat", HEATS)],
        objectives={"minutes": "minimize"},
        seed=0,
    )
    for _ in range(trials):
        if trial := study.ask():
            trial.tell(day_length(**trial.parameters))
    print(f"In alphabetical order at 60 °C: {day_length(list(JOBS), 60):.0f} minutes")
    if (best := study.best()) and best.metrics:
        print(f"Best of {trials} trials: {best.metrics['minutes']:.0f} minutes")
        print(f"At {best.parameters['heat']} °C: {', '.join(best.parameters['sequence'])}")


def main(trials: int = 50) -> None:
    url = os.environ.get("NEXTBEST_URL")
    with Client(url) if url else Client.local("examples.db", workers=1) as client:
        optimise(client, trials)


if __name__ == "__main__":
    typer.run(main)
