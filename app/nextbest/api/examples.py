"""The examples of the OpenAPI document. A test sends each one as it stands."""

from typing import Any

from fastapi.openapi.models import Example


def _examples(**values: Any) -> dict[str, Example]:
    return {name: Example(summary=name.replace("_", " "), value=v) for name, v in values.items()}


STUDY_NAME = _examples(north="north")
TRIAL_NUMBER = _examples(first="1")

SPEC = _examples(
    antenna_tilts={
        "name": "north",
        "objectives": {"reward": "maximize"},
        "parameters": [
            {"name": cell, "type": "ordinal", "values": [2, 4, 6, 8, 10]}
            for cell in ("N1", "N2", "N3")
        ],
        "baseline": {"N1": 4, "N2": 6, "N3": 8},
        "graph": {
            "edges": [
                {"source": "N1", "target": "N2", "weight": 0.8},
                {"source": "N2", "target": "N3", "weight": 0.3},
            ]
        },
    },
    discrete_parameter_types={
        "name": "reactor",
        "objectives": {"cost": "minimize"},
        "parameters": [
            {"name": "grade", "type": "ordinal", "values": ["low", "medium", "high"]},
            {"name": "minutes", "type": "integer", "low": 10, "high": 120, "step": 5},
            {"name": "ratio", "type": "float", "low": 0.5, "high": 1.5, "step": 0.1},
            {"name": "stirred", "type": "boolean"},
            {"name": "solvent", "type": "categorical", "values": ["water", "ethanol", None]},
        ],
        "algorithm": {"name": "lsbo", "acquisition": "ucb"},
        "budget": 60,
        "lease_seconds": 3600,
    },
    safe_changes={
        "name": "south",
        "objectives": {"reward": "maximize"},
        "parameters": [
            {"name": cell, "type": "integer", "low": 0, "high": 12} for cell in ("S1", "S2", "S3")
        ],
        "baseline": {"S1": 6, "S2": 4, "S3": 8},
        "constraints": [
            {"type": "max_changes", "count": 2},
            {"type": "max_step", "amount": 2},
            {"type": "metric", "metric": "coverage", "at_least": 0.99, "relative": True},
        ],
    },
    continuous_values_and_an_order_for_each_task={
        "name": "oven",
        "objectives": {"energy": "minimize"},
        "parameters": [
            {"name": "airflow", "type": "float", "low": 0.01, "high": 10, "log": True},
            {"name": "sequence", "type": "permutation", "items": ["dry", "cure", "cool"]},
        ],
        "tasks": {"goal": "per_task", "items": [{"name": "summer"}, {"name": "winter"}]},
    },
)
STUDY_CHANGES = _examples(set_a_budget={"budget": 200}, close={"state": "closed"})
ASK = _examples(one_trial={}, a_leased_batch={"count": 4, "worker": "rack-7", "lease_seconds": 900})
TELL = _examples(
    a_result={"value": 0.87},
    several_metrics={"metrics": {"reward": 0.87, "coverage": 0.96}},
    with_each_cells_share={"value": 0.87, "parts": {"N1": 0.31, "N2": 0.27, "N3": 0.29}},
    with_what_was_really_run={"value": 0.87, "parameters": {"N1": 4}},
    a_failed_run={"status": "failed", "message": "The licence server was down."},
    a_run_that_was_ended_early={"status": "stopped"},
)
REPORT = _examples(
    a_value_so_far={"step": 10, "value": 0.62},
    several_metrics={"step": 10, "metrics": {"reward": 0.62, "coverage": 0.91}},
    a_run_that_has_diverged={"step": 20, "diverged": True},
)
TELLS = _examples(a_list_of_results={"results": [{"trial": 1, "value": 0.87}]})
IMPORT = _examples(
    results_and_a_queued_configuration={
        "trials": [
            {"parameters": {"N1": 6, "N2": 6, "N3": 6}, "value": 0.81},
            {"parameters": {"N1": 4, "N2": 6, "N3": 4}, "value": 0.93},
            {"parameters": {"N1": 4, "N2": 8, "N3": 6}},
        ]
    }
)
TRIAL_CHANGES = _examples(exclude={"excluded": True})
PREDICTION = _examples(a_configuration={"parameters": {"N1": 4, "N2": 8, "N3": 6}})
