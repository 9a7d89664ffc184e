"""The target's contexts."""

import copy
import functools
import importlib

from numba.core import descriptors, entrypoints, target_extension
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.context import CallFrame, CallStack

from cuda_codegen.numba_target import adapter, registration
from cuda_codegen.numba_target.adapter import builtins
from cuda_codegen.numba_target.context import TargetContext
from cuda_codegen.numba_target.typing_context import TypingContext

NAME = registration.NAME
registration.register()
adapter.load()  # now, since our front end asks for the kinds of types before there is any context
CUDAJit = target_extension.target_registry[NAME]

# Numba's implementations register themselves when they are imported.
_NUMBA_MODULES = (
    *(f"cpython.{name}" for name in ("numbers", "tupleobj", "slicing", "rangeobj", "iterators", "enumimpl")),
    *("core.optional", "misc.literal", "np.arrayobj"),
)
# These take long to import, and few kernels need them.
_NUMBA_LIBRARY_MODULES = (
    *(f"cpython.{name}" for name in ("builtins", "charseq", "hashing", "unicode")),
    *(f"np.{name}" for name in ("arraymath", "npdatetime", "types.datetime_registry", "unsafe.ndarray")),
)


class _CallStack(CallStack):
    """Lets a pass's `target_override` hold in a callee too, where Numba would ask the caller's frame."""

    def __getitem__(self, index: int) -> CallFrame:
        frame = super().__getitem__(index)
        if (name := target_extension.current_target()) not in (NAME, "cpu"):
            frame = copy.copy(frame)
            frame.target = target_extension.target_registry[name]
        return frame


@functools.cache
def _typing_context() -> TypingContext:
    for name in _NUMBA_MODULES:
        importlib.import_module(f"numba.{name}")
    builtins.install()
    context = TypingContext()
    context.callstack = _CallStack()
    return context


@functools.cache
def _target_context() -> TargetContext:
    return TargetContext(_typing_context(), NAME)


class Descriptor(descriptors.TargetDescriptor):
    """All instances share their contexts, so each knows the functions that another has compiled."""

    @property
    def typing_context(self) -> TypingContext:
        """Numba's typing context for this target."""
        return _typing_context()

    @property
    def target_context(self) -> TargetContext:
        """Numba's lowering context for this target."""
        return _target_context()


@global_compiler_lock
def load_library() -> bool:
    """Loads the rest of what Numba and its extensions implement. Returns False if that was done before."""
    if load_library.done:
        return False
    load_library.done = True
    for name in _NUMBA_LIBRARY_MODULES:
        importlib.import_module(f"numba.{name}")
    entrypoints.init_all()
    return True


load_library.done = False
cuda_target = Descriptor(NAME)
