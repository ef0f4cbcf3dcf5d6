"""Puts the sign-off of a plan together."""

import hashlib
import json
from datetime import datetime, timezone

from .._replies import Plan, StudyRecord
from .._spec_words import limit_in_words
from .._values import JSON
from .._wording import counted
from ._areas import areas_section
from ._changes import Names, changes_section, rollback_section
from ._document import SignOff
from ._evidence import evidence_section
from ._verdict import figures_of, verdict_on

MAX_LISTED_LIMITS = 12

_MAPPED = ("parameter", "live", "new", "becomes", "turn", "stage")


def sign_off(study: StudyRecord, plan: Plan) -> SignOff:
    verdict, names, reference = verdict_on(study, plan), Names(study), _reference(study, plan)
    declaration = f"We approve plan {reference} and its rollback, as they are listed here."
    if verdict.stamp:
        declaration = f"Plan {reference} is not checked. Whoever signs it accepts that risk."
    details = (
        changes_section(study, plan, names),
        areas_section(plan),
        rollback_section(plan, names),
    )
    return SignOff(
        title=f"Change plan for {study.name}",
        reference=reference,
        verdict=verdict,
        figures=figures_of(study, plan),
        facts=_facts(study, plan),
        evidence=evidence_section(study, plan),
        declaration=declaration if plan.changes else "",
        details=[section for section in details if section.blocks],
        network=_network(study, plan),
    )


def _reference(study: StudyRecord, plan: Plan) -> str:
    changes = [(c.stage, c.step, c.parameter, c.live, c.new) for c in plan.changes]
    return hashlib.sha256(json.dumps([study.id, changes]).encode()).hexdigest()[:8].upper()


def _facts(study: StudyRecord, plan: Plan) -> list[tuple[str, str]]:
    limits = [limit_in_words(each) for each in study.constraints[:MAX_LISTED_LIMITS]]
    if more := len(study.constraints) - len(limits):
        limits.append(f"{more:,} more")
    size = [counted(len(study.parameters), "parameter")]
    size += [counted(len(study.groups), "group")] * bool(study.groups)
    facts = {
        "Goal": ", ".join(f"{way} {name}" for name, way in study.objectives.items()),
        "Task": plan.result.task or "",
        "Limits": "; ".join(limits) or "none",
        "Study": f"{study.name}, with {' and '.join(size)}",
        "Written": f"{datetime.now(timezone.utc):%Y-%m-%d %H:%M} UTC",
    }
    return [(label, text) for label, text in facts.items() if text]


def _network(study: StudyRecord, plan: Plan) -> JSON | None:
    """As `drawMap` takes it. Whole configurations are left out, for their size."""
    if all(group["latitude"] is None for group in study.groups):
        return None
    return {
        "groups": study.groups,
        "objectives": study.objectives,
        "plan": {
            "simulated": plan.simulated,
            "stages": [{"stage": each.stage, "metrics": each.metrics} for each in plan.stages],
            "changes": [
                {field: each[field] for field in _MAPPED if field in each}
                for each in plan.raw["changes"]
            ],
            "parts": plan.raw.get("parts", []),
        },
    }
