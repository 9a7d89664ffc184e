"""The one place through which the algorithms and the operations on device arrays run."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar, cast

from cuda_codegen.embedding import user_facing

F = TypeVar("F", bound=Callable[..., object])
Recorder = Callable[[Callable[..., object], tuple[object, ...], dict[str, object]], object]

# While this is set, it makes each call in the operation's place. It does not see the operations within one.
recorder: ContextVar[Recorder | None] = ContextVar("recorder", default=None)


def operation(function: F) -> F:
    @functools.wraps(function)
    def run(*args: object, **kwargs: object) -> object:
        record = recorder.get()
        if record is None:
            return function(*args, **kwargs)
        token = recorder.set(None)
        try:
            return record(function, args, kwargs)
        finally:
            recorder.reset(token)

    return cast(F, user_facing(run))
