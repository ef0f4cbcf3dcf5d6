"""A small guarded network whose names would be markup, formulas or numbers, if taken for such."""

from dataclasses import replace
from itertools import combinations

from nextbest_client._replies import read_plan

MARKUP = "</script><img src=x onerror=f()>&amp;"
BELL = "omni\x07\u202e"
LINK = "https://example.org/park"
WEST = {"latitude": 45.0, "longitude": 7.0}
# A kilometre further east.
EAST = {"latitude": 45.0, "longitude": 7.012718}

GROUPS = [
    {"name": "007", "parameters": ["motor"], **WEST, "azimuth": 0},
    {"name": "=1+1", "parameters": ["motor"], **WEST, "azimuth": 0},
    {"name": MARKUP, "parameters": ["power"], **WEST, "azimuth": 90},
    {"name": BELL, "parameters": ["mode"], **EAST},
    {"name": LINK, "latitude": 45.009, "longitude": 7.006},
    {"name": "nowhere"},
]
LIVE = {"motor": 2, "power": 43.5, "mode": "007"}
BEST = {"motor": 6, "power": 40.25, "mode": "=1+1"}
GAINS = {"motor": 12, "power": 8, "mode": 5}
# What each change adds to the coverage of areas, which is 100 when live. Any of them are safe.
EFFECTS = {
    "motor": {"007": 10, "=1+1": -1.5},
    "power": {MARKUP: -0.5},
    "mode": {BELL: 2, "nowhere": 1},
}
WORST_FIRST = ["=1+1", MARKUP, LINK, "nowhere", BELL, "007"]

SPEC = {
    "parameters": [
        {"name": "motor", "type": "ordinal", "values": [2, 6, 10]},
        {"name": "power", "type": "ordinal", "values": [40.25, 43.5]},
        {"name": "mode", "type": "categorical", "values": ["007", "=1+1"]},
    ],
    "objectives": {"capacity": "maximize"},
    "groups": GROUPS,
    "baseline": LIVE,
    "constraints": [
        {"type": "metric", "metric": "coverage", "each": True, "relative": True, "at_least": 0.98},
        {"type": "max_changes", "count": 6.5, "costs": {"power": 1.25}},
    ],
    "seed": 0,
}
LAYOUT = {
    "columns": [
        {"heading": "Transmitter", "fields": ["007", "=1+1", MARKUP]},
        {"heading": "Tilt (°)", "fields": ["2", "2", "4"], "parameters": ["motor", "motor", None]},
        {"heading": "@Power", "fields": ["40", "40", "43.5"], "parameters": [None, None, "power"]},
    ]
}


def result(*changed):
    parts = {
        name: {
            "coverage": 100 + sum(EFFECTS[each].get(name, 0) for each in changed),
            "capacity": 10 + sum(GAINS[each] for each in changed if each in own),
        }
        for name, own in ((g["name"], g.get("parameters", ())) for g in GROUPS)
    }
    return {
        "parameters": LIVE | {name: BEST[name] for name in changed},
        "metrics": {"capacity": sum(part["capacity"] for part in parts.values())},
        "parts": parts,
    }


# Trials 1 and 2. Capacity rises from 60 to 97.
ENDS = [result(), result(*BEST)]
BETWEEN = [result(*some) for size in (1, 2) for some in combinations(BEST, size)]
UNSAFE = result() | {"parameters": LIVE | {"motor": 10}}
UNSAFE["parts"]["007"]["coverage"] = 90
del UNSAFE["parts"]["nowhere"]


def only_predicted(plan, worst):
    """The plan as it would be without its result, with this coverage expected of the worst area."""
    raw = plan.raw | {"simulated": False, "gain": None}
    raw["result"] = raw["result"] | {"trial": None, "metrics": None}
    raw["parts"] = [
        part | {"planned": None, "predicted": {"mean": part["planned"] if n else worst, "sd": 0.5}}
        for n, part in enumerate(raw["parts"])
    ]
    return replace(read_plan(raw), message=None)
