"""Lays the variable graph out on a plane, so that distances there follow those along its edges."""

import threading
from collections import Counter, defaultdict

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from nextbest.spec.replies import Reply
from nextbest.spec.study import StudySpec
from nextbest.store.database import Database
from nextbest.studies.scope import reading

Edge = tuple[int, int, float]
"""The places of two nodes, and a strength from 0 to 1."""
Floats = NDArray[np.float32]

MAX_CACHED_DRAWINGS = 32
# Only the strongest edges of all, and of each node, are drawn. More would be illegible.
STRONGEST_EDGES = 40
EDGES_PER_NODE = 4
# Above 1,000 nodes, distances are to a sample of them.
MAX_DISTANCES = 10**6
ROUNDS = 40


class Drawing(Reply):
    nodes: list[str]
    """The groups, and the parameters that an edge names or no group has."""
    positions: list[tuple[float, float]]
    edges: list[Edge]
    total_edges: int


def read_drawing(database: Database, name: str) -> Drawing:
    with reading(database, name) as study:
        key, spec = (study.id, study.spec_key), study.definition.spec
    return _drawing(key, spec)


@cached(LRUCache(MAX_CACHED_DRAWINGS), lambda key, _: key, threading.Lock())
def _drawing(_key: tuple[str, int], spec: StudySpec) -> Drawing:
    nodes = _nodes(spec)
    edges = _undirected_edges(spec, nodes)
    seen: Counter[int] = Counter()
    drawn = []
    for rank, (one, other, strength) in enumerate(edges):
        if rank < STRONGEST_EDGES or min(seen[one], seen[other]) < EDGES_PER_NODE:
            drawn.append((one, other, round(strength, 3)))
        seen.update((one, other))
    positions = _positions(len(nodes), drawn).astype(float).round(3)
    return Drawing(nodes=nodes, positions=positions.tolist(), edges=drawn, total_edges=len(edges))


def _nodes(spec: StudySpec) -> list[str]:
    grouped = {name for group in spec.groups for name in group.parameters}
    for edge in spec.graph.edges if spec.graph and grouped else ():
        grouped -= {edge.source, edge.target}
    alone = [parameter.name for parameter in spec.parameters if parameter.name not in grouped]
    return list(dict.fromkeys([*(group.name for group in spec.groups), *alone]))


def _undirected_edges(spec: StudySpec, nodes: list[str]) -> list[Edge]:
    """Each pair once, the strongest first."""
    place = {name: index for index, name in enumerate(nodes)}
    directed = [e for e in (spec.graph.edges if spec.graph else ()) if e.source != e.target]
    # Scaled before they are added, so that weights near the largest float can't overflow.
    heaviest = max((abs(edge.weight) for edge in directed), default=0)
    sums: dict[tuple[int, int], float] = defaultdict(float)
    for edge in directed:
        if edge.weight:
            ends = place[edge.source], place[edge.target]
            sums[min(ends), max(ends)] += abs(edge.weight) / heaviest
    largest = max(sums.values(), default=1)
    edges = [(*ends, total / largest) for ends, total in sums.items()]
    return sorted(edges, key=lambda edge: -edge[2])


def _positions(size: int, edges: list[Edge]) -> Floats:
    """Classical scaling for a start, then stress majorisation."""
    rng = np.random.default_rng(0)
    pivots = rng.permutation(size)[: MAX_DISTANCES // size]
    wanted = _distances(size, edges, pivots)
    # Nudged, or nodes with the same neighbours would stay on one spot.
    points = rng.normal(0, 0.1, (size, 2)).astype(np.float32)
    points[:, : len(pivots)] += _classical_scaling(wanted[:, :50])
    weights = np.divide(1, wanted**2, out=np.zeros_like(wanted), where=wanted > 0)
    totals = np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
    pulls = weights * wanted
    for _ in range(ROUNDS):
        anchors = points[pivots]
        across, up = (points[:, [axis]] - anchors[:, axis] for axis in (0, 1))
        ratios = pulls / np.sqrt(across**2 + up**2 + 1e-9)
        pushes = np.stack([(ratios * across).sum(axis=1), (ratios * up).sum(axis=1)], axis=1)
        # A full step can swing back and forth, since all move at once.
        points += 0.8 * ((weights @ anchors + pushes) / totals - points)
    return points


def _distances(size: int, edges: list[Edge], pivots: NDArray[np.int64]) -> Floats:
    """(size, pivots) along the edges, of which the strong ones are shorter."""
    # Here, because it would add a third of a second to the server's start.
    from scipy.sparse import csgraph, csr_array

    ones, others, strengths = np.array(edges).reshape(-1, 3).T
    ends = ones.astype(np.int32), others.astype(np.int32)
    lengths = csr_array((1.5 - 0.5 * strengths, ends), shape=(size, size))
    distances = csgraph.dijkstra(lengths, directed=False, indices=pivots).T
    apart = np.isinf(distances)
    # Far enough that what is not connected lies at the rim, and no further.
    distances[apart] = 0.5 * distances[~apart].max() + 1.5
    return np.ascontiguousarray(distances, np.float32)


def _classical_scaling(distances: Floats) -> Floats:
    squares = distances**2
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1, keepdims=True) + squares.mean()
    directions, spreads, _ = np.linalg.svd(centred, full_matrices=False)
    points = directions[:, :2] * np.sqrt(spreads[:2])
    scaled: Floats = points * distances.max() / max(np.ptp(points), 1e-9)
    return scaled
