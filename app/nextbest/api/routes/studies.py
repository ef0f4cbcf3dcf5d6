from functools import partial
from typing import Annotated

from fastapi import Body, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from nextbest.api import examples
from nextbest.api.inputs import DEFAULT_PAGE_ITEMS, Limit, StudyName, TheCaller, TheService, Wait
from nextbest.api.pages import page_of
from nextbest.api.routing import strict_router
from nextbest.errors import InvalidError
from nextbest.spec.replies import Best, Page, Running, Study
from nextbest.spec.requests import DEFAULT_WAIT_SECONDS
from nextbest.spec.study import STUDY_NAME, StudyChanges, StudySpec
from nextbest.studies import best, catalogue

router = strict_router("studies", "/v1/studies")


@router.post(
    "",
    status_code=201,
    responses={200: {"model": Study, "description": "The study exists, with this spec."}},
)
def create_study(
    service: TheService,
    caller: TheCaller,
    spec: Annotated[StudySpec, Body(openapi_examples=examples.SPEC)],
    response: Response,
) -> Study:
    """Safe to repeat. The same name with another spec is a 409 that names what differs."""
    caller.require_study(spec.name)
    study, is_new = catalogue.create_study(service.database, spec)
    response.status_code = 201 if is_new else 200
    response.headers["Location"] = f"/v1/studies/{study.name}"
    return study


@router.get("", response_model=Page[Study])
def list_studies(
    service: TheService,
    caller: TheCaller,
    limit: Limit = DEFAULT_PAGE_ITEMS,
    cursor: Annotated[str | None, Query(pattern=STUDY_NAME)] = None,
) -> Response:
    """Those that the caller may see, by name."""
    following = catalogue.each_study(service.database, cursor or "", caller.studies)
    return page_of(following, limit, lambda study: study.name)


@router.get("/{study}")
def read_study(service: TheService, study: StudyName) -> Study:
    return catalogue.read_study(service.database, study)


@router.patch("/{study}")
def change_study(
    service: TheService,
    study: StudyName,
    changes: Annotated[StudyChanges, Body(openapi_examples=examples.STUDY_CHANGES)],
) -> Study:
    return catalogue.change_study(service.database, study, changes)


@router.delete("/{study}", status_code=204)
def delete_study(service: TheService, study: StudyName) -> None:
    """With all its trials. A later study of this name inherits nothing."""
    catalogue.delete_study(service.database, study)


@router.get(
    "/{study}/best",
    response_model=Best,
    responses={202: {"model": Running, "description": "Not ready yet: send this again."}},
)
async def read_best(
    service: TheService, study: StudyName, wait: Wait = DEFAULT_WAIT_SECONDS
) -> Best | Response:
    """Covers every acknowledged tell. Only a noisy study needs a worker for it."""
    ranking = await run_in_threadpool(best.find_best, service.database, service.workers, study)
    if ranking.best is None:
        job_id = ranking.job_id
        read = partial(run_in_threadpool, best.read_ranking, service.database, study, job_id)
        ranking = await service.waiters.wait(job_id, wait, read)
    if ranking.best is None:
        running = Running(message=await service.explain_delay())
        return JSONResponse(running.model_dump(), 202, {"Location": f"/v1/studies/{study}/best"})
    return ranking.best


@router.get("/{study}/plan", include_in_schema=False)
@router.get("/{study}/insights", include_in_schema=False)
def refuse_unsupported(
    study: StudyName, wait: str = "", max_changes: str = "", format: str = ""
) -> None:
    raise InvalidError.at("path", "plans and insights are not supported by this version")
