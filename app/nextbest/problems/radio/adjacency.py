"""Which cells overlap: the graph that an operator would export from a planning tool."""

from collections.abc import Iterable, Sequence
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from nextbest.problems.radio.layout import Indices, Layout
from nextbest.problems.radio.links import pixel_chunks
from nextbest.problems.radio.propagation import Paths

OVERLAP_WINDOW_DB = 10.0


def adjacency_graph(layout: Layout, levels: Indices) -> nx.DiGraph:
    signals = (Paths(layout, chunk).at_levels(levels) for chunk in pixel_chunks(layout))
    return overlap_graph(layout.cell_names, signals)


def overlap_graph(names: Sequence[str], signals: Iterable[NDArray[Any]]) -> nx.DiGraph:
    """The weight from A to B is the share of the pixels served by A where B is within 10 dB.

    `signals` are (cells, pixels) in dB, for some of the pixels at a time.
    """
    overlaps = np.zeros((len(names), len(names)))
    for signal in signals:
        neighbours, pixels = np.nonzero(signal >= signal.max(axis=0) - OVERLAP_WINDOW_DB)
        np.add.at(overlaps, (signal.argmax(axis=0)[pixels], neighbours), 1)

    # A cell is within the window of itself, so the diagonal counts the pixels that it serves.
    served = overlaps.diagonal()
    graph = nx.DiGraph()
    graph.add_nodes_from(names)
    graph.add_weighted_edges_from(
        (names[source], names[target], float(overlaps[source, target] / served[source]))
        for source, target in np.argwhere(overlaps)
        if source != target
    )
    return graph
