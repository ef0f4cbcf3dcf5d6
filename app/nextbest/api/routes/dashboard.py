"""What the dashboard reads besides the API. These replies change with it, and are no contract."""

from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import Depends, Query

from nextbest.api.inputs import StudyName, TheCaller, TheService
from nextbest.api.routing import strict_router
from nextbest.dashboard import breaches, curves, drawing, outline, progress, summary, table
from nextbest.dashboard.search import Search, read_search
from nextbest.roles import Role
from nextbest.spec.replies import Reply

PREFIX = "/dashboard"

Offset = Annotated[int, Query(ge=0, le=10**9)]
Limit = Annotated[int, Query(ge=1, le=100)]


async def _in_turn(service: TheService) -> AsyncIterator[None]:
    async with service.admission.dashboard:
        yield


router = strict_router("dashboard", PREFIX)
router.include_in_schema = False
router.dependencies.append(Depends(_in_turn, scope="function"))


class Identity(Reply):
    name: str | None
    """Null on a server that has no tokens."""
    role: Role


class Overview(Reply):
    summary: summary.Summary
    search: Search
    has_worker: bool


@router.get("/caller")
async def read_caller(caller: TheCaller) -> Identity:
    return Identity(name=caller.name, role=caller.role)


@router.get("/studies")
def list_summaries(
    service: TheService,
    caller: TheCaller,
    search: Annotated[str, Query(max_length=128, pattern=r"^[^\x00]*$")] = "",
    offset: Offset = 0,
    limit: Limit = 25,
) -> summary.Summaries:
    page = slice(offset, offset + limit)
    return summary.list_summaries(service.database, caller.studies, search, page)


@router.get("/studies/{study}")
def read_overview(service: TheService, study: StudyName) -> Overview:
    return Overview(
        summary=summary.read_summary(service.database, study),
        search=read_search(service.database, study),
        has_worker=service.workers.count_alive() > 0,
    )


@router.get("/studies/{study}/outline")
def read_outline(service: TheService, study: StudyName) -> dict[str, Any]:
    return outline.read_outline(service.database, study)


@router.get("/studies/{study}/progress")
def read_progress(service: TheService, study: StudyName) -> progress.Progress:
    return progress.read_progress(service.database, study)


@router.get("/studies/{study}/curves")
def read_curves(
    service: TheService, study: StudyName, metric: str | None = None, task: str | None = None
) -> curves.Curves:
    return curves.read_curves(service.database, study, metric, task)


@router.get("/studies/{study}/drawing")
def read_drawing(service: TheService, study: StudyName) -> drawing.Drawing:
    return drawing.read_drawing(service.database, study)


@router.get("/studies/{study}/breaches")
def read_breaches(
    service: TheService, study: StudyName, trial: Annotated[int, Query(ge=1, le=10**9)]
) -> list[breaches.BrokenGuard]:
    return breaches.read_breaches(service.database, study, str(trial))


@router.get("/studies/{study}/table")
def read_table(
    service: TheService,
    study: StudyName,
    only: table.Selection = "all",
    sort: str = "number",
    descending: bool = True,
    offset: Offset = 0,
    limit: Limit = 25,
) -> table.Table:
    page = slice(offset, offset + limit)
    return table.read_table(service.database, study, only, sort, descending, page)
