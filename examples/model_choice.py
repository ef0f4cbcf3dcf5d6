"""Choose and tune a scikit-learn classifier, and widen a range halfway.

Each model has its own parameters, so a trial holds only those of the model that it tries.
"""

import os
import uuid
from typing import Any

import typer
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from nextbest_client import Client, Study, categorical, integer, real

IMAGES, DIGITS = (each[:600] for each in load_digits(return_X_y=True))
FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)
MODELS = {"svm": SVC, "neighbours": KNeighborsClassifier, "tree": DecisionTreeClassifier}


def space(least_gamma: float) -> list[dict[str, Any]]:
    return [
        categorical("model", MODELS.keys()),
        real("C", 0.01, 1000, log=True, when={"model": "svm"}),
        categorical("kernel", ["rbf", "linear"], when={"model": "svm"}),
        real("gamma", least_gamma, 1, log=True, when={"kernel": "rbf"}),
        integer("n_neighbors", 1, 50, log=True, when={"model": "neighbours"}),
        categorical("weights", ["uniform", "distance"], when={"model": "neighbours"}),
        integer("max_depth", 2, 20, when={"model": "tree"}),
    ]


def error(parameters: dict[str, Any]) -> float:
    """The share of the images that are misread, in three-fold cross-validation."""
    settings = {name: value for name, value in parameters.items() if name != "model"}
    seed = {"random_state": 0} if parameters["model"] == "tree" else {}
    model = MODELS[parameters["model"]](**settings, **seed)
    return float(1 - cross_val_score(model, IMAGES, DIGITS, cv=FOLDS).mean())


def report(study: Study) -> None:
    if (best := study.best()) and best.metrics:
        print(f"Trial {best.trial} has an error of {best.metrics['error']:.4f}: {best.parameters}")


def optimise(client: Client, trials: int) -> None:
    name = f"digits-{uuid.uuid4().hex[:8]}"
    study = client.create_study(name, space(least_gamma=0.01), {"error": "minimize"}, seed=0)
    study.optimize(error, trials // 2)
    report(study)

    # That range suits pixels from 0 to 1, but these go up to 16.
    study.update(parameters=space(least_gamma=1e-5))
    print(f"Widened gamma in {name}, which keeps its {study.counts['complete']} results.")
    study.optimize(error, trials - trials // 2)
    report(study)


def main(trials: int = 60) -> None:
    url = os.environ.get("NEXTBEST_URL")
    with Client(url) if url else Client.local("examples.db", workers=1) as client:
        optimise(client, trials)


if __name__ == "__main__":
    typer.run(main)
