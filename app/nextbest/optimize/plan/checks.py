"""The trials that lie on the way from the baseline to a target: stages that have been tried.

Nothing is stored of the stages that were offered, so all that is known of them is read from here.
"""

import numpy as np

from nextbest.optimize.arrays import Flags, Rows, Values, exponent_of
from nextbest.optimize.contract import Outcome
from nextbest.optimize.data import TrainingData
from nextbest.optimize.plan.changes import Changes, Selections

MAX_KNOWN = 64
"""Of the safe ones, so many are considered as stages."""
UNEVEN, EARLY, UNTRIED = 8.0, 2.5, 0.8
"""What it counts, in units of risk, that a stage's cost is off by all of its due; that it has
all of the gain, against none; and that it has yet to be simulated."""
USUAL_LEAD = 0.2
"""Of a new cut's share of the gain over its share of the cost."""
QUEUED, CHECKED = 1e5, 1e8
"""What it counts for a stage that it was asked for: more than any evenness."""


def latest_requests(data: TrainingData) -> Rows:
    """The trials that the search did not choose, and that have told something, or will."""
    history = data.history
    is_void = np.isin(history.outcomes, (Outcome.EXCLUDED, Outcome.ABANDONED))
    return np.flatnonzero(~history.searched & ~is_void)


def run_towards(data: TrainingData, changes: Changes, rows: Rows) -> Rows:
    """The last of some rows, as far back as they all lie on the way."""
    length = 0
    while length < len(rows):
        some = rows[::-1][length : 2 * length + 1]
        is_on_way = changes.selections_at(data.history.points[some])[1]
        length += int(is_on_way.cumprod().sum())
        if not is_on_way.all():
            break
    return rows[len(rows) - length :]


