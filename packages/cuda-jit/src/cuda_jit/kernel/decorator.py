"""The `jit` decorator."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Collection, Sequence
from typing import Any, overload

from cuda_codegen import Options
from cuda_codegen.embedding import register_decorator, user_facing
from cuda_jit import settings
from cuda_jit.kernel.dispatcher import CUDADispatcher


class _Interpreted(CUDADispatcher):
    """Under NUMBA_DISABLE_JIT, a call from the host runs the Python function. Launches are still compiled."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.py_func(*args, **kwargs)


@overload
def jit(func_or_sig: Callable[..., Any], **options: Any) -> CUDADispatcher: ...
@overload
def jit(func_or_sig: Any = None, **options: Any) -> Callable[[Callable[..., Any]], CUDADispatcher]: ...
def jit(
    func_or_sig: Any = None,
    device: bool = False,
    inline: bool | str | Callable[..., bool] = "never",
    link: Sequence[Any] = (),
    debug: bool | None = None,
    opt: bool | None = None,
    lineinfo: bool = False,
    cache: bool = True,
    *,
    fastmath: bool | Collection[str] = False,
    promotion: str = "numba",
    max_registers: int | None = None,
    launch_bounds: int | Sequence[int] | None = None,
    forceinline: bool = False,
    extensions: Sequence[Any] = (),
    boundscheck: bool | None = None,
    lto: bool | None = None,
    pipeline_class: type | None = None,
    shared_memory_carveout: str | int | None = None,
    differentiable: bool = False,
    **unknown: Any,
) -> Any:
    """Makes a kernel of a function, or with `device=True` a function that kernels call.

    Without a signature it compiles when it is used. With one, or a list, it compiles those at once and
    no others. docs/kernels.md describes the options.
    """
    if unknown:
        raise TypeError(f"cuda.jit has no option {', '.join(map(repr, unknown))}")
    options = Options.checked(
        debug=settings.numba_switch("CUDA_DEBUGINFO", False, "CUDA_DEBUGINFO_DEFAULT")
        if debug is None
        else debug,
        lineinfo=lineinfo,
        opt=opt,
        fastmath=fastmath,
        promotion=promotion,
        boundscheck=boundscheck,
        inline=inline,
        max_registers=max_registers,
        launch_bounds=launch_bounds,
        link=link,
        lto=lto,
        pipeline_class=pipeline_class,
        shared_memory_carveout=shared_memory_carveout,
    )
    check = settings.switch("CUDA_JIT_CHECK", False)
    options = dataclasses.replace(options, check=check, differentiable=bool(differentiable))

    @user_facing
    def decorate(function: Any, signatures: Sequence[Any] = ()) -> CUDADispatcher:
        function = _plain_function(function)
        kind = _Interpreted if settings.numba_switch("DISABLE_JIT", False) else CUDADispatcher
        dispatcher = kind(function, options, device=device, cache=cache, extensions=extensions)
        if signatures:
            dispatcher._fix_signatures(signatures)
        return dispatcher

    if func_or_sig is None:
        return decorate
    if isinstance(func_or_sig, list):
        return functools.partial(decorate, signatures=func_or_sig)
    # Numba's signatures and types are known by their module, which saves importing it.
    if isinstance(func_or_sig, str | tuple) or type(func_or_sig).__module__.startswith("numba.core.typ"):
        return functools.partial(decorate, signatures=[func_or_sig])
    return decorate(func_or_sig)


register_decorator(jit)


def _plain_function(given: Any) -> Any:
    if inspect.isfunction(given):
        return given
    if not hasattr(given, "py_func"):
        raise TypeError(f"cuda.jit takes a Python function or a signature; {given!r} is not a function")
    if not settings.drop_in:  # numba.cuda takes such a function, and libraries rely on that
        raise TypeError(
            f"{given!r} is already jitted; to compile it with other options, decorate its .py_func"
        )
    return _plain_function(given.py_func)
