"""A plan's steps as changes by name, with the parameters that come and go with their parents."""

import math
from collections import defaultdict
from collections.abc import Sequence

from nextbest.optimize.contract import Step
from nextbest.spec.replies import Change
from nextbest.spec.space import Settings, Space


def changes_of(space: Space, settings: Settings, steps: Sequence[Step]) -> list[Change]:
    """On the way from the baseline to `settings`. What a step gains is put on its last change."""
    assert space.baseline is not None
    live, new = space.configuration_of(space.baseline), space.configuration_of(settings)
    switched = _switched(space, settings, steps)
    changes, total = [], None if any(step.total is None for step in steps) else 0.0
    for number, step in enumerate(steps, 1):
        names = [*map(space.name_at.__getitem__, step.axes), *switched[number]]
        for name in names:
            gain = None if step.gain is None else 0.0
            if name == names[-1]:
                gain, total = step.gain, step.total
            change = Change(
                step=number,
                parameter=name,
                live=live.get(name),
                new=new.get(name),
                predicted_gain=finite_or_none(gain),
                predicted_total=finite_or_none(total),
            )
            if name in live and name in new:
                change.turn = space.turn_of(settings, name)
            else:
                change.becomes = "active" if name in new else "inactive"
            changes.append(change)
    return changes


def _switched(space: Space, settings: Settings, steps: Sequence[Step]) -> dict[int, list[str]]:
    """By step: the parameters that become inactive, then those that become active.

    One goes with the first parent that no longer suits it, and comes with the last that does.
    """
    assert space.baseline is not None
    live, new = (space.parent_levels(each) for each in (space.baseline, settings))
    step_of = {space.name_at[axis]: n for n, step in enumerate(steps, 1) for axis in step.axes}
    switched = defaultdict[int, list[str]](list)
    for end, other_end, choose in ((new, live, min), (live, new, max)):
        for each in space.conditions.all:
            unmet = [name for name, levels in each.needs.items() if end[name] not in levels]
            if unmet and space.conditions.is_active(each.names[0], other_end):
                switched[choose(step_of[name] for name in unmet if name in step_of)] += each.names
    return switched


def finite_or_none(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None
