"""Results to import."""

from tests.support.api import reward


def result(a, b, value=None):
    parameters = {"a": a, "b": b}
    return {"parameters": parameters, "value": reward(parameters) if value is None else value}


# Trial 5 is the best, with -4. The baseline has -32.
ROWS = [result(a, b) for a, b in [(2, 2), (10, 4), (4, 10), (8, 8), (6, 4), (2, 8)]]
BASELINE = ROWS[0]["parameters"]
