"""Wraps Inductor's functions. A wrapper stays in place, and does nothing without a session."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable

from ._session import Session

_active: Session | None = None
_wrapped: set[tuple[Any, str]] = set()


class Call:
    """A call of one of Inductor's functions. Its arguments go by name, since versions add some."""

    def __init__(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self._function = function
        self._args = args
        self._kwargs = kwargs

    def __getitem__(self, name: str) -> Any:
        return self.arguments()[name]

    def arguments(self) -> dict[str, Any]:
        bound = self._bound()
        bound.apply_defaults()
        return bound.arguments

    def replace(self, **arguments: Any) -> Call:
        bound = self._bound()
        bound.arguments.update(arguments)
        return Call(self._function, bound.args, bound.kwargs)

    def run(self) -> Any:
        return self._function(*self._args, **self._kwargs)

    def _bound(self) -> inspect.BoundArguments:
        return inspect.signature(self._function).bind(*self._args, **self._kwargs)


Hook = Callable[[Session, Call], Any]


def activate(session: Session | None) -> None:
    global _active
    _active = session


def wrap(owner: Any, hooks: dict[str, Hook]) -> None:
    """Sends the calls of a class's or module's functions to hooks. It wraps all or none."""
    missing = [name for name in hooks if name not in vars(owner)]
    if missing:
        raise LookupError(f"this version of {owner.__name__} has no {', '.join(missing)}")
    for name, hook in hooks.items():
        if (owner, name) not in _wrapped:
            setattr(owner, name, _wrapper(vars(owner)[name], hook))
            _wrapped.add((owner, name))


def _wrapper(function: Any, hook: Hook) -> Any:
    if isinstance(function, classmethod):
        return classmethod(_wrapper(function.__func__, hook))

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        session = _active
        if session is None:
            return function(*args, **kwargs)
        return hook(session, Call(function, args, kwargs))

    return wrapper
