from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import Body, Query, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import ValidationError

from nextbest import limits
from nextbest.api import examples
from nextbest.api.inputs import (
    DEFAULT_PAGE_ITEMS,
    DryRun,
    IdempotencyKey,
    Limit,
    StudyName,
    TheCaller,
    TheService,
)
from nextbest.api.paging import page_of
from nextbest.api.routing import strict_router
from nextbest.api.waiting import Seen
from nextbest.api.wording import explain
from nextbest.errors import InvalidError
from nextbest.spec.changes import SpecChange, StudyChanges
from nextbest.spec.replies import Page, Study
from nextbest.spec.study import STUDY_NAME, StudySpec
from nextbest.store.database import Database
from nextbest.studies import catalogue
from nextbest.studies.revisions import change

router = strict_router("studies", "/v1/studies")


@router.post(
    "",
    status_code=201,
    responses={
        200: {"model": Study, "description": "The study exists, with this spec."},
        204: {"description": "A dry run found no fault."},
    },
    response_model=Study,
)
def create_study(
    service: TheService,
    caller: TheCaller,
    spec: Annotated[StudySpec, Body(openapi_examples=examples.SPEC)],
    response: Response,
    dry_run: DryRun = False,
) -> Study | Response:
    """Safe to repeat. The same name with another spec is a 409 that names what differs."""
    caller.require_study(spec.name)
    if spec.warm_start:
        caller.require_study(spec.warm_start)
    if dry_run:
        catalogue.check_study(service.database, spec)
        return Response(status_code=204)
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
    return page_of(following, limit, lambda study: study.name, service.outbox.page_bytes)


@router.get("/{study}", response_model=Study)
async def read_study(
    service: TheService,
    study: StudyName,
    wait: Annotated[
        float, Query(ge=0, le=limits.WAIT_SECONDS, description="Seconds to wait for `finished`.")
    ] = 0,
) -> Response:
    async def in_turn(read: Callable[[Database, str], Seen]) -> Seen:
        async with service.admission.readers["study"]:
            return await run_in_threadpool(read, service.database, study)

    if wait:
        await service.waiters.wait_until(
            study, wait, partial(in_turn, catalogue.has_finished), bool
        )
    # A large spec takes long to write out, which must not happen on the event loop.
    text = await in_turn(lambda *given: catalogue.read_study(*given).model_dump_json())
    return Response(text, media_type="application/json")


@router.patch("/{study}")
def change_study(
    service: TheService,
    study: StudyName,
    body: Annotated[StudyChanges, Body(openapi_examples=examples.STUDY_CHANGES)],
    key: IdempotencyKey = None,
    dry_run: DryRun = False,
) -> Study | SpecChange:
    """No trial is lost. A dry run answers with the difference, and its effect on the trials."""
    try:
        if dry_run:
            return change.preview_change(service.database, study, body)
        return change.change_study(service.database, study, body, key)
    except ValidationError as error:
        raise InvalidError(explain(error.errors(include_input=False))) from None


@router.delete("/{study}", status_code=204)
def delete_study(service: TheService, study: StudyName) -> None:
    """With all its trials. A later study of this name inherits nothing."""
    catalogue.delete_study(service.database, study)
