"""A Python function as the compiler sees it. Importing this does not import the compiler."""

import contextlib
import contextvars
import dataclasses
import functools
import gc
import sys
import types
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Protocol

from cuda_codegen.language.static import static_parameters
from cuda_codegen.linking.linkable import LinkableCode
from cuda_codegen.options import Options
from cuda_codegen.source.ownership import is_helper
from cuda_codegen.source.signatures import Description
from cuda_codegen.source.snapshot import Snapshot
from cuda_codegen.support import interrupts
from cuda_codegen.support.boundary import user_facing
from cuda_codegen.support.collector import collector_paused
from cuda_codegen.support.recursion import allow_frames
from cuda_codegen.support.services import NumbaObject
from cuda_codegen.variants.program import Program
from cuda_codegen.variants.sizes import LaunchSizes

_FRAMES_PER_CALL = 60  # enough for a call within several loops and branches
_FROZEN_BY_PYTHON = 1000  # with more frozen objects than this, the program itself has called `gc.freeze`

# The sources that the innermost attempt has settled. Not all are in snapshots: some are arguments.
_settled_now: contextvars.ContextVar[list["Source"]] = contextvars.ContextVar("settled")


class Compiler(Protocol):
    """The stages above this one. pipeline/compiler.py describes each function."""

    def lower_kernel(
        self, source: "Source", args: Sequence[object], launch: LaunchSizes | None
    ) -> Program: ...

    def declare(self, source: "Source", signature: object) -> None: ...

    def result_for(self, source: "Source", signature: object) -> Description: ...

    def dispatcher_of(self, source: "Source") -> NumbaObject: ...

    def list_overloads(self, source: "Source") -> None: ...


class Source:
    """A function and its options. It holds all that has been compiled from it.

    Objects that stand for one in kernels, such as cuda-jit's dispatchers, offer it as `__cuda_source__`.
    """

    _compiler: ClassVar[Compiler]  # the package's __init__ sets it

    def __init__(self, function: Callable[..., object], options: Options | None = None) -> None:
        self.function = function
        self.options = options or Options()
        # Calls convert to these. Each is (args, return type), or what `read_plain` or Numba reads.
        self.fixed_signatures: tuple[Any, ...] | None = None
        self.declared_returns: dict[tuple[Any, ...], Any] = {}  # by the args that `compile` was given
        self.locals: dict[str, Any] = {}  # the declared types of variables
        self.compiled: Any = None  # the target's Dispatcher
        self.exception_classes: dict[str, type[BaseException]] = {}  # by the names that a Program has
        self.with_callbacks: dict[str, list[LinkableCode]] = {}  # linked code, by a Program's signature
        self._settled = False
        self._callers: weakref.WeakSet[Source] = weakref.WeakSet()  # the settled ones

    def __repr__(self) -> str:
        return f"CUDADispatcher({self.function})"

    def __deepcopy__(self, memo: object) -> "Source":
        """Numba copies the statements that name a callee when it unrolls a loop."""
        return self

    @property
    def __cuda_source__(self) -> "Source":
        return self

    @property
    def py_func(self) -> Callable[..., Any]:
        """The function that is compiled. Numba's inliner reads this and `targetoptions`."""
        return self.snapshot.function

    @property
    def snapshot(self) -> Snapshot:
        """The captured values, as they were at the first compile or cache hit."""
        own: dict[str, Snapshot] = vars(self)  # of two threads' snapshots, `setdefault` keeps one
        if "_snapshot" not in own:
            own.setdefault("_snapshot", Snapshot(self.function, self, self._helpers().source_of))
        return own["_snapshot"]

    def _helpers(self) -> "Helpers":
        return Helpers(self.options)

    @functools.cached_property
    def static_parameters(self) -> dict[int, str]:
        """The names of those that are `cuda.Static`, by their positions."""
        return static_parameters(self.function)

    def reachable(self, follow: Callable[["Source"], bool] = bool) -> list["Source"]:
        """This function and its callees, transitively, in an order that is the same in every process."""
        found, seen = [self], {self}
        for source in found:
            for callee in source.snapshot.callees:
                if callee not in seen and follow(callee):
                    seen.add(callee)
                    found.append(callee)
        return found

    def with_methods(self) -> list["Source"]:
        """The same, with the methods and the passed functions that its compiles have looked at."""
        if not self.snapshot.members_read():
            return self.reachable()
        roots = [self, *(value for _, value in self.snapshot.captured() if isinstance(value, Source))]
        return list(dict.fromkeys(each for root in roots for each in root.reachable()))

    def settle(self) -> None:
        """Keeps the snapshots for good, now that there is code which was made from them."""
        for source in self.reachable(lambda callee: not callee._settled):
            if not source._settled:
                _settled_now.get([]).append(source)
            source._settled = True
            for callee in source.snapshot.callees:
                callee._callers.add(source)

    def _forget(self) -> None:
        """Drops the snapshot, and all typed code that was made from it."""
        vars(self).pop("_snapshot", None)
        self._settled = False
        if self.compiled and self.compiled.overloads:
            self.compiled = None
        while self._callers:
            self._callers.pop()._forget()

    @contextlib.contextmanager
    def attempt(self, failures: tuple[type[BaseException], ...] = (BaseException,)) -> Iterator[None]:
        """A compile that fails leaves nothing, so that the user can correct a global and try again."""
        captured = self.reachable(lambda callee: not callee._settled)
        settled: list[Source] = []
        token = _settled_now.set(settled)
        try:
            yield
        except failures:
            for source in settled:
                source._forget()
            raise
        finally:
            _settled_now.reset(token)
            _settled_now.get([]).extend(settled)
            for source in captured:
                if not source._settled:
                    source._forget()

    def renewed(self) -> "Source":
        """The same function, with nothing captured or compiled yet."""
        source = Source(self.function, self.options)
        source.fixed_signatures, source.locals = self.fixed_signatures, self.locals
        return source

    @contextlib.contextmanager
    def compiling(self) -> Iterator[None]:
        """Around any compile of the function."""
        sources = self.reachable()
        # A callee is compiled from within its caller's compile.
        allow_frames(_FRAMES_PER_CALL * len(sources) + 500)
        modules = len(sys.modules)
        with collector_paused():
            try:
                with self.attempt(), interrupts.held():
                    yield
                    self.settle()
            finally:
                if len(sys.modules) > modules and gc.get_freeze_count() < _FROZEN_BY_PYTHON:
                    gc.freeze()  # these two put the imported modules in the oldest generation, unexamined
                    gc.unfreeze()

    @property
    def targetoptions(self) -> dict[str, Any]:
        """What Numba's inliner asks of a callee."""
        return {"inline": "always" if self.options.inline is True else self.options.inline}

    # These import the compiler.

    @property
    def overloads(self) -> dict[tuple[NumbaObject, ...], NumbaObject]:
        """What has been compiled as a callee, by the Numba types of the arguments."""
        self._list_overloads()
        return dict(self.compiled.overloads) if self.compiled else {}

    def _list_overloads(self) -> None:
        if "_snapshot" in vars(self) and self.snapshot.unlisted:
            with self.compiling():
                Source._compiler.list_overloads(self)

    @property
    def numba_type(self) -> NumbaObject:
        """The function's type as a value in a kernel."""
        return Source._compiler.dispatcher_of(self).numba_type

    _numba_type_ = numba_type

    @user_facing
    def compile(self, args: tuple[NumbaObject, ...], return_type: NumbaObject = None) -> NumbaObject:
        """Has Numba compile the function as a callee, for these of its types."""
        self._list_overloads()
        with self.compiling():
            compiled = Source._compiler.dispatcher_of(self).compile(args, return_type)
        if return_type is not None:
            self.declared_returns.setdefault(args, self.overloads[args].signature.return_type)
        return compiled

    @user_facing
    def declare(self, signature: object) -> None:
        """Compiles the function as a callee, if possible without Numba, so that a mistake shows at once."""
        with self.compiling():
            Source._compiler.declare(self, signature)

    @user_facing
    def result_for(self, signature: object) -> Description:
        """The same, and gives the type of the result."""
        with self.compiling():
            return Source._compiler.result_for(self, signature)

    @user_facing
    def lower_kernel(self, args: Sequence[object], launch: LaunchSizes | None = None) -> Program:
        """Compiles the function as a kernel, as far as is the same for every device and variant.

        `args` are Numba's types, or the tuples that cuda_dispatch.types describes. Without a `launch`, every
        size must be a constant.
        """
        with self.compiling():
            return Source._compiler.lower_kernel(self, args, launch)


