from typing import Literal

import sqlalchemy as sa
from fastapi.responses import RedirectResponse

from nextbest.api.inputs import TheService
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
    with service.database.read() as transaction:
        transaction.connection.execute(sa.select(1))
    if not service.workers.count_alive():
        raise UnavailableError("no_worker", "No worker is alive, so asks wait. Tells still work.")
    return Health()


@router.get("/", include_in_schema=False)
async def go_to_docs() -> RedirectResponse:
    return RedirectResponse("docs")
