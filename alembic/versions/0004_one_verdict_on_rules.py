"""One verdict on the rules, and relative bounds as shares of the live value's size"""

import statistics
import sys
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any

import sqlalchemy as sa
from alembic import op
from nextbest_migrations.levels import Scale, batches, is_same, scales_of, settings_at

revision = "0004"
down_revision = "0003"

specs = sa.table("specs", sa.column("study_id"), sa.column("filled", sa.JSON))
trials = sa.table(
    "trials",
    sa.column("study_id"),
    sa.column("number", sa.Integer),
    sa.column("status"),
    sa.column("excluded", sa.Boolean),
    sa.column("score", sa.Double),
    sa.column("point", sa.JSON),
    sa.column("metrics", sa.JSON),
)


def upgrade() -> None:
    # Finished reports are caches, of replies that have changed. So have the hyperparameters.
    op.execute("DELETE FROM jobs WHERE kind != 'ask' AND status != 'running'")
    op.execute("UPDATE model_states SET state = NULL")
    connection = op.get_bind()
    for study_id in connection.scalars(sa.select(specs.c.study_id)).all():
        own = specs.c.study_id == study_id
        filled = connection.execute(sa.select(specs.c.filled).where(own)).scalar_one()
        if filled.get("constraints"):
            _judge_again(connection, study_id, filled)
            if negative := _negative_metrics(connection, study_id, filled):
                filled["constraints"] = [_restated(c, negative) for c in filled["constraints"]]
                # What was submitted stays, so that the program which made the study finds it.
                connection.execute(specs.update().where(own).values(filled=filled))


def _results(connection: sa.Connection, study_id: str) -> Iterator[sa.Row[Any]]:
    query = sa.select(trials).where(trials.c.study_id == study_id, trials.c.status == "complete")
    for rows in batches(connection, query):
        yield from rows


def _judge_again(connection: sa.Connection, study_id: str, spec: dict[str, Any]) -> None:
    """A score was null for a broken metric bound too, and the rules had another tolerance."""
    rules, changes = _Rules(spec), []
    objective, direction = next(iter(spec["objectives"].items()))
    for row in _results(connection, study_id):
        is_kept = rules.are_kept(row.point)
        if is_kept != (row.score is not None):
            score = row.metrics[objective] * (1 if direction == "maximize" else -1)
            changes.append({"trial": row.number, "score": score if is_kept else None})
    if changes:
        which = trials.c.study_id == study_id, trials.c.number == sa.bindparam("trial")
        connection.execute(trials.update().where(*which), changes)


def _negative_metrics(connection: sa.Connection, study_id: str, spec: dict[str, Any]) -> set[str]:
    """Going by the baseline's result or, while it has none, by whatever has been told."""
    names = list({each["metric"] for each in spec["constraints"] if each.get("relative")})
    if not names:
        return set()
    scales = scales_of(spec)
    baseline, live, others = [scale.live for scale in scales], [], []
    for row in _results(connection, study_id):
        is_live = is_same(settings_at(scales, row.point), baseline) and not row.excluded
        (live if is_live else others).append([row.metrics[name] for name in names])
    columns = zip(names, zip(*(live or others), strict=True), strict=False)
    typical = statistics.mean if live else statistics.median
    return {name for name, values in columns if typical(values) < 0}


def _restated(constraint: dict[str, Any], negative: set[str]) -> dict[str, Any]:
    """The bounds were plain multiples: at least 1.02 of -100 was -102, which is now 0.98."""
    if not constraint.get("relative") or constraint["metric"] not in negative:
        return constraint
    stated = {end: constraint[end] for end in ("at_least", "at_most")}
    ends = {end: float(2 - Fraction(repr(at))) for end, at in stated.items() if at is not None}
    # The two ends of a band change places.
    return constraint | dict(zip(ends, sorted(ends.values()), strict=True))


class _Rules:
    """The verdict on a result's parameter constraints, as it stood at this revision."""

    def __init__(self, spec: dict[str, Any]) -> None:
        self._scales = {scale.name: scale for scale in scales_of(spec)}
        self._has_baseline = spec.get("baseline") is not None
        self._counts, self._windows, self._sums = [], [], []
        numeric = {name: scale.ends for name, scale in self._scales.items() if scale.is_numeric}
        self._widths = {name: high - low for name, (low, high) in numeric.items()}
        for each in spec["constraints"]:
            if each["type"] == "max_changes":
                self._counts.append(each["count"])
            elif each["type"] == "max_step":
                scales = (self._scales[name] for name in each["parameters"] or numeric)
                self._windows += (_window(scale, each["amount"]) for scale in scales)
            elif each["type"] == "linear":
                self._sums.append(each)

    def are_kept(self, point: list[Any]) -> bool:
        settings = settings_at(list(self._scales.values()), point)
        values = dict(zip(self._scales, settings, strict=True))
        changed = {n for n, scale in self._scales.items() if not is_same(values[n], scale.live)}
        return (
            all(len(changed) <= count for count in self._counts)
            and all(low <= values[name] <= high for name, low, high in self._windows)
            and all(self._holds(rule, values, changed) for rule in self._sums)
        )

    def _holds(self, rule: dict[str, Any], values: dict[str, Any], changed: set[str]) -> bool:
        """Or did before its numbers were rounded to be written down."""
        factors = {name: factor for name, factor in rule["coefficients"].items() if factor}
        if self._has_baseline and changed.isdisjoint(factors):
            return True
        low, high = rule["at_least"], rule["at_most"]
        total = sum(factor * values[name] for name, factor in factors.items())
        limit = total if low is None else max(total, low)
        limit = limit if high is None else min(limit, high)
        size = slack = 0.0
        for name, factor in factors.items():
            own, span = abs(values[name]), self._widths[name] * self._scales[name].is_continuous
            size += abs(factor) * own
            slack += abs(factor) * (1e-12 * own + 1e-9 * min(own, span))
        miss, free = abs(total - limit), [name for name in factors if self._widths[name]]
        if miss <= slack or miss + slack > 0.025 * max(abs(limit), size) or not free:
            return miss <= slack
        places = _last_places([values[name] for name in free] + [limit] * (low != high))
        units = dict(zip(free, places, strict=False))
        are_whole = min(units.values()) == 1
        for name in free:
            on_grid = not self._scales[name].is_continuous
            if (on_grid and values[name] % 1 == 0) if low == high else (on_grid or are_whole):
                del units[name]
        has_two_digits = any(abs(values[name]) >= 10 * unit > 0 for name, unit in units.items())
        room = sum(abs(factors[name]) * unit for name, unit in units.items()) / 2
        return has_two_digits and miss + slack < room


def _window(scale: Scale, amount: float) -> tuple[str, float, float]:
    live, step, most = Fraction(repr(scale.live)), Fraction(repr(amount)), sys.float_info.max
    return scale.name, float(max(live - step, -most)), float(min(live + step, most))


def _last_places(numbers: list[float]) -> list[float]:
    """What each one's last digit stands for, if all were rounded alike."""
    written = [Decimal(f"{number:.15g}").normalize() for number in numbers]
    finest = min(each.as_tuple().exponent for each in written)
    digits = max(len(each.as_tuple().digits) for each in written)
    exponents = (
        max(finest, each.adjusted() - digits + 1) if each and digits >= 3 else finest
        for each in written
    )
    return [10.0 ** min(exponent, 0) for exponent in exponents]
