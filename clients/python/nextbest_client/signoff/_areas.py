"""Each area before and after a plan, against its guard."""

import math
from dataclasses import dataclass

from .._replies import Plan, PlannedPart
from ._document import Block, Column, Figure, Row, Section, Tone, share_of, text_of

_COLUMNS = (
    Column("Area"),
    Column("Metric"),
    Column("Worst task"),
    Column("Live", "amount"),
    Column("After, simulated", "amount"),
    Column("After, predicted", "amount"),
    Column("± sd", "sd"),
    Column("Change", "share"),
    Column("At least", "amount"),
    Column("At most", "amount"),
    Column("Guard"),
)


@dataclass(frozen=True)
class Area:
    part: PlannedPart

    @property
    def is_guarded(self) -> bool:
        return self.part.at_least is not None or self.part.at_most is not None

    @property
    def after(self) -> float | None:
        part = self.part
        return part.predicted.mean if part.planned is None and part.predicted else part.planned

    @property
    def rooms(self) -> dict[float, float]:
        """For each limit, how far within it the area ends."""
        ends = ((self.part.at_least, 1), (self.part.at_most, -1))
        after = math.nan if self.after is None else self.after
        return {limit: side * (after - limit) for limit, side in ends if limit is not None}

    @property
    def breaks(self) -> bool:
        return any(room < 0 for room in self.rooms.values())

    @property
    def standing(self) -> tuple[str, Tone]:
        if not self.is_guarded:
            return "None", "plain"
        if self.after is None:
            return "Not known", "warn"
        if self.part.planned is None:
            return ("Predicted to break", "bad") if self.breaks else ("Predicted to hold", "plain")
        return ("Broken", "bad") if self.breaks else ("Kept", "plain")


def guarded_areas(plan: Plan) -> list[Area]:
    """The worst first."""
    return [area for area in map(Area, plan.parts) if area.is_guarded]


def worst_area(area: Area) -> Figure:
    part, title = area.part, "Worst area against its guard"
    subject = f"{part.part}, {part.metric}" + (f", on {part.task}" if part.task else "")
    if area.after is None:
        return Figure(title, "Not known", "text", f"{subject}: no result or prediction.", "warn")
    limit = min(area.rooms, key=area.rooms.__getitem__)
    share, allowed = share_of(area.after, part.live), share_of(limit, part.live)
    bound = text_of(limit, "amount") + (f" ({text_of(allowed, 'share')})" if allowed else "")
    is_simulated = part.planned is not None
    note = (
        f"{subject}: {'simulated' if is_simulated else 'only predicted'} at "
        f"{text_of(area.after, 'amount')}. Its guard, at {bound}, is {area.standing[0].lower()}."
    )
    tone: Tone = "bad" if area.breaks else "plain" if is_simulated else "warn"
    if share is None:
        return Figure(title, area.after, "amount", note, tone)
    return Figure(title, share, "share", note, tone)


def areas_section(plan: Plan) -> Section:
    guarded = guarded_areas(plan)
    others = [area for area in map(Area, plan.parts) if not area.is_guarded]
    blocks = [
        Block([_row(area) for area in areas], title, note)
        for areas, title, note in [
            (guarded, "With a guard", "The nearest to its limit, or furthest past it, first."),
            (others, "Without a guard", "The largest loss first."),
        ]
        if areas
    ]
    note = "Before, and after the whole plan."
    return Section("Areas", "Each area, the worst first", note, _COLUMNS, blocks)


def _row(area: Area) -> Row:
    part, (standing, tone) = area.part, area.standing
    guess = part.predicted if part.planned is None else None
    cells = [
        *(part.part, part.metric, part.task, part.live, part.planned),
        *((guess.mean, guess.sd) if guess else (None, None)),
        *(share_of(area.after, part.live), part.at_least, part.at_most, standing),
    ]
    return Row(cells, tone)
