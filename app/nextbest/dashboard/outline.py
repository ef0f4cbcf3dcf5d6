"""The part of a spec that a page shows. The graph, which can take megabytes, is left out."""

from typing import Any

from nextbest.dashboard.trial_cache import parameter_columns
from nextbest.store.database import Database
from nextbest.studies.scope import reading

_SHOWN = {
    "parameters",
    "objectives",
    "groups",
    "baseline",
    "constraints",
    "tasks",
    "follower",
    "warm_start",
}


def read_outline(database: Database, name: str) -> dict[str, Any]:
    with reading(database, name) as study:
        definition, columns = study.definition, parameter_columns(study)
    spec = definition.spec
    return spec.model_dump(include=_SHOWN) | {
        "has_graph": bool(spec.graph and spec.graph.edges),
        "metric_columns": list(definition.goals.signs),
        "parameter_columns": columns,
    }
