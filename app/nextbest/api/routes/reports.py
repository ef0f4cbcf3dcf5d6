import time
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import Body, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from nextbest import limits
from nextbest.api.examples import PREDICTION
from nextbest.api.inputs import Service, StudyName, TheService, Wait
from nextbest.api.routing import strict_router
from nextbest.roles import Role
from nextbest.spec.insights import Insights, Predicted, PredictRequest
from nextbest.spec.replies import Best, ChangePlan, Running
from nextbest.spec.requests import DEFAULT_WAIT_SECONDS
from nextbest.studies.best import BEST
from nextbest.studies.insights import insights_question, prediction_question
from nextbest.studies.plan.export import plan_csv
from nextbest.studies.plan.question import plan_question
from nextbest.studies.questions import Question, View, pose_question, question_state

router = strict_router("studies", "/v1/studies/{study}")

STILL_RUNNING: dict[int | str, dict[str, Any]] = {
    202: {"model": Running, "description": "Not ready yet: send this again."}
}


@router.get("/best", response_model=Best, responses=STILL_RUNNING)
async def read_best(
    service: TheService, study: StudyName, request: Request, wait: Wait = DEFAULT_WAIT_SECONDS
) -> Best | Response:
    """Covers every acknowledged tell. Only a noisy study, or one with tasks, needs a worker."""
    return await _answer(service, study, BEST, wait) or await _not_ready(service, request)


@router.get(
    "/plan",
    response_model=ChangePlan,
    responses=STILL_RUNNING | {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
async def read_plan(
    service: TheService,
    study: StudyName,
    request: Request,
    max_changes: Annotated[
        float | None,
        Query(
            ge=0,
            allow_inf_nan=False,
            description="The most changes to make, or with `costs` the most that they may cost.",
        ),
    ] = None,
    trial: Annotated[
        str | None,
        Query(description="The result to plan towards. Required with several objectives."),
    ] = None,
    task: Annotated[
        str | None, Query(description="The task to plan for. Required with the goal `per_task`.")
    ] = None,
    stages: Annotated[
        int | None,
        Query(ge=1, le=limits.STAGES, description="Cuts it into so many, each safe to stop after."),
    ] = None,
    format: Literal["json", "csv"] = "json",
    wait: Wait = DEFAULT_WAIT_SECONDS,
) -> ChangePlan | Response:
    """The changes from the baseline to the best configuration, in the order to make them."""
    plan = await _answer(service, study, plan_question(max_changes, trial, task, stages), wait)
    if plan is None:
        return await _not_ready(service, request)
    if format == "json":
        return plan
    return Response(
        await run_in_threadpool(plan_csv, service.database, study, plan),
        media_type="text/csv",
        headers={"Content-Disposition": f'attachment; filename="{study}-plan.csv"'},
    )


@router.get("/insights", response_model=Insights, responses=STILL_RUNNING)
async def read_insights(
    service: TheService,
    study: StudyName,
    request: Request,
    metric: Annotated[
        str | None,
        Query(description="An objective or a constrained metric. Left out, the first objective."),
    ] = None,
    wait: Wait = DEFAULT_WAIT_SECONDS,
) -> Insights | Response:
    """What matters, how well the model predicts, and whether to stop."""
    question = insights_question(metric)
    return await _answer(service, study, question, wait) or await _not_ready(service, request)


@router.post(
    "/predict",
    response_model=Predicted,
    responses=STILL_RUNNING,
    openapi_extra={"x-role": Role.VIEWER.value},
)
async def predict(
    service: TheService,
    study: StudyName,
    body: Annotated[PredictRequest, Body(openapi_examples=PREDICTION)],
) -> Predicted | Response:
    """What the model expects of any configuration. It changes nothing."""
    question = prediction_question(body)
    return await _answer(service, study, question, body.wait) or await _running(service)


async def _answer(
    service: Service, study: str, question: Question[View], seconds: float
) -> View | None:
    database, deadline = service.database, time.monotonic() + seconds
    while True:
        report = await run_in_threadpool(pose_question, database, service.workers, study, question)
        if report.reply is None:
            read = partial(
                run_in_threadpool, question_state, database, study, question, report.job_id
            )
            report = await service.waiters.wait(report.job_id, deadline - time.monotonic(), read)
        if report.status != "dropped":
            return report.reply


async def _not_ready(service: Service, request: Request) -> Response:
    url = request.url.remove_query_params("wait")
    location = f"{url.path}?{url.query}" if url.query else url.path
    return await _running(service, {"Location": location})


async def _running(service: Service, headers: dict[str, str] | None = None) -> Response:
    running = Running(message=await service.explain_delay())
    return JSONResponse(running.model_dump(), 202, headers)
