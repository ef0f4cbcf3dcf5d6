from functools import partial
from typing import Annotated, Any

from fastapi import Body, Response
from fastapi.concurrency import run_in_threadpool
from structlog.contextvars import bind_contextvars

from nextbest.api import examples
from nextbest.api.inputs import IdempotencyKey, Service, StudyName, TheService, Wait
from nextbest.api.routing import OPEN_TO_SIMULATORS, strict_router
from nextbest.spec.replies import Ask
from nextbest.spec.requests import DEFAULT_WAIT_SECONDS, AskRequest
from nextbest.studies.trials import ask as asks
from nextbest.studies.trials.records import new_id

router = strict_router("asks", "/v1/studies/{study}")

STILL_RUNNING: dict[int | str, dict[str, Any]] = {
    202: {"model": Ask, "description": "Not ready yet: GET the `Location`."}
}


@router.post("/ask", responses=STILL_RUNNING, openapi_extra=OPEN_TO_SIMULATORS)
async def ask(
    service: TheService,
    study: StudyName,
    response: Response,
    request: Annotated[AskRequest, Body(openapi_examples=examples.ASK)] = AskRequest(),  # noqa: B008
    key: IdempotencyKey = None,
) -> Ask:
    """Retries come first, then queued rows, then new configurations."""
    ask_id = new_id()
    with service.metrics.ask_seconds.time(), service.waiters.watching(ask_id) as ended:
        async with service.admission.writing(study):
            reply = await run_in_threadpool(
                asks.submit_ask, service.database, service.workers, study, request, key, ask_id
            )
        bind_contextvars(ask_id=reply.id)
        if reply.status != "running":
            return reply
        seconds = request.wait
        if reply.id == ask_id:
            # To look before it has ended would only hold up its round.
            seconds -= await service.waiters.pause(ended, seconds)
        return await _wait_for(service, study, reply.id, seconds, response)


@router.get("/asks/{id}", responses=STILL_RUNNING)
async def read_ask(
    service: TheService,
    study: StudyName,
    id: str,
    response: Response,
    wait: Wait = DEFAULT_WAIT_SECONDS,
) -> Ask:
    bind_contextvars(ask_id=id[:36])
    return await _wait_for(service, study, id, wait, response)


async def _wait_for(
    service: Service, study: str, ask_id: str, seconds: float, response: Response
) -> Ask:
    read = partial(run_in_threadpool, asks.read_ask, service.database, study, ask_id)
    reply = await service.waiters.wait(ask_id, seconds, read)
    if reply.status == "running":
        response.status_code = 202
        response.headers["Location"] = f"/v1/studies/{study}/asks/{ask_id}"
        reply.message = await service.explain_delay()
    return reply
