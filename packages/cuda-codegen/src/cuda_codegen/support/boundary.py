"""Where an exception leaves the library for the user's program."""

import functools
import opcode
import sys
from collections.abc import Callable
from types import TracebackType
from typing import TypeVar, cast

from cuda_codegen.support import services, settings

F = TypeVar("F", bound=Callable[..., object])

_LIBRARIES = {"cuda_codegen", "cuda_dispatch", "cuda_driver", "cuda_jit", "llvmlite", "numba", "numpy"}


def user_facing(function: F) -> F:
    """Explains the compile errors of an entry point, and takes the library's frames off its errors."""

    @functools.wraps(function)
    def entry(*args: object, **kwargs: object) -> object:
        try:
            try:
                return function(*args, **kwargs)
            except Exception as error:
                if (explained := _explained(error)) is error:
                    raise
                raise explained from (error if wants_traceback() else None)
        except Exception as error:
            _hide_library(error)
            raise  # unlike `raise error`, this does not add the present frame

    return cast(F, entry)


def entries(error: BaseException) -> list[TracebackType]:
    found, entry = [], error.__traceback__
    while entry:
        found.append(entry)
        entry = entry.tb_next
    return found


def is_users(entry: TracebackType) -> bool:
    package = str(entry.tb_frame.f_globals.get("__name__")).partition(".")[0]
    return package not in _LIBRARIES and package not in sys.stdlib_module_names


def is_deliberate(error: BaseException) -> bool:
    """Whether a `raise` statement made the error, as opposed to a fault in the code that it came from."""
    last = entries(error)[-1]
    raised = last.tb_frame.f_code.co_code[last.tb_lasti] == opcode.opmap["RAISE_VARARGS"]
    return raised and not isinstance(error, AssertionError)


def wants_traceback() -> bool:
    return settings.is_on("CUDA_JIT_TRACEBACK")


def _explained(error: Exception) -> Exception:
    if hasattr(error, "_is_shortened"):
        return error
    try:
        return services.numba_target.explain(error)
    except Exception:  # a long message about the user's mistake is better than a short one about ours
        if wants_traceback():
            raise
        return error


def _hide_library(error: Exception) -> None:
    is_refusal = isinstance(error, TypeError | ValueError | OverflowError) or is_deliberate(error)
    if (is_refusal or hasattr(error, "_is_shortened")) and not wants_traceback():
        error.__traceback__ = next(filter(is_users, entries(error)), None)
        vars(error)["_is_shortened"] = True