class Checks:
    """Of n different points strictly between the two, in the order of their first trials."""

    def __init__(self, data: TrainingData, changes: Changes, row: int | None, is_guess: bool):
        """`row` is the target's result. One that `is_guess` was queued behind its stages."""
        self._data, self._changes = data, changes
        history, requests = data.history, latest_requests(data)
        since = len(history.points) if row is None else row
        if is_guess or row is None:
            since = run_towards(data, changes, requests[requests < since]).min(initial=since)
        selections, is_on_way = changes.selections_at(history.points)
        rows = np.flatnonzero(is_on_way & data.is_placed & selections.any(1) & ~selections.all(1))
        numbers: dict[bytes, int] = {}
        places = [numbers.setdefault(selections[row].tobytes(), len(numbers)) for row in rows]

        def latest(among: Rows) -> Rows:
            found, has = np.full(len(numbers), -1), np.isin(rows, among)
            np.maximum.at(found, np.array(places, np.int64)[has], rows[has])
            return found

        self._numbers, self.rows = numbers, latest(np.union1d(data.results, data.failures))
        """(n,) the latest trial of each that is over, or -1."""
        self.selections = selections[latest(rows)]
        self.is_safe = (latest(data.feasible) >= 0) & (latest(data.infeasible) < 0)
        self.is_refuted = (self.rows >= 0) & ~self.is_safe
        self._is_asked = latest(requests[requests >= since]) >= 0
        self._is_queued = self._is_asked & (self.rows < 0)
        self._results, self._target = latest(data.feasible), row

    def is_barred(self, selection: Selections) -> bool:
        place = self._numbers.get(selection.tobytes())
        return place is not None and bool(self.is_refuted[place])

    def failed_rounds(self, count: int) -> int:
        """In how many rounds of checking a cut into `count` stages one has broken.

        The stages of a round are nested, and take the places that no safe one has. One that comes
        close to a broken one is its repair.
        """
        efforts, rounds = self._changes.efforts, list[list[int]]()
        near, vacant, safe = efforts.sum() / count / 2, 0, 0
        for place in np.flatnonzero(self._is_asked & (self.rows >= 0)).tolist():
            own, others = self.selections[place], rounds[-1] if rounds else []
            earlier = self.selections[others]
            is_nested = (earlier <= own).all(1) | (earlier >= own).all(1)
            is_repair = self.is_refuted[others] & ((earlier != own) @ efforts < near)
            if len(others) >= vacant or (~is_nested | is_repair).any():
                rounds.append([])
                vacant = count - 1 - safe
            rounds[-1].append(place)
            safe += bool(self.is_safe[place])
        return sum(bool(self.is_refuted[each].any()) for each in rounds)

    def refuted_rows(self) -> Rows:
        """Rising."""
        return np.sort(self.rows[self.is_refuted])

    def chain(self, count: int, may_add: bool) -> list[tuple[Selections, int]]:
        """The nested known stages that best fit into `count`, and then the target. Each comes with
        how many stages are to lead to it from the one before."""
        changes, places = self._changes, self._known()
        nodes = np.array([changes.none, *self.selections[places], changes.all])
        spent = nodes @ changes.efforts / changes.efforts.sum()
        merits = EARLY * (self._shares(places) - spent[1:-1] - USUAL_LEAD)
        # Those that the first plan took from the study's own results stay as well.
        is_asked = self._is_asked[places]
        first = _cheapest(nodes, spent, np.where(is_asked, -np.inf, merits), count, count)
        is_kept = is_asked | np.isin(np.arange(1, len(nodes) - 1), [*first])
        merits += np.where(self.is_safe, CHECKED, QUEUED)[places] * is_kept
        gaps = _cheapest(nodes, spent, merits, count, count if may_add else 1)
        return [(nodes[node], number) for node, number in gaps.items()]

    def _known(self) -> Rows:
        """By rising size. Of very many, those that were asked for and then the latest."""
        places = np.flatnonzero(self.is_safe | self._is_queued)
        places = places[self._is_asked[places].argsort(kind="stable")][-MAX_KNOWN:]
        is_allowed: Flags = self.is_safe[places] | self._changes.allow(self.selections[places])
        places = places[is_allowed]
        order: Rows = self.selections[places].sum(1).argsort(kind="stable")
        return places[order]

    def _shares(self, places: Rows) -> Values:
        """Of the target's measured gain, where all three have a result; or else of its cost."""
        data, efforts, rows = self._data, self._changes.efforts, self._results[places]
        shares: Values = self.selections[places] @ efforts / efforts.sum()
        assert data.problem.baseline is not None
        live = data.rows_at(data.problem.baseline, data.results)
        if self._target is None or not len(live):
            return shares
        values = data.history.values[[live[0], self._target, *rows[rows >= 0]], 0]
        before, after, *between = np.ldexp(values, -exponent_of(values))
        if after > before:
            shares[rows >= 0] = np.clip(np.array(between) - before, before - after, after - before)
            shares[rows >= 0] /= after - before
        return shares


def _cheapest(
    nodes: Selections, spent: Values, merits: Values, count: int, most: int
) -> dict[int, int]:
    """A way from the first node to the last in `count` stages, or as many as fit: its nodes, and
    the stages in the gap before each, which are at `most` so many."""
    sizes, prices = nodes.sum(1), np.full((len(nodes), count + 1), np.inf)
    # The least price of reaching each node in so many stages, and the last gap of that way.
    prices[0, 0], gaps = 0, np.zeros((len(nodes), count + 1, 2), np.int64)
    for node, merit in enumerate([*merits, 0], 1):
        inside = np.flatnonzero((nodes[:node] <= nodes[node]).all(1))
        for number in range(1, most + 1):
            nights = count * (spent[node] - spent[inside]) / number
            price = number * UNEVEN * np.square(nights - 1) + (number - 1) * UNTRIED - merit
            price[sizes[node] - sizes[inside] < number] = np.inf
            offers = prices[inside, :-number] + price[:, None]
            better = np.flatnonzero(offers.min(0) < prices[node, number:])
            prices[node, better + number] = offers.min(0)[better]
            gaps[node, better + number, 0] = inside[offers.argmin(0)[better]]
            gaps[node, better + number, 1] = number
    node, left, way = len(nodes) - 1, np.flatnonzero(np.isfinite(prices[-1]))[-1], {}
    while node:
        before, way[node] = gaps[node, left].tolist()
        node, left = before, left - way[node]
    return dict(reversed(way.items()))
