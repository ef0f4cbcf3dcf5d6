"""Spaces with branches: choices among scikit-learn's models, and synthetic trees. All minimise."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from typing import Any

import numpy as np

from benchmarks.cases import Case, Configuration, Parameter, single


@dataclass(frozen=True)
class Branching:
    #: As in a spec, each after its parents.
    parameters: Sequence[Parameter]
    evaluate: Callable[[Configuration], float]
    #: None where it is not known.
    minimum: float | None = None

    @property
    def case(self) -> Case:
        return single(self.parameters, self.evaluate, "minimize")


def _labels(name: str, values: Any, **when: list[Any]) -> Parameter:
    return {"name": name, "type": "categorical", "values": list(values), "when": when}


def _real(name: str, low: float, high: float, log: bool = False, /, **when: list[Any]) -> Parameter:
    return {"name": name, "type": "float", "low": low, "high": high, "log": log, "when": when}


def _whole(name: str, low: int, high: int, **when: list[Any]) -> Parameter:
    return {"name": name, "type": "integer", "low": low, "high": high, "when": when}


def jenatton(seed: int) -> Branching:
    """The tree of Jenatton et al. (2017): four leaves, in pairs that share a parameter.

    Each seed moves the leaves' optima off the centre, and picks the best leaf.
    """
    rng = np.random.default_rng(seed)
    centres, floors = rng.uniform(-0.6, 0.6, 4), rng.permutation([0.1, 0.2, 0.3, 0.4])
    parameters = [_labels("side", (0, 1))]
    for side in (0, 1):
        parameters += [_labels(f"leaf{side}", (0, 1), side=[side])]
        parameters += [_real(f"shared{side}", 0, 1, side=[side])]
        parameters += [_real(f"x{2 * side + n}", -1, 1, **{f"leaf{side}": [n]}) for n in (0, 1)]

    def evaluate(at: Configuration) -> float:
        leaf = 2 * at["side"] + at[f"leaf{at['side']}"]
        own = (at[f"x{leaf}"] - centres[leaf]) ** 2 + floors[leaf]
        return float(own + at[f"shared{at['side']}"])

    return Branching(parameters, evaluate, 0.1)


def deceptive_tree(seed: int, levels: int | None = None) -> Branching:
    """Four branches, two of which branch again, and two parameters that all of them share.

    Each leaf is a tilted well. The deepest is also the steepest, and so is among the worst at
    typical settings. With `levels`, each parameter has that many values.
    """
    rng, numbers = np.random.default_rng(seed), count()
    parameters: list[Parameter] = []

    def add(how_many: int, **when: list[Any]) -> list[str]:
        names = [f"x{next(numbers)}" for _ in range(how_many)]
        for name in names:
            parameters.append(
                _whole(name, 0, levels - 1, **when) if levels else _real(name, 0, 1, **when)
            )
        return names

    shared = add(2)
    leaves: dict[tuple[str, int | None], list[str]] = {}
    parameters.append(_labels("kind", "abcd"))
    for kind, forks in zip("abcd", rng.permutation([1, 1, 2, 3]), strict=True):
        own = add(int(rng.integers(1, 3) + (forks == 1)), kind=[kind])
        if forks == 1:
            leaves[kind, None] = own
            continue
        parameters.append(_labels(f"{kind}.form", range(forks), kind=[kind]))
        for form in range(forks):
            leaves[kind, form] = own + add(int(rng.integers(3)), **{f"{kind}.form": [form]})

    span = levels - 1 if levels else 1

    def somewhere(size: int) -> Any:
        return rng.integers(span + 1, size=size) / span if levels else rng.uniform(0.1, 0.9, size)

    floors = rng.permutation([0, *rng.uniform(0.1, 0.6, len(leaves) - 1)])
    wells = {
        leaf: (
            floor,
            rng.uniform(0.4, 1.2) if floor else 2.0,
            somewhere(len(names)),
            np.linalg.qr(rng.normal(size=(len(names),) * 2))[0] * rng.uniform(1.5, 4, len(names)),
        )
        for (leaf, names), floor in zip(leaves.items(), floors, strict=True)
    }
    shared_centre = somewhere(2)

    def evaluate(at: Configuration) -> float:
        leaf = at["kind"], at.get(f"{at['kind']}.form")
        floor, height, centre, tilt = wells[leaf]
        own, common = (np.array([at[n] for n in names]) / span for names in (leaves[leaf], shared))
        squares = np.square((own - centre) @ tilt).sum()
        return float(
            floor + height * squares / (1 + squares) + np.square(common - shared_centre).sum()
        )

    return Branching(parameters, evaluate, 0.0)


MODELS = [
    _labels("scaler", ("none", "standard", "minmax")),
    _labels("model", ("svm", "neighbours", "tree", "ridge")),
    _real("C", 1e-3, 1e3, True, model=["svm"]),
    _labels("kernel", ("rbf", "poly", "sigmoid"), model=["svm"]),
    _real("gamma", 1e-5, 10, True, kernel=["rbf", "poly", "sigmoid"]),
    _whole("degree", 2, 5, kernel=["poly"]),
    _real("coef0", -1, 1, kernel=["poly", "sigmoid"]),
    _whole("neighbours", 1, 50, model=["neighbours"]),
    _labels("weights", ("uniform", "distance"), model=["neighbours"]),
    _labels("metric", ("euclidean", "manhattan", "cosine"), model=["neighbours"]),
    _whole("depth", 1, 20, model=["tree"]),
    _whole("leaf", 1, 30, model=["tree"]),
    _real("features", 0.1, 1, model=["tree"]),
    _real("alpha", 1e-4, 1e4, True, model=["ridge"]),
]
TRAINING_ROWS, MAX_ITERATIONS = 200, 5_000


def model_choice(dataset: str, seed: int) -> Branching:
    """A model is fitted to some of the rows, and judged on the others: by its share of errors, or
    by the share of the variance that it leaves."""
    return Branching(MODELS, partial(_validation_loss, dataset))


@cache
def _split(dataset: str) -> tuple[Any, Any, Any, Any]:
    from sklearn import datasets
    from sklearn.model_selection import train_test_split

    rows, targets = getattr(datasets, f"load_{dataset}")(return_X_y=True)
    if targets.dtype.kind == "f":
        targets = (targets - targets.mean()) / targets.std()
    size = min(TRAINING_ROWS, len(rows) // 2)
    split = train_test_split(rows[:1000], targets[:1000], train_size=size, random_state=0)
    return split[0], split[1], split[2], split[3]


def _validation_loss(dataset: str, at: Configuration) -> float:
    from sklearn import linear_model, neighbors, preprocessing, svm, tree
    from sklearn.pipeline import make_pipeline

    rows, other_rows, targets, other_targets = _split(dataset)
    kind = int(targets.dtype.kind == "f")
    if at["model"] == "svm":
        options = {
            name: at[name] for name in ("C", "kernel", "gamma", "degree", "coef0") if name in at
        }
        model = (svm.SVC, svm.SVR)[kind](max_iter=MAX_ITERATIONS, **options)
    elif at["model"] == "neighbours":
        build = (neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor)[kind]
        model = build(at["neighbours"], weights=at["weights"], metric=at["metric"])
    elif at["model"] == "tree":
        model = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)[kind](
            max_depth=at["depth"],
            min_samples_leaf=at["leaf"],
            max_features=at["features"],
            random_state=0,
        )
    else:
        model = (linear_model.RidgeClassifier, linear_model.Ridge)[kind](at["alpha"])
    scalers = {"standard": preprocessing.StandardScaler(), "minmax": preprocessing.MinMaxScaler()}
    pipeline = make_pipeline(scalers.get(at["scaler"]), model)
    with warnings.catch_warnings(action="ignore"):
        try:
            return float(1 - pipeline.fit(rows, targets).score(other_rows, other_targets))
        except ValueError:  # A polynomial kernel has overflowed.
            return 1.0


PROBLEMS: dict[str, Callable[[int], Branching]] = {
    "digits": partial(model_choice, "digits"),
    "diabetes": partial(model_choice, "diabetes"),
    "jenatton": jenatton,
    "deceptive": deceptive_tree,
    "deceptive-discrete": partial(deceptive_tree, levels=7),
}
