"""One range for a parameter whose distribution differs between trials.

Either the program was edited, and the latest counts; or the range depends on something, and the
parameter takes in all of them, under rules that say how where they can.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import groupby
from typing import Any

import numpy as np

from .._values import JSON
from ._distributions import holds, is_number, values_of
from ._runs import Run

SETTLED_RUNS = 10
"""A range that has stayed for so long is the present one, whatever came before."""
ERRATIC_RUNS = 6
"""Before so many trials, a rule may yet be found."""
MAX_CASES = 32
MAX_TERMS = 32
MAX_STEPS = 10**6


@dataclass(frozen=True)
class Range:
    parameter: JSON
    rules: list[JSON] = field(default_factory=list)
    has_varied: bool = False
    is_erratic: bool = False
    """It varies, and no rule says how."""


def range_of(name: str, runs: Sequence[Run], known: Mapping[str, JSON]) -> Range:
    """`runs` all have the parameter. `known` are the parameters that came before it."""
    spells = [(each, len(list(own))) for each, own in groupby(r.parameters[name] for r in runs)]
    latest, length = spells[-1]
    if len(spells) == 1:
        return Range(latest)
    seen = [each for each, _ in spells]
    whole = hull(seen)
    if all("low" in each for each in seen):
        before = [each for each in known if all(each in run.values for run in runs)]
        parents = {each: known[each] for each in before}
        if found := _linear(name, runs, parents, whole) or _by_cases(name, runs, parents, whole):
            return found
    if length >= SETTLED_RUNS or (spells[-2][1] > 1 and latest not in seen[:-1]):
        return Range(latest, has_varied=True)
    return Range(whole, has_varied=True, is_erratic=len(runs) >= ERRATIC_RUNS)


def covering(parameter: JSON, values: Sequence[Any]) -> JSON:
    """Wide and fine enough for these values too."""
    strays = [value for value in values if not holds(parameter, value)]
    if "low" not in parameter:
        return hull([{"values": strays}, parameter]) if strays else parameter
    points = [parameter | {"low": x, "high": x} for x in strays if is_number(x)]
    return hull([*points, parameter]) if points else parameter


def hull(parameters: Sequence[JSON]) -> JSON:
    """Of the last one's kind. Only added trials can bring other kinds, or other choices."""
    last = parameters[-1]
    if "low" not in last:
        values = (value for each in reversed(parameters) for value in each.get("values", ()))
        return {"type": "categorical", "values": list(dict.fromkeys(values))}
    ranges = [each for each in parameters if "low" in each]
    low, high = min(each["low"] for each in ranges), max(each["high"] for each in ranges)
    is_whole = all(each["type"] == "integer" for each in ranges)
    step = None
    if all(each["step"] for each in ranges):
        gaps = {_exact(each["step"]) for each in ranges}
        gaps |= {_exact(each["low"]) - _exact(low) for each in ranges}
        scale = math.lcm(*(gap.denominator for gap in gaps))
        common = Fraction(math.gcd(*(int(gap * scale) for gap in gaps)), scale)
        step = int(common) if is_whole else float(common)
        step = step if is_whole or high - low <= step * MAX_STEPS else None
    log = last["log"] and low > 0 and step == (1 if is_whole else None)
    kind = "integer" if is_whole else "float"
    return {"type": kind, "low": low, "high": high, "step": step, "log": log}


def _exact(number: float) -> Fraction:
    """As it would be written, less the last digits, which sums of steps spoil."""
    return Fraction(f"{number:.15g}") if isinstance(number, float) else Fraction(number)


def _linear(name: str, runs: Sequence[Run], parents: dict[str, JSON], whole: JSON) -> Range | None:
    """If each bound is a sum of other parameters, as in `suggest_float("b", 0, 1 - a)`."""
    numeric = [each for each in parents if all(is_number(run.values[each]) for run in runs)]
    numeric = [each for each in numeric if len({run.values[each] for run in runs}) > 1]
    rules, ends = [], []
    for side, limit, furthest in (("low", "at_least", min), ("high", "at_most", max)):
        bounds = [run.parameters[name][side] for run in runs]
        if len(set(bounds)) == 1:
            continue
        fits = (_sum_of(terms, runs, bounds) for terms in _likely_terms(numeric[-MAX_TERMS:]))
        if (fit := next(filter(None, fits), None)) is None:
            return None
        weights, constant = fit
        coefficients = {each: -weight for each, weight in weights.items()} | {name: 1}
        rules.append({"type": "linear", "coefficients": coefficients, limit: constant})
        # As far as the rule can reach, so that no later trial has to widen the range.
        end = constant + sum(
            furthest(weight * x for x in _ends(parents[each])) for each, weight in weights.items()
        )
        ends.append(furthest(end, whole[side]))
    if whole["step"]:
        low, step = _exact(whole["low"]), _exact(whole["step"])
        ends = [type(whole["low"])(low + round((_exact(x) - low) / step) * step) for x in ends]
    ends = [end for end in ends if end > 0 or not whole["log"]]
    return Range(covering(whole, ends), rules, has_varied=True) if rules else None


def _likely_terms(names: list[str]) -> Iterator[list[str]]:
    yield from ([name] for name in reversed(names))
    yield from (names[-count:] for count in range(2, len(names) + 1))


def _sum_of(
    terms: list[str], runs: Sequence[Run], bounds: list[float]
) -> tuple[dict[str, float], float] | None:
    """The weights and the constant that give exactly these bounds, if that can be no accident."""
    rows = np.array([[*(run.values[each] for each in terms), 1] for run in runs], dtype=float)
    scales = np.abs(rows).max(axis=0)
    solution, _, rank, _ = np.linalg.lstsq(rows / scales, bounds, rcond=None)
    size = np.abs(bounds).max()
    solution = np.where(np.abs(solution) > 1e-10 * size, solution, 0) / scales
    *weights, constant = map(_tidy, solution.tolist())
    if rank < rows.shape[1] or np.abs(rows @ [*weights, constant] - bounds).max() > 1e-12 * size:
        return None
    has_spare_rows = len(np.unique(rows, axis=0)) > rank
    if not (has_spare_rows or set(weights) <= {-1, 0, 1}):
        return None
    return {each: weight for each, weight in zip(terms, weights, strict=True) if weight}, constant


def _tidy(number: float) -> float:
    """The short decimal or the simple fraction that a program has, without the fit's rounding."""
    simple = float(Fraction(number).limit_denominator(1000))
    return simple if math.isclose(simple, number, rel_tol=1e-9) else float(f"{number:.9g}")


def _ends(parameter: JSON) -> Sequence[float]:
    return (parameter["low"], parameter["high"]) if "low" in parameter else parameter["values"]


def _by_cases(
    name: str, runs: Sequence[Run], parents: dict[str, JSON], whole: JSON
) -> Range | None:
    """If each value of another parameter has its own range, as each optimiser may for `lr`."""
    for parent in reversed(parents):
        if not 0 < len(values_of(parents[parent])) <= MAX_CASES:
            continue
        cases = {
            (run.values[parent], run.parameters[name]["low"], run.parameters[name]["high"]): None
            for run in runs
        }
        if len({value for value, _, _ in cases}) == len(cases) < len(runs):
            rules = [
                {
                    "type": "expression",
                    "expression": f"case != {value!r} or (x >= {low!r} and x <= {high!r})",
                    "names": {"case": parent, "x": name},
                }
                for value, low, high in cases
                if (low, high) != (whole["low"], whole["high"]) and holds(parents[parent], value)
            ]
            return Range(whole, rules, has_varied=True)
    return None
