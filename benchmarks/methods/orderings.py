"""Searches with no model. Each is sent the cost of the order that it last gave."""

import itertools
from collections.abc import Callable, Generator

import numpy as np

from nextbest.problems.orderings import Order, Ordering

Search = Generator[Order, float, None]
#: Changes an order between two different positions.
Move = Callable[[Order, int, int], Order]

CLIMB_STARTS = 5
POPULATION, MUTATION_RATE = 10, 0.5


def lowest_cost(problem: Ordering, search: Search, evaluations: int) -> float:
    costs = [problem.cost(next(search))]
    while len(costs) < evaluations:
        costs.append(problem.cost(search.send(costs[-1])))
    return min(costs)


def swap(order: Order, one: int, other: int) -> Order:
    moved = order.copy()
    moved[[one, other]] = order[[other, one]]
    return moved


def insert(order: Order, source: int, target: int) -> Order:
    return np.insert(np.delete(order, source), target, order[source])


def reverse(order: Order, one: int, other: int) -> Order:
    first, end = min(one, other), max(one, other) + 1
    return np.concatenate([order[:first], order[first:end][::-1], order[end:]])


def random_search(size: int, rng: np.random.Generator) -> Search:
    while True:
        yield rng.permutation(size)


def hill_climbing(move: Move, size: int, rng: np.random.Generator) -> Search:
    """From the best of a few random orders, goes through all moves in a random sequence, and
    keeps any that is no loss."""
    current, lowest = np.arange(size), np.inf
    for _ in range(CLIMB_STARTS):
        order = rng.permutation(size)
        if (cost := (yield order)) < lowest:
            current, lowest = order, cost
    # Only an insertion has a direction.
    pairs = itertools.permutations if move is insert else itertools.combinations
    for one, other in itertools.cycle(rng.permutation([*pairs(range(size), 2)])):
        order = move(current, one, other)
        if (cost := (yield order)) <= lowest:
            current, lowest = order, cost


def genetic(size: int, rng: np.random.Generator) -> Search:
    """Generational, with tournaments of two, cycle crossover and swap mutation. The best survives,
    and an order that comes up again costs no evaluation."""
    costs: dict[bytes, float] = {}

    def cost(order: Order) -> float:
        return costs[order.tobytes()]

    def winner() -> Order:
        rivals = [population[int(each)] for each in rng.integers(POPULATION, size=2)]
        return min(rivals, key=cost)

    def child() -> Order:
        crossed = _cycle_crossover(winner(), winner(), rng)
        one, other = rng.choice(size, 2, replace=False)
        return swap(crossed, one, other) if rng.random() < MUTATION_RATE else crossed

    population = [rng.permutation(size) for _ in range(POPULATION)]
    while True:
        for order in population:
            if order.tobytes() not in costs:
                costs[order.tobytes()] = yield order
        population = [min(population, key=cost), *(child() for _ in range(POPULATION - 1))]


def _cycle_crossover(one: Order, other: Order, rng: np.random.Generator) -> Order:
    child, places = np.full_like(one, -1), one.argsort()
    for position in range(len(one)):
        parent = one if rng.random() < 0.5 else other
        while child[position] < 0:
            child[position] = parent[position]
            position = places[other[position]]
    return child
