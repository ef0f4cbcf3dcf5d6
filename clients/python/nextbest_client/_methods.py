"""How one definition of a method serves both the blocking and the asyncio client.

A method is written once, as an operation, in a base class that is generic in whatever differs.
A subclass that is also `Blocking` or `Awaiting` gets an ordinary `def` or `async def` for it, with
the same docstring and with its own types in the signature.
"""

from collections.abc import Awaitable, Callable, Coroutine
from functools import wraps
from inspect import get_annotations, getattr_static, signature
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    ForwardRef,
    Generic,
    ParamSpec,
    TypeVar,
    get_args,
    get_origin,
    overload,
)

from ._protocol import Operation, T

P = ParamSpec("P")
Function = Callable[..., Any]
BlockingT = TypeVar("BlockingT", bound="Blocking")
AwaitingT = TypeVar("AwaitingT", bound="Awaiting")


class operation(Generic[P, T]):  # noqa: N801
    """Marks a method that is written as an operation. Other operations `invoke` it."""

    def __init__(self, steps: Callable[Concatenate[Any, P], Operation[T]]) -> None:
        self.steps: Function = steps

    if TYPE_CHECKING:

        @overload
        def __get__(self, handle: "Blocking", owner: Any) -> Callable[P, T]: ...
        @overload
        def __get__(
            self, handle: "Awaiting", owner: Any
        ) -> Callable[P, Coroutine[Any, Any, T]]: ...
        @overload
        def __get__(self, handle: None, owner: Any) -> Function: ...
        @overload
        def __get__(self, handle: object, owner: Any) -> Callable[P, T | Awaitable[T]]: ...
        def __get__(self, handle: Any, owner: Any) -> Any: ...


class fluent(Generic[P]):  # noqa: N801
    """Like `operation`, for a method that returns its own handle."""

    def __init__(self, steps: Callable[Concatenate[Any, P], Operation[None]]) -> None:
        @wraps(steps)
        def then_self(handle: Any, /, *args: Any, **kwargs: Any) -> Operation[Any]:
            untyped: Function = steps
            yield from untyped(handle, *args, **kwargs)
            return handle

        self.steps: Function = then_self

    if TYPE_CHECKING:

        @overload
        def __get__(self, handle: BlockingT, owner: Any) -> Callable[P, BlockingT]: ...
        @overload
        def __get__(
            self, handle: AwaitingT, owner: Any
        ) -> Callable[P, Coroutine[Any, Any, AwaitingT]]: ...
        @overload
        def __get__(self, handle: None, owner: Any) -> Function: ...
        @overload
        def __get__(self, handle: object, owner: Any) -> Callable[P, object]: ...
        def __get__(self, handle: Any, owner: Any) -> Any: ...


class Blocking:
    """Each method returns once its work is done."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _define_methods(cls, _blocking)


class Awaiting:
    """Each method is a coroutine."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _define_methods(cls, _awaiting)


def _blocking(steps: Function) -> Function:
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self._connection.run(steps(self, *args, **kwargs))

    return method


def _awaiting(steps: Function) -> Function:
    async def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await self._connection.run(steps(self, *args, **kwargs))

    return method


def _unchanged(function: Function) -> Function:
    return lambda *args, **kwargs: function(*args, **kwargs)


def _define_methods(cls: type, make: Callable[[Function], Function]) -> None:
    types = {
        variable: argument
        for base in vars(cls).get("__orig_bases__", ())
        if (generic := get_origin(base))
        for variable, argument in zip(generic.__parameters__, get_args(base), strict=True)
    }

    def specialised(function: Function, wrap: Callable[[Function], Function], **hints: Any) -> Any:
        method: Any = wraps(function)(wrap(function))
        method.__module__ = cls.__module__
        method.__qualname__ = f"{cls.__qualname__}.{function.__name__}"
        hints = {
            name: _filled(hint, types) for name, hint in (get_annotations(function) | hints).items()
        }
        method.__annotations__ = hints
        written = signature(function)
        method.__signature__ = written.replace(
            parameters=[
                each.replace(annotation=hints.get(name, each.empty))
                for name, each in written.parameters.items()
            ],
            return_annotation=hints["return"],
        )
        return method

    for name in dir(cls):
        member = getattr_static(cls, name)
        if isinstance(member, operation):
            outcome = get_args(get_annotations(member.steps)["return"])[-1]
            setattr(cls, name, specialised(member.steps, make, **{"return": outcome}))
        elif isinstance(member, fluent):
            setattr(cls, name, specialised(member.steps, make, **{"return": cls}))
        elif types and name == "__init__":
            setattr(cls, name, specialised(member, _unchanged))
        elif types and isinstance(member, classmethod) and not name.startswith("_"):
            setattr(cls, name, classmethod(specialised(member.__func__, _unchanged)))


def _filled(hint: Any, types: dict[Any, Any]) -> Any:
    """The annotation, with the subclass's types in place of the base's variables."""
    if isinstance(hint, TypeVar):
        hint = types[hint]
    elif get_origin(hint) and (variables := getattr(hint, "__parameters__", ())):
        hint = hint[tuple(types[variable] for variable in variables)]
    if isinstance(hint, ForwardRef):
        return hint.__forward_arg__
    return None if hint is type(None) else hint
