"""YAML without version 1.1's guesses: `no`, `007` and `12:30` are text, and `1e3` is a number."""

import re
from typing import Any

import yaml

from .._wording import shown

TAG = "tag:yaml.org,2002:"
PLAIN_SCALARS = {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "merge": "<<",
}
#: Fields that hold names, which are text even if they look like numbers; and those that hold flags.
NAMES = {"name", "source", "target", "metric", "warm_start", "parameters", "column", "tied"}
NAMES |= {"only", "lock", "out_of_service", "earlier_unknown"}
FLAGS = {"each", "noisy", "log", "relative", "refine", "unweighted"}
#: Fields whose keys are the user's names, and so say nothing about their values.
BY_NAME = {"baseline", "coefficients", "objectives", "costs", "when", "earlier_values"}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {  # noqa: RUF012
        None: [(TAG + tag, re.compile(f"(?:{form})$")) for tag, form in PLAIN_SCALARS.items()]
    }


def load(text: str) -> Any:
    try:
        root = yaml.compose(text, _Loader)
        return root and _Loader("").construct_document(_typed(root, None))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        raise ValueError(f"{place}{error.problem}") from None
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from None


def _typed(node: yaml.Node, field: str | None) -> yaml.Node:
    """A copy of the node, with the types that the field it is under calls for."""
    if isinstance(node, yaml.SequenceNode):
        # A list under `each` names parts.
        field = "name" if field == "each" else field
        return yaml.SequenceNode(node.tag, [_typed(item, field) for item in node.value])
    if isinstance(node, yaml.MappingNode):
        pairs = {}
        for key, value in node.value:
            name = str(key.value)
            if name in pairs:
                raise ValueError(f"line {key.start_mark.line + 1}: {shown(name)} comes twice")
            inner = "name" if field == "names" else None if field in BY_NAME else name
            if key.tag == TAG + "merge":
                pairs[name] = (key, _typed(value, field))
            else:
                pairs[name] = (yaml.ScalarNode(TAG + "str", name), _typed(value, inner))
        return yaml.MappingNode(node.tag, list(pairs.values()))
    if field in NAMES and node.tag != TAG + "null":
        return yaml.ScalarNode(TAG + "str", node.value)
    if field in FLAGS and node.value.lower() in _Loader.bool_values:
        return yaml.ScalarNode(TAG + "bool", node.value)
    return node
