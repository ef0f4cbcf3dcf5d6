"""From the tables that a command is given, by options or in a spec, to a spec's fields."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ..._values import JSON, is_number, without_none
from ..._wording import quoted, shown
from ...tables import Setting, Summary, read_adjacency, read_cells, read_export
from ..common import ExitCode, fail
from ..options import table_format

PATHS = ("cells", "adjacency")
FILTERS = ("only", "lock", "out_of_service")
NUMBERS = ("min", "max", "step")
FOR_EITHER = ("cell_column", "locked_column")
FOR_CELLS = ("current_column", "min_column", "max_column", "step_column")
FOR_EXPORT = (*FILTERS, "latitude_column", "longitude_column", "azimuth_column", "active_column")
FOR_ADJACENCY = ("source_column", "target_column", "weight_column")
FOR_THE_EDGES = (*FOR_ADJACENCY, "unweighted", "adjacency_sheet", "decimal")
UNIT = r"(?i)(?<=\d)\s*(°|deg|dBm?)$"
SETTING_FIELDS = [each.name for each in fields(Setting)]


@dataclass
class Network:
    """What the tables add to a spec. `priced` has the endings of the settings that state a cost."""

    fields: JSON = field(default_factory=dict)
    costs: dict[str, float] = field(default_factory=dict)
    summaries: list[Summary] = field(default_factory=list)
    priced: tuple[str, ...] = ()


def with_the_specs(options: JSON, spec: JSON, file: Path | None) -> JSON:
    """A spec may hold these options too, which are taken out of it. Its paths start beside it."""
    merged = {}
    for name, given in options.items():
        if (own := spec.pop(name, None)) is not None:
            own = _checked(name, own)
            own = file.parent / own if file and name in PATHS else own
        merged[name] = own if given is None or given is False else given
    return merged


def _checked(name: str, value: Any) -> Any:
    if name in (*FILTERS, "settings", "when"):
        items = value if isinstance(value, list) else [value]
        kinds = (str, dict) if name == "settings" else (str,)
        form = "NAME: PARENT=VALUE" if name == "when" else "HEADING=VALUE"
        words = "a list of mappings" if name == "settings" else f"text, as in {form}"
        value, fits = items, all(isinstance(item, kinds) for item in items)
    elif name in NUMBERS:
        fits, words = is_number(value), "a number"
    elif name == "unweighted":
        fits, words = isinstance(value, bool), "true or false"
    elif name == "decimal":
        fits, words = value in ("point", "comma"), "point or comma"
    else:
        fits, words = isinstance(value, str), "text"
    if not fits:
        fail(f"The spec's `{name}` must be {words}.")
    return value


def read_network(options: JSON) -> Network:
    """With settings, the table of cells is an export."""
    is_export = bool(options["settings"])
    unfit = (*FOR_CELLS, *NUMBERS) if is_export else FOR_EXPORT
    for name in (name for name in unfit if options[name] is not None):
        reason = (
            "does not go with --setting, which has its own" if is_export else "needs a --setting"
        )
        fail(f"--{name.replace('_', '-')} {reason}.", ExitCode.USAGE)
    if not (path := options["cells"]):
        if is_export:
            fail("--setting needs the export: give it with --cells.", ExitCode.USAGE)
        return Network()
    format = table_format(options["encoding"], options["decimal"], options["cells_sheet"])
    own = _some(options, *FOR_EITHER, *(FOR_EXPORT if is_export else FOR_CELLS))
    if not is_export:
        low, high, step = (options[name] for name in NUMBERS)
        cells = read_cells(path, low=low, high=high, step=step, format=format, **own)
        found = without_none(parameters=cells.parameters, baseline=cells.baseline)
        return Network(found, {}, [cells.summary])
    settings = list(map(setting_fields, options["settings"]))
    export = read_export(path, [Setting(**each) for each in settings], format=format, **own)
    found = _some(vars(export), "parameters", "baseline", "groups", "layout")
    priced = (e for each, e in zip(settings, export.endings, strict=True) if "cost" in each)
    return Network(found, export.costs, [export.summary], tuple(f".{each}" for each in priced))


def add_graph(spec: JSON, options: JSON) -> list[Summary]:
    if not options["adjacency"]:
        return []
    groups = spec.get("groups") or []
    grouped = {name for group in groups for name in group.get("parameters") or ()}
    nodes = [*groups, *(each for each in spec["parameters"] if each.get("name") not in grouped)]
    # Without an export, the edges may as well be among the groups' parameters.
    names = [str(each.get("name")) for each in nodes] + (
        [] if "layout" in spec else sorted(grouped)
    )
    edges = read_adjacency(
        options["adjacency"],
        names,
        weighted=not options["unweighted"],
        format=table_format(options["encoding"], options["decimal"], options["adjacency_sheet"]),
        **_some(options, *FOR_ADJACENCY),
    )
    spec["graph"] = (spec.get("graph") or {}) | edges.graph
    return [edges.summary]


def _some(options: JSON, *names: str) -> JSON:
    return {name: options[name] for name in names if options[name] is not None}


def setting_fields(given: str | JSON) -> JSON:
    """From a spec's mapping, or from text such as `Tilt, min=0, max=12, tied=RET ID`."""
    values = _parsed(given) if isinstance(given, str) else given
    if unknown := [name for name in values if name not in SETTING_FIELDS]:
        known = quoted(SETTING_FIELDS, len(SETTING_FIELDS))
        fail(f"A setting has no {quoted(unknown)}, only {known}.", ExitCode.USAGE)
    if not values.get("column"):
        fail("A setting needs its `column`, as in: Tilt, min=0, max=12.", ExitCode.USAGE)
    return values


def _parsed(text: str) -> JSON:
    column, *pairs = re.split(r"(?:^|[,;\s]+)(\w+)\s*=", text.strip())
    values: JSON = {"column": column.rstrip(":")}
    for name, word in zip(map(str.lower, pairs[::2]), map(str.strip, pairs[1::2]), strict=True):
        if name == "tied":
            values.setdefault(name, []).append(word)
        elif values.get(name, "") != "":
            fail(f"The setting {shown(text)} has `{name}` twice.", ExitCode.USAGE)
        else:
            values[name] = word
            if name not in ("name", "column"):
                with suppress(ValueError):
                    number = word.removeprefix("±") if name == "within" else word
                    values[name] = float(re.sub(UNIT, "", number).replace(",", "."))
    return values
