"""What a new export needs beside it, if earlier trials are not to pass for its network's."""

from collections.abc import Iterator
from copy import deepcopy

from ..._spec import ordinal
from ..._values import JSON
from ...tables import Layout


def with_held(fields: JSON, study: JSON) -> JSON:
    """The export's fields, and more parameters.

    The service ignores a parameter that is removed, and a column that has none. So a setting that
    trials have moved stays, locked, while its cell is in service, and so does one that was only
    watched and has moved since. Trials that had it elsewhere are then never best.
    """
    if not study.get("layout"):
        return fields
    old, new = Layout(study["layout"], None), Layout(fields["layout"], None)
    live, names = study["baseline"] or {}, {each["name"] for each in fields["parameters"]}
    groups = {g["name"]: g | {"parameters": list(g["parameters"])} for g in fields["groups"]}
    parameters, baseline = list(fields["parameters"]), dict(fields["baseline"])
    columns = deepcopy(fields["layout"]["columns"])

    def hold(name: str, heading: str, cells: list[str]) -> None:
        spots = [spot for cell in cells if (spot := new.spot(cell, heading))]
        value = next((spot.number for spot in spots if spot.number is not None), live.get(name))
        if value is None or not cells or any(spot.parameter for spot in spots):
            return
        parameters.append(ordinal(name, [value]))
        baseline[name] = value
        for cell in cells:
            groups[cell]["parameters"].append(name)
        for spot in spots:
            if "parameters" not in columns[spot.column]:
                columns[spot.column]["parameters"] = [None] * len(new.cells)
            columns[spot.column]["parameters"][spot.row] = name

    has_trials = any(study["counts"].values())
    for each in (each for each in study["parameters"] if each["name"] not in names):
        if not (place := old.places.get(name := each["name"])):
            parameters.append(each)
            baseline |= {name: live[name]} if name in live else {}
        elif has_trials:
            hold(name, place.heading, [cell for cell in place.cells if cell in groups])
    served = {group["name"] for group in study["groups"]} & groups.keys() if has_trials else set()
    for name, heading, cell in _moved_while_watched(old, new, served):
        hold(name + ".held" * (name in baseline), heading, [cell])
    layout = fields["layout"] | {"columns": columns}
    return {
        "parameters": parameters,
        "baseline": baseline,
        "groups": [*groups.values()],
        "layout": layout,
    }


def _moved_while_watched(
    old: Layout, new: Layout, cells: set[str]
) -> Iterator[tuple[str, str, str]]:
    """Each with a name for its parameter, its heading and its cell."""
    for column in new.settings:
        heading = column["heading"]
        ending = next(filter(None, column["parameters"]), heading).rpartition(".")[2]
        for cell, parameter in zip(new.cells, column["parameters"], strict=True):
            before = None if parameter or cell not in cells else old.spot(cell, heading)
            if before and not before.parameter and before.number is not None:
                after = new.spot(cell, heading)
                if after and after.number != before.number:
                    yield f"{cell}.{ending}", heading, cell
