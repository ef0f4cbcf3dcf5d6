"""The Python client of Nextbest."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._errors import (
    AccessError,
    AskFailedError,
    AskTimeoutError,
    CannotEvaluateError,
    ConflictError,
    EvaluationError,
    InvalidRequestError,
    LocalServerError,
    NextbestError,
    NotFoundError,
    ResponseError,
    ServerError,
    StoppedEarly,
    UnreachableError,
    UnsafePlanError,
    UntoldResult,
)
from ._replies import (
    Batch,
    Best,
    BestList,
    Change,
    Difference,
    Imported,
    Insights,
    Limit,
    Plan,
    PlannedPart,
    Prediction,
    Predictions,
    SpecChange,
    Stage,
)
from ._spec import (
    boolean,
    categorical,
    expression,
    group,
    integer,
    linear,
    max_changes,
    max_step,
    metric_limit,
    ordinal,
    permutation,
    real,
)

if TYPE_CHECKING:
    from ._asyncio.client import AsyncClient
    from ._asyncio.study import AsyncStudy
    from ._asyncio.trial import AsyncTrial
    from ._blocking.client import Client
    from ._blocking.study import Study
    from ._blocking.trial import Trial
else:

    def __getattr__(name: str) -> Any:
        """A program needs one kind of client, and the server neither. Both bring in httpx."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        kind = "_asyncio" if name.startswith("Async") else "_blocking"
        module = import_module(f".{kind}.{name.removeprefix('Async').lower()}", __name__)
        return globals().setdefault(name, getattr(module, name))

    def __dir__() -> list[str]:
        return [*__all__]


__all__ = [
    "AccessError",
    "AskFailedError",
    "AskTimeoutError",
    "AsyncClient",
    "AsyncStudy",
    "AsyncTrial",
    "Batch",
    "Best",
    "BestList",
    "CannotEvaluateError",
    "Change",
    "Client",
    "ConflictError",
    "Difference",
    "EvaluationError",
    "Imported",
    "Insights",
    "InvalidRequestError",
    "Limit",
    "LocalServerError",
    "NextbestError",
    "NotFoundError",
    "Plan",
    "PlannedPart",
    "Prediction",
    "Predictions",
    "ResponseError",
    "ServerError",
    "SpecChange",
    "Stage",
    "StoppedEarly",
    "Study",
    "Trial",
    "UnreachableError",
    "UnsafePlanError",
    "UntoldResult",
    "boolean",
    "categorical",
    "expression",
    "group",
    "integer",
    "linear",
    "max_changes",
    "max_step",
    "metric_limit",
    "ordinal",
    "permutation",
    "real",
]
