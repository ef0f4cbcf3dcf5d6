"""What passes between a round and the process that computes it, which loads no database code."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from nextbest.optimize.contract import Answer, Outlook, Plan, Problem, Recommendation, Request
    from nextbest.optimize.diagnostics.findings import Findings
    from nextbest.spec.fields import Setting
    from nextbest.spec.space import Settings
    from nextbest.studies.jobs import Kind

# The optimiser bounds its work far below this, so a round that takes longer is stuck.
MAX_ROUND_SECONDS = 600

Reported: TypeAlias = "list[Recommendation] | Plan | Findings | Outlook"
"""For `best`, a plan, the insights and a prediction."""
Computed: TypeAlias = "Answer | Reported"


@dataclass(frozen=True)
class Snapshot:
    study_id: str
    kind: Kind
    job_ids: list[str]
    problem: Problem
    request: Request
    task: str | None = None
    """That the asks, the plan or the prediction name."""
    max_changes: float | None = None
    stages: int | None = None
    row: int | None = None
    """Of the result that a plan is to lead to."""
    column: int = 0
    """That the insights are about."""
    point: Sequence[int] = ()
    """That a prediction is for."""
    settings: Settings = ()
    """The same, as it was given."""
    lineage: str = ""
    """Changes when the history may have been rewritten, as by a restore from a backup."""
    spec_key: int = 1
    results_revision: int = 0
    """That a plan rests on."""
    revision: int = 0
    rewrites: int = 0
    fixed: str | None = None
    """The digest of the asks' `fixed`."""
    fixed_values: Mapping[str, Setting] = field(default_factory=dict)


Compute = Callable[[Snapshot], Computed]


class WorkerDiedError(Exception):
    """The process that was computing is gone."""
