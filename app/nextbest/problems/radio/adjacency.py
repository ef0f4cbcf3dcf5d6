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
    chunks = pixel_chunks(len(layout.traffic))
    signals = (Paths(layout, chunk).at_levels(levels) for chunk in chunks)
    return overlap_graph(layout.cell_names, signals)


def overlap_graph(names: Sequence[str], signals: Iterable[NDArray[Any]]) -> nx.DiGraph:
    """`signals` are (cells, pixels) in dB, for some of the pixels at a time."""
    cells = np.arange(len(names))[:, None]
    graph = nx.DiGraph()
    graph.add_nodes_from(names)
    graph.add_weighted_edges_from(overlaps(names, ((cells, signal) for signal in signals)))
    return graph


def overlaps(
    names: Sequence[str], links: Iterable[tuple[NDArray[Any], NDArray[Any]]]
) -> list[tuple[str, str, float]]:
    """The weight from A to B is the share of the pixels served by A where B is within 10 dB.

    `links` are the [link, pixel] cells and their signals in dB, for some of the pixels at a time.
    """
    pairs = []
    for of_links, signal in links:
        cells = np.broadcast_to(of_links, signal.shape)
        near, pixels = np.nonzero(signal >= signal.max(axis=0) - OVERLAP_WINDOW_DB)
        serving = cells[signal.argmax(axis=0)[pixels], pixels].astype(np.intp)
        pairs.append(serving * len(names) + cells[near, pixels])
    found, counts = np.unique(np.concatenate(pairs), return_counts=True)
    sources, targets = np.divmod(found, len(names))
    # A cell is within the window of itself, so that pair counts the pixels that it serves.
    served = np.bincount(sources, counts * (sources == targets))
    return [
        (names[source], names[target], float(count / served[source]))
        for source, target, count in zip(sources, targets, counts, strict=True)
        if source != target
    ]
