from typing import Literal

from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from nextbest.api.inputs import TheCaller, TheService
from nextbest.api.routing import strict_router
from nextbest.errors import UnavailableError
from nextbest.spec.replies import Reply

router = strict_router("health")


class Health(Reply):
    status: Literal["ok"] = "ok"


@router.get("/healthz")
async def check_alive() -> Health:
    """200 while the process answers."""
    return Health()


@router.get("/readyz")
def check_ready(service: TheService) -> Health:
    """200 once the database answers and a worker is alive."""
    service.database.ping()
    if not service.workers.count_alive():
        raise UnavailableError("no_worker", "No worker is alive, so asks wait. Tells still work.")
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
def read_metrics(service: TheService, caller: TheCaller) -> PlainTextResponse:
    """In Prometheus' text format."""
    caller.require_every_study()
    return PlainTextResponse(service.metrics.as_text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
