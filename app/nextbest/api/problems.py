"""Every error as an RFC 9457 problem document."""

from collections.abc import Mapping
from http import HTTPMethod, HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.routing import Match

from nextbest import errors
from nextbest.api.wording import explain
from nextbest.errors import FieldError, InvalidError, RefusalError

MEDIA_TYPE = "application/problem+json"
STATUSES: dict[type[RefusalError], int] = {
    errors.BadRequestError: 400,
    errors.UnknownCallerError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.WrongMediaTypeError: 415,
    errors.InvalidError: 422,
    errors.BusyError: 429,
    errors.GivenUpError: 500,
    errors.UnavailableError: 503,
}
HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str
    errors: list[FieldError] | None = None


def problem_response(
    status: int,
    code: str,
    detail: str,
    field_errors: list[FieldError] | None = None,
    headers: Mapping[str, str] | None = None,
) -> Response:
    title = HTTPStatus(status).phrase
    problem = Problem(title=title, status=status, code=code, detail=detail, errors=field_errors)
    body = problem.model_dump_json(exclude_none=True)
    return Response(body, status, headers or HEADERS.get(status), MEDIA_TYPE)


def refusal_response(refusal: RefusalError) -> Response:
    field_errors = refusal.errors if isinstance(refusal, InvalidError) else None
    return problem_response(STATUSES[type(refusal)], refusal.code, refusal.detail, field_errors)


def install_handlers(app: FastAPI) -> None:
    @app.exception_handler(RefusalError)
    async def refused(_request: Request, refusal: RefusalError) -> Response:
        return refusal_response(refusal)

    @app.exception_handler(RequestValidationError)
    async def invalid(_request: Request, error: RequestValidationError) -> Response:
        # A location starts with where the field is, such as "query".
        found = [each | {"loc": each["loc"][1:]} for each in error.errors()]
        return refusal_response(InvalidError(explain(found)))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        code = HTTPStatus(error.status_code).name.lower()
        route = f"{request.method} {errors.brief(request.scope['path'])}"
        detail = f"{error.detail}: {route}. /docs lists the routes."
        headers = {"Allow": _allowed_methods(request)} if error.status_code == 405 else None
        return problem_response(error.status_code, code, detail, headers=headers)


def _allowed_methods(request: Request) -> str:
    """Starlette would name only those of the first route with this path."""

    def is_routed(method: str) -> bool:
        # FastAPI answers a HEAD with the route for GET.
        scope = {**request.scope, "method": "GET" if method == "HEAD" else method}
        return any(route.matches(scope)[0] is Match.FULL for route in request.app.routes)

    return ", ".join(filter(is_routed, HTTPMethod))
