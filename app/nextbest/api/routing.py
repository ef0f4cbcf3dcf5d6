"""What every route checks before its endpoint runs: the caller's rights, the query, the body."""

import inspect
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from pydantic import BaseModel

from nextbest.access import Caller
from nextbest.api import bodies
from nextbest.api.admission import Admission
from nextbest.api.guard import HEALTH_CHECKS
from nextbest.errors import InvalidError
from nextbest.roles import Role

# Smaller bodies are validated in less time than is worth a thread.
THREADED_BODY_BYTES = 2**14


class _ValidatedRequest(Request):
    """Hands FastAPI a finished model, which it would otherwise build on the event loop."""

    def __init__(self, request: Request, model: BaseModel | None) -> None:
        super().__init__(request.scope, request.receive)
        self._model = model

    async def body(self) -> bytes:
        return b"" if self._model is None else b"{}"

    async def json(self) -> BaseModel | None:
        return self._model


OPEN_TO_SIMULATORS = {"x-role": Role.SIMULATOR.value}
"""A route's `openapi_extra`. Without it, a GET needs a viewer and anything else an admin."""


class StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        query_keys = {field.alias for field in self.dependant.query_params}
        model: Any = self.body_field.field_info.annotation if self.body_field else None
        may_wait = inspect.iscoroutinefunction(self.endpoint)
        usual_role = Role.VIEWER if self.methods == {"GET"} else Role.ADMIN
        role = Role((self.openapi_extra or {}).get("x-role", usual_role))

        async def check_then_handle(request: Request) -> Response:
            caller: Caller = request.scope["caller"]
            caller.require_role(role)
            if "study" in request.path_params:
                caller.require_study(request.path_params["study"])
            _check_query(request, query_keys)
            admission: Admission = request.app.state.service.admission
            async with AsyncExitStack() as turns:
                wait_for_room = partial(turns.enter_async_context, admission.large_upload)
                body = await bodies.receive(request, model is not None, wait_for_room)
                if len(body) > bodies.LARGE_BYTES:
                    await turns.enter_async_context(admission.large_parse)
                validated = await _validated(request, body, model)
                del body
                if not may_wait:
                    if request.method != "GET":
                        study = request.path_params.get("study", "")
                        await turns.enter_async_context(admission.writing(study))
                    elif self.path not in HEALTH_CHECKS:
                        await turns.enter_async_context(admission.readers[self.path])
                    return await handle(validated)
            # An ask keeps nothing large, and must not hold a turn while it waits for a worker.
            return await handle(validated)

        return check_then_handle


def strict_router(tag: str, prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=StrictRoute)


def _check_query(request: Request, known_keys: set[str]) -> None:
    for key in request.query_params:
        if key not in known_keys:
            raise InvalidError.at(key, "is not a query parameter of this route")
        if len(request.query_params.getlist(key)) > 1:
            raise InvalidError.at(key, "may be given only once")


async def _validated(request: Request, body: bytes, model: type[BaseModel] | None) -> Request:
    if len(body) > THREADED_BODY_BYTES:
        return _ValidatedRequest(request, await run_in_threadpool(bodies.validate, body, model))
    return _ValidatedRequest(request, bodies.validate(body, model) if body else None)
