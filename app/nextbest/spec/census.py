"""All the configurations of a small space. Only a worker's search can list those of a large one."""

from itertools import permutations

from nextbest.spec.fields import Setting
from nextbest.spec.scales import Order, Scale
from nextbest.spec.space import Settings, Space


def every_configuration(space: Space, most: int) -> list[Settings] | None:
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
    return [space.settings_of(values) for values, _ in begun]


def _values_of(scale: Scale | Order) -> list[Setting]:
    if isinstance(scale, Order):
        return [list(order) for order in permutations(scale.items.values)]
    return [scale.value_at(level) for level in range(scale.size)]
