"""All the configurations of a small space. Only a worker's search can list those of a large one."""

import threading
from itertools import islice, permutations

from nextbest.spec.constraints.validator import Validator
from nextbest.spec.fields import Setting
from nextbest.spec.parameters.scales import Order, Scale
from nextbest.spec.space import Settings, Space


class Enumeration:
    """Those that rules and conditions leave. Each is judged once, and no sooner than need be."""

    def __init__(self, space: Space, validator: Validator, most: int) -> None:
        every = _every_configuration(space, most)
        self._is_whole = every is not None
        self._rest = (s for s in map(space.settings_of, every or ()) if not validator.fault_of(s))
        self._found: list[Settings] = []
        self._lock = threading.Lock()

    def if_at_most(self, count: int) -> list[Settings] | None:
        """None if there are more, or if the space is too large to tell."""
        with self._lock:
            self._found += islice(self._rest, max(0, count + 1 - len(self._found)))
            return self._found if self._is_whole and len(self._found) <= count else None


def _every_configuration(space: Space, most: int) -> list[dict[str, Setting]] | None:
    """Without regard to the rules. None if there are more than `most`."""
    begun: list[tuple[dict[str, Setting], dict[str, int]]] = [({}, {})]
    for name in space.parents_first:
        scale = space.scales[name]
        are_active = [space.conditions.is_active(name, levels) for _, levels in begun]
        if len(begun) + sum(are_active) * (scale.size - 1) > most:
            return None
        choices = [({name: value}, {name: level}) for level, value in enumerate(_values_of(scale))]
        # An inactive parent needs a level too. Its children also go by what made it inactive.
        begun = [
            (values | value, levels | level)
            for (values, levels), is_active in zip(begun, are_active, strict=True)
            for value, level in (choices if is_active else choices[:1])
        ]
    return [values for values, _ in begun]


def _values_of(scale: Scale | Order) -> list[Setting]:
    if isinstance(scale, Order):
        return [list(order) for order in permutations(scale.items.values)]
    return [scale.value_at(level) for level in range(scale.size)]
