"""Finds the kernel for some arguments, or compiles one."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cuda_dispatch
from cuda_codegen import HostCodeError, LaunchSizes, LinkerError, NvvmError
from cuda_codegen.embedding import CompileLock, user_facing
from cuda_dispatch import Signature
from cuda_jit import runtime
from cuda_jit.arguments.signatures import alternatives, of_kernel, parse, show
from cuda_jit.arguments.staging import Staging
from cuda_jit.arrays.ndarray import StreamLike
from cuda_jit.kernel.advice import Advice
from cuda_jit.kernel.inspection import Inspectable
from cuda_jit.kernel.kernel import Kernel
from cuda_jit.kernel.launch_hooks import LaunchHooks
from cuda_jit.kernel.specializing import (
    KnownFunctions,
    has_values,
    without_sizes,
    without_weakness,
)

_BACK_END_ERRORS = (HostCodeError, LinkerError, NvvmError)
NO_ATTEMPT = contextlib.nullcontext()


class Overloads(Inspectable):
    """A base of `CUDADispatcher`, which sets these attributes."""

    py_func: Callable[..., Any]
    extensions: list[Any]
    _names: tuple[str, ...]
    _plain_count: int | None
    _functions: KnownFunctions
    _compiling: CompileLock
    _launch_hooks: LaunchHooks | None
    _callees_checked: bool
    _advice: Advice

    def _choose(self, given: Signature) -> Signature:
        if self._source.options.promotion != "numpy":
            given = without_weakness(given)
        given = cuda_dispatch.with_known_classes(given, self._kernels)
        if has_values(given):
            given = self._functions.replaced(given)
        if self._can_compile:
            return tuple(map(cuda_dispatch.principal, given))
        compiled = dict.fromkeys(without_sizes(key)[0] for key in self._kernels)
        return cuda_dispatch.best_match(given, compiled, self.py_func, show)

    def _find(self, signature: Signature, sizes: LaunchSizes) -> Kernel | None:
        if kernel := self._kernels.get(signature):
            return kernel
        for key, kernel in list(self._kernels.items()):
            needed = kernel.program.sizes
            if needed and all(size.holds_in(sizes) for size in needed) and key[:-1] == signature:
                return kernel
        return None

    @functools.cached_property
    def _binder(self) -> inspect.Signature:
        return inspect.signature(self.py_func, follow_wrapped=False)

    def _types_for_extensions(self, args: Sequence[object], stream: StreamLike = 0) -> Signature:
        from cuda_jit.arguments.hooks import ArgumentHooks

        hooks = ArgumentHooks(self.extensions, runtime.launch_context(), stream, self._source)
        only = without_sizes(next(iter(self._kernels)))[0] if self.specialized else None
        return hooks.types_of(self._names, args, only)

    def _signature_for(
        self, args: tuple[object, ...], kwargs: dict[str, Any], block: Sequence[int] = ()
    ) -> tuple[Signature, LaunchSizes]:
        if kwargs or len(args) != self._plain_count:
            bound = self._binder.bind(*args, **kwargs)
            bound.apply_defaults()
            args = tuple(bound.arguments[name] for name in self._names)
        staging = Staging(runtime.launch_context(), 0, types_only=True, source=self._source)
        given = self._types_for_extensions(args) if self.extensions else staging.stage(self._names, args)[0]
        signature = self._choose(given)
        return signature, {} if signature in self._kernels else staging.sizes(block)

    def _compile(self, signature: Signature, sizes: LaunchSizes) -> Kernel:
        if (kernel := self._find(signature, sizes)) is None:
            with self._compiling, self._source.attempt():
                if (kernel := self._find(signature, sizes)) is None:
                    kernel = self._add_kernel(signature, sizes)
        return kernel

    def _add_kernel(self, signature: Signature, sizes: LaunchSizes) -> Kernel:
        if not self._can_compile:
            compiled = "\n".join(kernel.program.signature for kernel in self._kernels.values())
            raise TypeError(
                f"{self.__name__} may not compile for the sizes of this launch; it has:\n{compiled}"
            )
        kernel = Kernel(self._source, signature, self._cache, sizes)
        self._kernels[kernel.key], self._callees_checked = kernel, False
        if has_values(kernel.key):
            self._advice.about_values(kernel.program.signature)
        return kernel

    @contextlib.contextmanager
    def _attempt(self, signature: Signature, sizes: LaunchSizes) -> Iterator[None]:
        """Around a new signature's first use: if no machine code can be made, its globals are read again."""
        with self._source.attempt(_BACK_END_ERRORS):
            try:
                yield
            except _BACK_END_ERRORS:
                if kernel := self._find(signature, sizes):
                    self._kernels.pop(kernel.key, None)
                    if self._launch_hooks:
                        self._launch_hooks.by_shape.pop(kernel.key, None)
                raise

    @user_facing
    def compile(self, sig: object) -> Any:
        """Compiles for a signature, and returns that overload."""
        if self._device:
            return self.compile_device(*parse(sig))
        given, *with_none = alternatives(of_kernel(sig))
        kernel = self._prepare(given)
        for signature in with_none:
            try:
                self._prepare(signature)
            except Exception as error:
                raise TypeError(
                    f"{self.__name__} has an optional argument, but does not compile for {show(signature)}: "
                    "use the argument only under `if argument is not None`"
                ) from error
        return kernel

    def _prepare(self, key: Signature) -> Kernel:
        is_known = key in self._kernels
        if not (self._can_compile or is_known):
            raise RuntimeError(f"Compilation disabled: {self.__name__} has fixed signatures")
        signature, sizes = without_sizes(key)
        with NO_ATTEMPT if is_known else self._attempt(signature, sizes):
            kernel = self._compile(signature, sizes)
            kernel._in_context(runtime.launch_context()).prepare()
        return kernel

    @user_facing
    def compile_device(self, args: Sequence[object], return_type: object = None) -> Any:
        """Compiles the function as a callee, for these Numba types."""
        return self._source.compile(tuple(args), return_type)
