"""Told parts as arrays for the optimiser."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.contract import Parts
from nextbest.spec.requests import Parts as ToldParts
from nextbest.studies.definition import Definition


class TrialParts(NamedTuple):
    nodes: Rows
    """(p,) rising."""
    values: Values
    """(p, metrics) or NaN."""


def parts_by_node(
    definition: Definition, parts: ToldParts, metrics: Sequence[str], first: str
) -> TrialParts:
    """Those that name a group or a parameter, or are guarded. A plain number is of `first`."""
    nodes, watch = definition.nodes, definition.goals.guards.watch
    names = [name for name in parts if name in nodes.known or watch(name)]
    told, numbers = [parts[name] for name in names], np.array([*map(nodes.of, names)], np.int64)
    values, by_metric = np.full((len(told), len(metrics)), np.nan), dict in map(type, told)
    for column, metric in enumerate(metrics):
        is_first = metric == first
        if by_metric:
            own = [p.get(metric) if isinstance(p, dict) else p if is_first else None for p in told]
            values[:, column] = own
        elif is_first:
            values[:, column] = told
    order = numbers.argsort()
    order = order[~np.isnan(values[order]).all(1)]
    return TrialParts(numbers[order], values[order])


def stacked(parts: Mapping[int, TrialParts], most: int) -> Parts | None:
    """By row of a history. Of the rows that have any, the latest whose table has `most` entries."""
    rows, nodes = list[int](), np.empty(0, np.int64)
    for row in sorted((row for row, own in parts.items() if len(own.nodes)), reverse=True):
        own = parts[row].nodes
        wider = nodes if np.array_equal(own, nodes) else np.union1d(nodes, own)
        if rows and (len(rows) + 1) * len(wider) > most:
            break
        rows.append(row)
        nodes = wider
    if not rows:
        return None
    rows.reverse()
    values = np.full((len(rows), len(nodes), parts[rows[0]].values.shape[1]), np.nan)
    for table, (own, told) in zip(values, map(parts.__getitem__, rows), strict=True):
        table[slice(None) if len(own) == len(nodes) else nodes.searchsorted(own)] = told
    return Parts(np.array(rows, np.int64), nodes, values)
