"""A few cells in a row with guards, and the verdict on results by plain arithmetic."""

import math
from fractions import Fraction

from tests.support.histories import integers, limit, row

CELLS = "ABCD"
PARAMETERS = integers([f"{cell}.{setting}" for cell in CELLS for setting in ("tilt", "power")], 4)
GROUPS = [
    {"name": cell, "parameters": [f"{cell}.tilt", f"{cell}.power"], "azimuth": 0}
    | {"latitude": 45, "longitude": 7 + place / 100}
    for place, cell in enumerate(CELLS)
]
LIVE = {each["name"]: 2 for each in PARAMETERS}
RELATIVE = limit("cover", at_least=0.9, relative=True, each=True)
FIELDS = {"groups": GROUPS, "baseline": LIVE, "constraints": [RELATIVE]}


def parts_at(configuration):
    """A cell's tilt earns a reward and costs it cover, which its power buys from the next cell."""
    parts = {}
    for cell, other in zip(CELLS, CELLS[1:] + CELLS[0], strict=True):
        tilt, power = configuration[f"{cell}.tilt"], configuration[f"{cell}.power"]
        parts[cell] = {
            "reward": 2 * tilt - power / 2,
            "cover": 12 - 2 * tilt + 1.5 * power - configuration[f"{other}.power"] / 2,
        }
    return parts


def simulated(configuration):
    parts = parts_at(configuration)
    return row(configuration, sum(part["reward"] for part in parts.values()), parts=parts)


def told(tilt, value, **covers):
    """A row for the live configuration with another tilt of A, with just these parts."""
    parts = {name: {"cover": cover} for name, cover in covers.items()}
    return row(LIVE | {"A.tilt": tilt}, value, parts=parts)


def replicates(rows, configuration, task=None):
    return [
        each
        for each in rows
        if (each["parameters"], each.get("task")) == (configuration, task) and counts(each)
    ]


def counts(result):
    return ("value" in result or "metrics" in result) and not result.get("excluded")


def mean_parts(results, metric):
    amounts = {}
    for each in results:
        for name, part in (each.get("parts") or {}).items():
            if isinstance(part, dict) and metric in part:
                amounts.setdefault(name, []).append(Fraction(part[metric]))
    return {name: float(sum(own) / len(own)) for name, own in amounts.items()}


def keeps(guards, rows, live, configuration, task=None):
    """Whether a configuration is known to keep all the guards."""
    for guard in guards:
        metric, is_relative = guard["metric"], guard.get("relative")
        own = mean_parts(replicates(rows, configuration, task), metric)
        base = mean_parts(
            replicates(rows, live, task) if is_relative else filter(counts, rows), metric
        )
        names = list(base) if guard["each"] is True else guard["each"]
        if not names or not own.keys() >= set(names):
            return False
        for name in names:
            low, high = guard.get("at_least", -math.inf), guard.get("at_most", math.inf)
            if is_relative and name not in base:
                return False
            if is_relative:
                live_amount = base[name]
                low, high = (
                    end if math.isinf(end) else live_amount + (end - 1) * abs(live_amount)
                    for end in (low, high)
                )
            if not low - 1e-12 <= own[name] <= high + 1e-12:
                return False
    return True
