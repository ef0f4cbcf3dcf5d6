"""A choice among models as a conditional space, and activity by plain reading of `when`."""

from tests.support.histories import drawn

SVM = {"model": ["svm"]}
MODELS = [
    {"name": "cost", "type": "float", "low": 0, "high": 1, "when": SVM},
    {"name": "model", "type": "categorical", "values": ["svm", "forest", "bayes"]},
    {"name": "kernel", "type": "categorical", "values": ["linear", "poly"], "when": SVM},
    {"name": "degree", "type": "integer", "low": 1, "high": 5, "when": {"kernel": ["poly"]}},
    {"name": "trees", "type": "integer", "low": 0, "high": 8, "when": {"model": ["forest"]}},
    {"name": "limit", "type": "categorical", "values": [3, None], "when": {"model": ["forest"]}},
    {"name": "scale", "type": "integer", "low": 0, "high": 4},
]
LIVE = {"model": "forest", "trees": 2, "limit": None, "scale": 2}
BEST = {"cost": 1.0, "model": "svm", "kernel": "poly", "degree": 5, "scale": 4}


def accuracy(values):
    """At the middle of its ranges a forest is at its worst, and `limit` has no effect."""
    if values["model"] == "svm":
        return 2 * values["cost"] + values.get("degree", 3) + values["scale"] / 2
    if values["model"] == "forest":
        return (values["trees"] - 4) ** 2 * 0.3 + values["scale"] / 2
    return values["scale"] / 2


def active_part(parameters, values):
    whens = {each["name"]: each.get("when") or {} for each in parameters}

    def is_active(name):
        return all(is_active(p) and values.get(p) in own for p, own in whens[name].items())

    return {name: values[name] for name in whens if is_active(name)}


def distinct_draws(parameters, count, seed=0):
    every = (active_part(parameters, each) for each in drawn(parameters, count, seed))
    return list({repr(each): each for each in every}.values())
