"""Pickles a kernel as its function, source and options; each process compiles it again."""

import collections
import copyreg
import hashlib
import io
import operator
import os
import pickle
import sys
import types
import weakref
from collections.abc import Callable
from typing import Any

from cuda_codegen import Options
from cuda_codegen.embedding import attach_excerpt, excerpt_of
from cuda_dispatch import Launcher
from cuda_jit.kernel.dispatcher import CUDADispatcher

FORMAT_VERSION = 2  # which begins with the line below, and holds the source of each function
_PYTHON = f"{sys.implementation.cache_tag}\n".encode()  # whose bytecode it holds

# A worker that gets the same kernel with every task should compile it once.
# The keys are digests of pickles, which hold the kernel's globals too.
_originals: weakref.WeakValueDictionary[bytes, CUDADispatcher] = weakref.WeakValueDictionary()
_copies: weakref.WeakValueDictionary[bytes, CUDADispatcher] = weakref.WeakValueDictionary()
_recent: collections.deque[CUDADispatcher] = collections.deque(maxlen=128)


def _is_importable(dispatcher: CUDADispatcher) -> bool:
    module = None if dispatcher.__module__ == "__main__" else sys.modules.get(dispatcher.__module__)
    return getattr(module, dispatcher.__qualname__, None) is dispatcher


def reduce(dispatcher: CUDADispatcher) -> str | tuple[object, ...]:
    if _is_importable(dispatcher):
        return dispatcher.__qualname__
    data = _dump(dispatcher)
    _originals[hashlib.sha256(data).digest()] = dispatcher
    return _load, (FORMAT_VERSION, data)


def _fixed_signatures(dispatcher: CUDADispatcher) -> list[object]:
    if dispatcher._can_compile:
        return []
    if not dispatcher._device:
        return list(dispatcher.signatures)
    # As they were declared: a function that only our front end can compile lists no overloads.
    declared = dispatcher._source.fixed_signatures or ()
    return [_as_written(*each) if type(each) is tuple else each for each in declared]


def _as_written(args: tuple[object, ...], result: Callable[..., object] | None) -> object:
    return args if result is None else result(*args)


def _dump(dispatcher: CUDADispatcher) -> bytes:
    from numba import cloudpickle

    functions: dict[int, types.FunctionType] = {}  # by the id of their code

    # One pickler takes all the functions that this one reaches, so that recursion ends.
    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: object) -> Any:
            if sys.version_info >= (3, 15) and isinstance(value, types.LazyImportType):
                return operator.getitem, ((value.resolve(),), 0)
            if isinstance(value, types.FunctionType):
                functions[id(value.__code__)] = value
            elif id(value) in functions and (excerpt := excerpt_of(functions[id(value)])):
                return *self.dispatch_table[types.CodeType](value), excerpt, None, None, attach_excerpt
            if not isinstance(value, type(dispatcher)) or _is_importable(value):
                return super().reducer_override(value)
            identity = vars(value).setdefault("_identity", os.urandom(16).hex())
            flags = {"device": value._device, "cache": value._cache, "extensions": value.extensions}
            state = value.py_func, vars(value._source.options), flags, _fixed_signatures(value)
            return _allocate, (identity,), state, None, None, _restore

    buffer = io.BytesIO()
    buffer.write(_PYTHON)
    Pickler(buffer).dump(dispatcher)
    return buffer.getvalue()


def _reduce_launcher(launcher: Launcher) -> Any:
    hooks = getattr(launcher.dispatcher, "_launch_hooks", None)
    if hooks and hooks.registered(launcher):
        raise pickle.PicklingError("Cannot pickle a configured launch that has pre-launch callbacks")
    configuration = launcher.griddim, launcher.blockdim, launcher.stream, launcher.sharedmem, launcher.cluster
    return operator.getitem, (launcher.dispatcher, configuration)


copyreg.pickle(Launcher, _reduce_launcher)


def _load(version: int, data: bytes) -> Any:
    if version > FORMAT_VERSION:
        raise pickle.UnpicklingError(f"this kernel was pickled in format {version}, by a newer cuda-jit")
    if version > 1 and not data.startswith(_PYTHON):
        theirs, ours = data.partition(b"\n")[0].decode(), sys.implementation.cache_tag
        raise pickle.UnpicklingError(f"this kernel holds the bytecode of {theirs}, which {ours} cannot run")
    digest = hashlib.sha256(data).digest()
    original = _originals.get(digest)
    if original is not None and _dump(original) == data:  # its globals may have been assigned since
        return original
    dispatcher = _copies.get(digest) or _copies.setdefault(digest, pickle.loads(data.removeprefix(_PYTHON)))
    _recent.append(dispatcher)
    return dispatcher


def _allocate(identity: str) -> CUDADispatcher:
    """The identity keeps apart the pickles of two kernels that are alike."""
    dispatcher = CUDADispatcher.__new__(CUDADispatcher)
    vars(dispatcher)["_identity"] = identity
    return dispatcher


def _restore(dispatcher: CUDADispatcher, state: tuple[Any, ...]) -> None:
    function, options, flags, fixed = state
    type(dispatcher).__init__(dispatcher, function, Options(**options), **flags)
    if fixed:
        dispatcher._fix_signatures(fixed)
