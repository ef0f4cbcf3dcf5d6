from collections.abc import Generator
from typing import Annotated

from fastapi import Body, Query, Response

from nextbest.api import examples
from nextbest.api.inputs import DEFAULT_PAGE_ITEMS, Limit, StudyName, TheCaller, TheService, Wait
from nextbest.api.pages import page_of
from nextbest.api.routing import strict_router
from nextbest.errors import InvalidError
from nextbest.spec.replies import Best, Page, Study
from nextbest.spec.requests import DEFAULT_WAIT_SECONDS
from nextbest.spec.study import STUDY_NAME, StudyChanges, StudySpec
from nextbest.studies import catalogue, listing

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

    def one_by_one(after: str | None) -> Generator[Study, None, None]:
        while True:
            page = catalogue.list_studies(service.database, 1, after, caller.studies)
            yield from page.items
            if (after := page.next) is None:
                return

    return page_of(one_by_one(cursor), limit, lambda study: study.name)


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


@router.get("/{study}/best")
def read_best(service: TheService, study: StudyName, wait: Wait = DEFAULT_WAIT_SECONDS) -> Best:
    """Covers every acknowledged tell. It needs no worker, and so never has to wait."""
    return listing.find_best(service.database, study)


@router.get("/{study}/plan", include_in_schema=False)
@router.get("/{study}/insights", include_in_schema=False)
def refuse_unsupported(
    study: StudyName, wait: str = "", max_changes: str = "", format: str = ""
) -> None:
    raise InvalidError.at("path", "plans and insights are not supported by this version")