class LiveSource(Source):
    """The implementation of an `@overload`, which is compiled as soon as it is made."""

    @property
    def py_func(self) -> Callable[..., Any]:
        return self.function

    def settle(self) -> None:
        pass


class Helper(Source):
    """A plain function that compiled code calls. It has its caller's options, and is captured with it."""

    def __init__(self, function: types.FunctionType, family: "Helpers") -> None:
        # A copy, so that the function itself ends when it is redefined: that is how its callers find out.
        copy = types.FunctionType(
            function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
        )
        copy.__kwdefaults__ = function.__kwdefaults__
        copy.__name__, copy.__qualname__ = function.__name__, function.__qualname__
        with contextlib.suppress(NameError):  # from Python 3.14 on, this is what evaluates them
            copy.__annotations__ = function.__annotations__
        super().__init__(copy, family.options)
        self.original, self._family = weakref.ref(function), family

    def __repr__(self) -> str:
        return f"<function {self.function.__qualname__}>"

    def _helpers(self) -> "Helpers":
        return self._family


class Helpers:
    """The plain functions that one snapshot reaches, each once."""

    def __init__(self, options: Options) -> None:
        self._callers_options = options
        self._known: weakref.WeakKeyDictionary[types.FunctionType, Helper] | None = None

    @functools.cached_property
    def options(self) -> Options:
        return dataclasses.replace(self._callers_options, inline=True, link=(), pipeline_class=None)

    def source_of(self, value: Any) -> Source | None:
        """None for a value that is no function with code to compile."""
        if not is_helper(value):
            return source_of(value)
        if self._known is None:
            self._known = weakref.WeakKeyDictionary()
        if value not in self._known:
            self._known[value] = Helper(value, self)
        return self._known[value]


def class_name(kind: type) -> str:
    """How a program's table of exceptions names a class."""
    return f"{kind.__module__}:{kind.__qualname__}"


_twins: weakref.WeakKeyDictionary[Any, Source] = weakref.WeakKeyDictionary()


def source_of(value: Any) -> Source | None:
    """The source of a device function or of an `@njit` function; None for any other value."""
    if hasattr(type(value), "__cuda_source__"):
        source: Source = value.__cuda_source__
        return source
    if getattr(sys.modules.get("numba.core.dispatcher"), "Dispatcher", None) not in type(value).__mro__:
        return None
    if value not in _twins:
        given = value.targetoptions
        twin = Source(
            value.py_func,
            Options(fastmath=given.get("fastmath") is True, inline=given.get("inline", "never")),
        )
        twin.locals = dict(value.locals)
        if not value._can_compile:
            twin.fixed_signatures = tuple((s.args, s.return_type) for s in value.nopython_signatures)
        _twins[value] = twin
    return _twins[value]
