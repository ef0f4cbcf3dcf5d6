"""Which rows of an export are in service, and which of those may change."""

from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase

from ..._wording import quoted, shown
from .._cells import LOCKED
from .._reading.names import Column, folded
from .._reading.summary import TableError
from .._reading.table import Row, Table

ACTIVE = Column(
    "active", ["active", "in service", "on air", "enabled", "is active"], option="--active-column"
)
STATES = {"active": True, "on": True, "on air": True, "enabled": True}
STATES |= {"inactive": False, "off": False, "off air": False, "disabled": False}


class Selection:
    """Each filter is `HEADING=VALUE`, or a cell's name. A value may be a list, and hold `*`."""

    def __init__(
        self,
        table: Table,
        only: Sequence[str],
        lock: Sequence[str],
        out_of_service: Sequence[str],
        locked_column: str | None,
        active_column: str | None,
    ) -> None:
        self._table = table
        self._only = self._matching(only, "--only").values()
        self._locked = set[int]().union(*self._matching(lock, "--lock").values())
        off = self._matching(out_of_service, "--out-of-service")
        self._off = set[int]().union(*off.values())
        self._locked_place = table.find(LOCKED.headed(locked_column))
        active = table.find(ACTIVE.headed(active_column))
        # A filter on that column says what its words mean.
        self._active_place = None if active in off else active
        words = {folded(table.text(row, self._active_place)) for row in table.rows}
        self._is_ticked = words == {"x", ""}
        if words == {""}:
            self._active_place = None

    def is_in_service(self, row: Row) -> bool:
        table, place = self._table, self._active_place
        if row.number in self._off or place is None:
            return row.number not in self._off
        word = folded(table.text(row, place))
        if not (word or self._is_ticked):
            raise table.error(row, place, "is empty. Say whether the cell is in service.")
        return STATES[word] if word in STATES else table.flag(row, place)

    def may_change(self, row: Row) -> bool:
        is_locked = self._table.flag(row, self._locked_place) or row.number in self._locked
        return not is_locked and all(row.number in rows for rows in self._only)

    def _matching(self, filters: Sequence[str], option: str) -> dict[int | None, set[int]]:
        """For each column that is filtered, the numbers of the rows that any of them matches."""
        table, found = self._table, defaultdict[int | None, set[int]](set)
        for text in filters:
            heading, has_heading, values = (side.strip() for side in text.partition("="))
            place = table.find(Column(heading, [heading], True)) if has_heading else table.places[0]
            values = folded(values if has_heading else heading)
            fields = defaultdict(list)
            for row in table.rows:
                fields[folded(table.text(row, place))].append(row.number)
            for value in [values] if values in fields else map(str.strip, values.split(",")):
                own = [value] if value in fields else [f for f in fields if fnmatchcase(f, value)]
                # A slip would otherwise free, or lock, other cells than were meant.
                if not own:
                    there = list(dict.fromkeys(table.text(row, place) for row in table.rows))
                    reason = f"no row has {shown(value)}, as {option} asks, only {quoted(there)}."
                    raise TableError(table.file, reason, column=table.heading(place or 0))
                found[place].update(number for field in own for number in fields[field])
        return found
