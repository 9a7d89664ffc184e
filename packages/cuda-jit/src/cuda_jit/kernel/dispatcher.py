"""What `@cuda.jit` returns. The native base class launches what it knows; this handles the rest."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from cuda_codegen import LaunchSizes, Options, Source
from cuda_codegen.embedding import CompileLock, Described, call_on_host, is_in_host_call, user_facing
from cuda_dispatch import Launcher, Signature
from cuda_driver import Context
from cuda_jit import runtime
from cuda_jit.arguments.foreign import Borrowed
from cuda_jit.arguments.signatures import parse
from cuda_jit.arguments.staging import Staging
from cuda_jit.arrays import tracing
from cuda_jit.arrays.ndarray import StreamLike
from cuda_jit.kernel import launch_hooks, redefinitions
from cuda_jit.kernel.advice import FEW_BLOCKS, Advice
from cuda_jit.kernel.forall import Sizes, Tasks, tasks_of
from cuda_jit.kernel.kernel import Kernel
from cuda_jit.kernel.launch_hooks import Callback, LaunchHooks
from cuda_jit.kernel.overloads import NO_ATTEMPT, Overloads
from cuda_jit.kernel.specializing import (
    KnownFunctions,
    for_native,
    without_sizes,
)
from cuda_jit.variants.loaded import Variants

_Parameter = inspect.Parameter
_USUAL_BLOCK = 256  # of `forall`, for a kernel that must know its block before it can be compiled

ForallArguments = tuple[Sizes, Sizes, StreamLike, int]


class CUDADispatcher(Overloads):
    """A kernel or a device function. Launch it as `kernel[grid, block, stream, shared_bytes](*args)`."""

    __qualname__: str

    # The package's __init__ sets it, from pickling.py, which makes dispatchers and so imports this module.
    _reduce: ClassVar[Callable[["CUDADispatcher"], str | tuple[object, ...]]]

    def __init__(
        self,
        py_func: Callable[..., object],
        options: Options | None = None,
        *,
        device: bool = False,
        cache: bool = True,
        extensions: Sequence[object] = (),
    ) -> None:
        parameters = inspect.signature(py_func, follow_wrapped=False).parameters.values()
        if any(p.kind is _Parameter.VAR_KEYWORD for p in parameters):
            raise TypeError(f"{py_func.__name__}() has a ** parameter, which compiled functions cannot have")
        named = [p for p in parameters if p.kind is not _Parameter.VAR_POSITIONAL]
        positional = sum(p.kind is not _Parameter.KEYWORD_ONLY for p in named)
        defaults = {p.name: p.default for p in named if p.default is not _Parameter.empty}
        names = tuple(p.name for p in named)
        self._source = Source(py_func, options)
        is_variadic = len(named) < len(parameters)
        statics = list(self._source.static_parameters)
        super().__init__(py_func.__name__, names, positional, is_variadic, defaults, statics, Borrowed)
        functools.update_wrapper(self, py_func, updated=())
        self.py_func = py_func
        self.extensions = list(extensions)
        self.specializations: dict[Any, CUDADispatcher] = {}
        self._names = tuple(p.name for p in parameters)
        # How many arguments need no binding.
        self._plain_count = positional if positional == len(parameters) else None
        self._device, self._cache = device, cache
        self._kernels: dict[Signature, Kernel] = {}
        self._functions = KnownFunctions()
        self._can_compile = True
        self._compiling = CompileLock()
        self._launch_hooks: LaunchHooks | None = None
        self._callees_checked = False
        self._advice = Advice(py_func)
        self._miss_below(FEW_BLOCKS)
        redefinitions.note_definition(py_func)

    def __repr__(self) -> str:
        return f"CUDADispatcher({self.py_func})"

    def __reduce__(self) -> str | tuple[object, ...]:
        return self._reduce()

    @user_facing
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs a device function as plain Python. A kernel needs a launch."""
        if self._device or is_in_host_call():
            return call_on_host(self.py_func, *args, **kwargs)
        raise ValueError(
            "Kernel launch configuration was not specified. Use the syntax: "
            f"{self.__name__}[blockspergrid, threadsperblock](arg0, arg1, ..., argn)"
        )

    # As a callee

    @property
    def __cuda_source__(self) -> Source:
        return self._source

    @property
    def _numba_type_(self) -> Any:
        return self._source.numba_type

    @property
    def targetoptions(self) -> dict[str, Any]:
        """The decorator's options."""
        return {**vars(self._source.options), "device": self._device, "extensions": self.extensions}

    # Launching

    @user_facing
    def _launch_known(self, launcher: Launcher, loaded: Variants, values: tuple[object, ...]) -> None:
        """The native code has read the arguments and found the kernel, but may not launch it unseen."""
        tracing.launch(loaded, launcher, values, self._source.options.differentiable)

    @user_facing
    def _miss(self, launcher: Launcher, args: tuple[object, ...]) -> None:
        if self._device:
            raise RuntimeError(
                f"Cannot compile a device function as a kernel: to launch {self.__name__}, drop device=True"
            )
        context = runtime.launch_context()
        staging = Staging(context, launcher.stream, source=self._source)
        if not self.extensions:
            parameters_for = functools.partial(self._parameters_for, launcher, args, staging)
            given, values = staging.stage(self._names, args, parameters_for)
            self._launch(self._choose(given), launcher, args, values, staging, context)
            return
        from cuda_jit.arguments.hooks import ArgumentHooks

        hooks = ArgumentHooks(self.extensions, context, launcher.stream, self._source)
        signature = self._choose(self._types_for_extensions(args, launcher.stream))
        prepared = hooks.apply(self._names, args, signature)
        _, values = staging.stage(
            self._names, prepared, lambda _: self._parameters_for(launcher, args, staging, signature)
        )
        self._launch(signature, launcher, args, values, staging, context)
        hooks.finish()

    def _parameters_for(
        self, launcher: Launcher, args: tuple[object, ...], staging: Staging, given: Signature
    ) -> Sequence[Mapping[str, object]]:
        """Host arrays that overlap are copied in a way that depends on which the kernel writes."""
        signature, sizes = self._choose(given), staging.sizes(launcher.blockdim)
        if (kernel := self._find(signature, sizes)) is None:
            with self._attempt(signature, sizes):
                kernel = self._kernel_for_launch(signature, sizes, launcher, args)
        return kernel.program.parameters

    def _launch(
        self,
        signature: Signature,
        launcher: Launcher,
        args: tuple[object, ...],
        values: tuple[object, ...],
        staging: Staging,
        context: Context,
    ) -> None:
        sizes = {} if signature in self._kernels else staging.sizes(launcher.blockdim)
        kernel = self._find(signature, sizes)
        with self._attempt(signature, sizes) if kernel is None else NO_ATTEMPT:
            if kernel is None or self._launch_hooks:
                kernel = self._kernel_for_launch(signature, sizes, launcher, args)
            if self._can_compile and not (kernel._launched_with or self.extensions):
                kernel._launched_with = staging.types
            if self._launch_hooks:
                self._launch_hooks.call_back(kernel, launcher, args)
            if not self._callees_checked:
                redefinitions.check(self, self._source)
                self._callees_checked = True
            if self._advice.about_grid(launcher.griddim):
                self._miss_below(0)
            if staging.copies:
                self._advice.about_host_arrays()
            staging.check_captured(self._source)
            loaded = kernel._in_context(context)
            written = staging.written(kernel.program.parameters)
            tracing.launch(loaded, launcher, values, self._source.options.differentiable)
        staging.finish(written)
        if self._callees_checked and not (self.extensions or self._launch_hooks):
            for cls, recipe in staging.recipes.items():
                self._learn(cls, recipe)
            self._remember(args, loaded, for_native(kernel.program.sizes), not loaded.needs_no_python)

    def _check_callees_soon(self) -> None:
        self._callees_checked = False
        self._forget()

    def forall(
        self, ntasks: Sizes, tpb: Sizes = 0, stream: StreamLike = 0, sharedmem: int = 0
    ) -> Callable[..., None]:
        """A launch of at least `ntasks` threads, in blocks of `tpb` or of a size that fills the device.

        `ntasks` may be a shape of up to three axes, for `cuda.grid(2)` or `cuda.grid(3)`.
        """
        tasks = tasks_of(ntasks, tpb)
        if tasks.has_block and not tasks.is_empty:
            return self[(*tasks.configuration(0), stream, sharedmem)]

        @user_facing
        def launch(*args: object, **kwargs: object) -> None:
            self._launch_for_all(tasks, (ntasks, tpb, stream, sharedmem), args, kwargs)

        return launch

    def _launch_for_all(
        self, tasks: Tasks, given: ForallArguments, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> None:
        _, _, stream, sharedmem = given
        if not tasks.is_empty:
            grid, block = tasks.configuration(self._block_size(tasks, args, kwargs, sharedmem))
            self[grid, block, stream, sharedmem](*args, **kwargs)

    def _block_size(
        self, tasks: Tasks, args: tuple[object, ...], kwargs: dict[str, Any], dynamic_shared: int
    ) -> int:
        usual = min((_USUAL_BLOCK, *self._source.options.launch_bounds[:1]))
        signature, sizes = self._signature_for(args, kwargs, tasks.block_for(usual))
        kernel = self._find(signature, sizes)
        with self._attempt(signature, sizes) if kernel is None else NO_ATTEMPT:
            kernel = kernel or self._compile(signature, sizes)
            if any(size.name.startswith("blockDim.") for size in kernel.program.sizes):
                return usual
            return kernel._block_size(dynamic_shared)

    def configure(
        self, griddim: Sizes, blockdim: Sizes, stream: StreamLike = 0, sharedmem: int = 0, cluster: Sizes = 1
    ) -> Launcher:
        """The same as `kernel[griddim, blockdim, stream, sharedmem, cluster]`."""
        return self[griddim, blockdim, stream, sharedmem, cluster]

    @user_facing
    def optimize(
        self,
        griddim: Sizes,
        blockdim: Sizes,
        /,
        *args: object,
        sharedmem: int = 0,
        cluster: Sizes = 1,
        **kwargs: object,
    ) -> None:
        """Returns once `kernel[griddim, blockdim](*args)` has its final variant. No array is changed."""
        from cuda_jit.timing.settling import optimize

        launcher = self[griddim, blockdim, 0, sharedmem, cluster]
        signature, _ = self._signature_for(args, kwargs, launcher.blockdim)
        optimize(functools.partial(launcher, *args, **kwargs), signature, [*args, *kwargs.values()])

    @functools.cached_property
    def _profiler_frame(self) -> Callable[..., None]:
        """What launches go through while a profiler runs: a function with the kernel's name and place."""

        def frame(launcher: Launcher, /, *args: object, **kwargs: object) -> None:
            launcher(*args, **kwargs)

        code = self.py_func.__code__
        place = {
            name: getattr(code, name) for name in ("co_name", "co_qualname", "co_filename", "co_firstlineno")
        }
        frame.__code__ = frame.__code__.replace(**place)
        return frame

    # Launch hooks

    def _hooks(self) -> LaunchHooks:
        with self._compiling:
            self._launch_hooks = self._launch_hooks or LaunchHooks()
        self._forget()
        return self._launch_hooks

    def _pre_launch_callbacks(self, launcher: Launcher) -> list[Callback]:
        return self._hooks().callbacks(launcher)

    def _launch_arguments(self) -> tuple[object, ...] | None:
        launch = launch_hooks.current_launch()
        return launch.args if launch else None

    def mark_launch_config_sensitive(self) -> None:
        """Called while a launch compiles this kernel: other grids, blocks and shared sizes compile again."""
        launch = launch_hooks.current_launch()
        if launch is None or launch.launcher.dispatcher is not self:
            raise RuntimeError(
                f"No launch config set for this thread: no launch is compiling {self.__name__}"
            )
        launch.is_sensitive = True
        self._hooks()

    def _kernel_for_launch(
        self, signature: Signature, sizes: LaunchSizes, launcher: Launcher, args: tuple[object, ...]
    ) -> Kernel:
        shape = launch_hooks.shape_of(launcher)
        with self._compiling:
            kernel = self._find(signature, sizes)
            if kernel is None:
                with launch_hooks.compiling(launcher, args) as launch:
                    kernel = self._compile(signature, sizes)
                if launch.is_sensitive:
                    self._hooks().by_shape[kernel.key] = {shape: kernel}
            by_shape = self._launch_hooks.by_shape.get(kernel.key) if self._launch_hooks else None
            if by_shape is None:
                return kernel
            if shape not in by_shape:
                with launch_hooks.compiling(launcher, args):
                    by_shape[shape] = Kernel(self._source.renewed(), signature, False, sizes)
            return by_shape[shape]

    # Compiling again

    @user_facing
    def recompile(self) -> None:
        """Compiles each signature again, with the present globals and the present definitions of callees."""
        self._recompile(set())

    def _recompile(self, seen: set["CUDADispatcher"]) -> None:
        seen.add(self)
        earlier = self._source
        with earlier.attempt():
            callees = [call.present for call in redefinitions.calls_of(earlier)]
        for callee in callees:
            if isinstance(callee, CUDADispatcher) and callee not in seen and callee._has_outdated_calls():
                callee._recompile(seen)
        with self._compiling:
            # A sensitive signature needs a launch to be compiled. So may one with sizes.
            sensitive = self._launch_hooks.by_shape if self._launch_hooks else {}
            signatures = [without_sizes(key) for key in self._kernels if key not in sensitive]
            signatures = [(each, sizes) for each, sizes in signatures if not (sizes and self._can_compile)]
            self._source = source = earlier.renewed()  # first, since the function may call itself
            try:
                with source.attempt():
                    if self._device:
                        for args in earlier.overloads:
                            source.compile(args, earlier.declared_returns.get(args))
                    kernels = [Kernel(source, each, self._cache, sizes) for each, sizes in signatures]
                    self._kernels = {kernel.key: kernel for kernel in kernels}
            except BaseException:
                self._source = earlier
                raise
            sensitive.clear()
            self._functions = KnownFunctions()
            self.specializations.clear()
            self._check_callees_soon()
        redefinitions.note_definition(self.py_func)

    def _has_outdated_calls(self) -> bool:
        with self._source.attempt():
            return bool(redefinitions.outdated_calls(self._source))

    def _fix_signatures(self, signatures: Sequence[object]) -> None:
        self._source.fixed_signatures = tuple(
            s if isinstance(s, str | Described) else parse(s) for s in signatures
        )
        for signature in signatures:
            if self._device:
                self._source.declare(signature)
            else:
                self.compile(signature)
        self._can_compile = False

    def disable_compile(self, val: bool = True) -> None:
        """Makes launches convert their arguments to a signature that is already compiled."""
        if val and not (self._kernels or self._source.overloads):
            raise RuntimeError(f"{self.__name__} has no compiled signature yet, so it could never run")
        self._can_compile = not val
        if self._device:
            fixed = tuple((args, c.signature.return_type) for args, c in self._source.overloads.items())
            self._source.fixed_signatures = fixed if val else None
        self._forget()

    @user_facing
    def specialize(self, *args: object) -> "CUDADispatcher":
        """A dispatcher that is compiled for the types of these arguments alone."""
        if self.specialized:
            raise RuntimeError("Dispatcher already specialized")
        kernel = self._compile(*self._signature_for(args, {}))
        key = runtime.current_context().device.compute_capability, kernel.argument_types
        if key not in self.specializations:
            special = CUDADispatcher(self.py_func, self._source.options, extensions=self.extensions)
            special._source, special._kernels = self._source, {kernel.key: kernel}
            special._functions, special._can_compile = self._functions, False
            self.specializations[key] = special
        return self.specializations[key]
