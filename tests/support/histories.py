"""Short ways to write parameters, limits and results, and to read a plan."""

import itertools
import random


def integers(names, high=10, low=0):
    return [{"name": name, "type": "integer", "low": low, "high": high} for name in names]


def reals(names, low=0, high=1, **fields):
    return [{"name": name, "type": "float", "low": low, "high": high, **fields} for name in names]


def limit(metric, **bounds):
    return {"type": "metric", "metric": metric, **bounds}


def linear(coefficients, **bounds):
    return {"type": "linear", "coefficients": coefficients, **bounds}


def row(parameters, result, **fields):
    """`result` is the objective's value, all the metrics, or a status."""
    field = {dict: "metrics", str: "status"}.get(type(result), "value")
    return {"parameters": parameters, field: result, **fields}


def rows(configurations, function):
    return [row(each, function(each)) for each in configurations]


def grid(**values):
    return [dict(zip(values, each, strict=True)) for each in itertools.product(*values.values())]


def drawn(parameters, count, seed=0):
    rng = random.Random(seed)

    def value(parameter):
        if parameter["type"] == "permutation":
            return rng.sample(parameter["items"], len(parameter["items"]))
        if "low" in parameter:
            draw = rng.randint if parameter["type"] == "integer" else rng.uniform
            return draw(parameter["low"], parameter["high"])
        return rng.choice(parameter.get("values", [False, True]))

    return [{each["name"]: value(each) for each in parameters} for _ in range(count)]


def moves(plan):
    return {change["parameter"]: change["new"] for change in plan["changes"]}


def states(plan, live):
    """The configuration after each step."""
    steps = sorted({change["step"] for change in plan["changes"]})
    return [
        live | {each["parameter"]: each["new"] for each in plan["changes"] if each["step"] <= step}
        for step in steps
    ]
