from collections.abc import Sequence
from typing import Annotated, Literal

from fastapi import Body, Query, Response
from fastapi.responses import StreamingResponse

from nextbest.access import Caller
from nextbest.api import examples
from nextbest.api.inputs import (
    DEFAULT_PAGE_ITEMS,
    DryRun,
    IdempotencyKey,
    Limit,
    StudyName,
    TheCaller,
    TheService,
    TrialNumber,
)
from nextbest.api.paging import page_of
from nextbest.api.routing import OPEN_TO_SIMULATORS, strict_router
from nextbest.roles import Role
from nextbest.spec.fields import Label
from nextbest.spec.replies import Imported, Page, Told, Trial, TrialStatus
from nextbest.spec.requests import ImportRequest, Report, Tell, Tells, TrialChanges
from nextbest.studies.trials import early_stopping, export, imports, leases, listing, tell

router = strict_router("trials", "/v1/studies/{study}/trials")
batch_router = strict_router("trials", "/v1/studies/{study}")


@batch_router.post("/tell", openapi_extra=OPEN_TO_SIMULATORS)
def tell_trials(
    service: TheService,
    caller: TheCaller,
    study: StudyName,
    request: Annotated[Tells, Body(openapi_examples=examples.TELLS)],
) -> Told:
    """Many tells, each with its `trial`. All or none, and safe to repeat."""
    _check_right_to_replace(caller, request.results)
    return tell.tell_trials(service.database, study, request.results)


@router.post("/{number}/tell", openapi_extra=OPEN_TO_SIMULATORS)
def tell_trial(
    service: TheService,
    caller: TheCaller,
    study: StudyName,
    number: TrialNumber,
    result: Annotated[Tell, Body(openapi_examples=examples.TELL)],
) -> Trial:
    """Never too late, and safe to repeat. A second, different result is a 409, but
    for an admin's with `replace`."""
    _check_right_to_replace(caller, [result])
    return tell.tell_trial(service.database, study, number, result)


@router.post("/{number}/report", openapi_extra=OPEN_TO_SIMULATORS)
def report_progress(
    service: TheService,
    study: StudyName,
    number: TrialNumber,
    report: Annotated[Report, Body(openapi_examples=examples.REPORT)],
) -> Trial:
    """Renews the lease, and says `should_stop`. A step that is told again replaces its value."""
    return early_stopping.report_progress(service.database, study, number, report)


def _check_right_to_replace(caller: Caller, tells: Sequence[Tell]) -> None:
    if any(each.replace for each in tells):
        caller.require_role(Role.ADMIN)


@router.post("/{number}/heartbeat", openapi_extra=OPEN_TO_SIMULATORS)
def renew_lease(service: TheService, study: StudyName, number: TrialNumber) -> Trial:
    """Also revives an expired trial, as long as its retry is not out."""
    return leases.renew_lease(service.database, study, number)


@router.post("/{number}/release", openapi_extra=OPEN_TO_SIMULATORS)
def release_trial(service: TheService, study: StudyName, number: TrialNumber) -> Trial:
    """Gives a pending trial back. It costs neither budget nor one of the three retries."""
    return leases.release_trial(service.database, study, number)


@router.post(
    "",
    status_code=201,
    responses={200: {"model": Imported, "description": "A dry run, which has no `trials`."}},
)
def import_trials(
    service: TheService,
    study: StudyName,
    request: Annotated[ImportRequest, Body(openapi_examples=examples.IMPORT)],
    response: Response,
    key: IdempotencyKey = None,
    dry_run: DryRun = False,
) -> Imported:
    """All or nothing. A row with no result is queued for the next ask."""
    response.status_code = 200 if dry_run else 201
    return imports.import_trials(service.database, study, request, key, dry_run)


@router.get(
    "",
    response_model=Page[Trial],
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
def list_trials(
    service: TheService,
    study: StudyName,
    status: TrialStatus | None = None,
    worker: Label | None = None,
    limit: Limit = DEFAULT_PAGE_ITEMS,
    cursor: Annotated[str, Query(pattern=r"^[0-9]{1,9}$")] = "0",
    format: Literal["json", "csv"] = "json",
) -> Response:
    """By number. As CSV, all that match the filters, whatever `limit` and `cursor` say."""
    only = listing.TrialFilter(status, worker)
    if format == "json":
        following = listing.each_trial(service.database, study, only, int(cursor), limit + 1)
        return page_of(following, limit, lambda trial: str(trial.number), service.outbox.page_bytes)
    return StreamingResponse(
        export.export_csv(service.database, study, only),
        media_type="text/csv",
        headers={"Content-Disposition": f'attachment; filename="{study}.csv"'},
    )


@router.get("/{number}")
def read_trial(service: TheService, study: StudyName, number: TrialNumber) -> Trial:
    return listing.read_trial(service.database, study, number)


@router.patch("/{number}")
def change_trial(
    service: TheService,
    study: StudyName,
    number: TrialNumber,
    changes: Annotated[TrialChanges, Body(openapi_examples=examples.TRIAL_CHANGES)],
) -> Trial:
    return tell.set_excluded(service.database, study, number, changes.excluded)
