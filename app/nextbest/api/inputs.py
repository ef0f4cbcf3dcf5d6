"""What endpoints take, besides their bodies."""

from typing import Annotated

from fastapi import Depends, Header, Path, Query, Request
from fastapi.concurrency import run_in_threadpool

from nextbest import limits
from nextbest.access import Caller
from nextbest.api import examples
from nextbest.api.admission import Admission
from nextbest.api.metrics import Metrics
from nextbest.api.outbox import Outbox
from nextbest.api.waiting import Waiters
from nextbest.store.database import Database
from nextbest.studies.jobs import Workers

DEFAULT_PAGE_ITEMS = 100


class Service:
    def __init__(self, database: Database, workers: Workers, needs_token: bool) -> None:
        self.database = database
        self.workers = workers
        self.needs_token = needs_token
        self.admission = Admission()
        self.outbox = Outbox()
        self.waiters = Waiters()
        self.metrics = Metrics(database, workers)

    async def explain_delay(self) -> str | None:
        if await run_in_threadpool(self.workers.count_alive):
            return None
        return "No worker is alive. The request is kept, and is served when one starts."


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _caller(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


TheCaller = Annotated[Caller, Depends(_caller)]
TheService = Annotated[Service, Depends(_service)]
StudyName = Annotated[str, Path(openapi_examples=examples.STUDY_NAME)]
TrialNumber = Annotated[
    str, Path(description="The trial's number or id.", openapi_examples=examples.TRIAL_NUMBER)
]
DryRun = Annotated[bool, Query(description="Refuse what would be refused, and change nothing.")]
Limit = Annotated[int, Query(ge=1, le=limits.PAGE_ITEMS)]
Wait = Annotated[
    float, Query(ge=0, le=limits.WAIT_SECONDS, description="Seconds to wait before answering 202.")
]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=limits.LABEL_CHARACTERS,
        description="Sent again with the same key, the request gives the same trials, for the "
        "study's whole life. The same key with a different request is a 409.",
    ),
]
