"""Values that a change of the spec has opened, each worth a trial whatever the model says."""

from collections.abc import Collection, Iterator, Sequence

from nextbest.spec.fields import Value
from nextbest.spec.parameters.scales import Scale
from nextbest.spec.space import Space

SHARES = (0.25, 0.6, 0.9)
"""Of the way from an old bound to the new one."""
LEAST_GROWTH = 0.1
"""Of a range. The model sees so far beyond its results."""
MAX_OPENINGS = 8
"""A change that opens more is left to the model, which tries many at once."""

Opening = tuple[str, Value]


def openings_of(before: Space, after: Space, changed: Collection[str]) -> list[Opening]:
    """Spread over what the `changed` parameters have gained, the nearest first."""
    found: list[Opening] = []
    for name, new in after.scales.items():
        old = before.scales.get(name) if name in changed else None
        if isinstance(old, Scale) and isinstance(new, Scale):
            found += ((name, new.value_at(level)) for level in _new_levels(old, new))
            if len(found) > MAX_OPENINGS:
                return []
    return found


def still_open(space: Space, openings: Sequence[Opening]) -> list[Opening]:
    """The latest of those that it has."""
    return [each for each in openings if _has(space.scales.get(each[0]), each[1])][-MAX_OPENINGS:]


def _new_levels(old: Scale, new: Scale) -> Iterator[int]:
    if not (old.numeric and new.numeric):
        every = range(0 if new.numeric else new.size)
        yield from (level for level in every if not _has(old, new.value_at(level)))
        return
    ends = sorted(new.level_like(end) or 0 for end in old.ends)
    for bound, end in zip(ends, (0, new.size - 1), strict=True):
        sign, gained = 1 if end > bound else -1, abs(end - bound)
        if gained > LEAST_GROWTH * (ends[1] - ends[0]):
            steps = sorted({max(1, round(share * gained)) for share in SHARES})
            levels = (bound + sign * step for step in steps)
            yield from (level for level in levels if not _has(old, new.value_at(level)))


def _has(scale: object, value: Value) -> bool:
    try:
        return isinstance(scale, Scale) and scale.level_of(value) >= 0
    except ValueError:
        return False
