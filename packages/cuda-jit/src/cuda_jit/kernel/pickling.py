"""Pickles a kernel as its function and options; each process compiles it again."""

import collections
import copyreg
import io
import operator
import os
import pickle
import sys
import types
import weakref
from typing import TYPE_CHECKING, Any

from cuda_dispatch import Launcher

if TYPE_CHECKING:
    from cuda_jit.kernel.dispatcher import CUDADispatcher

FORMAT_VERSION = 1

# A worker that gets the same kernel with every task should compile it once.
_by_identity: "weakref.WeakValueDictionary[str, CUDADispatcher]" = weakref.WeakValueDictionary()
_recent: "collections.deque[CUDADispatcher]" = collections.deque(maxlen=128)


def _is_importable(dispatcher: "CUDADispatcher") -> bool:
    module = None if dispatcher.__module__ == "__main__" else sys.modules.get(dispatcher.__module__)
    return getattr(module, dispatcher.__qualname__, None) is dispatcher


def reduce(dispatcher: "CUDADispatcher") -> Any:
    if _is_importable(dispatcher):
        return dispatcher.__qualname__
    from numba import cloudpickle

    # One pickler takes all the functions that this one reaches, so that recursion ends.
    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if sys.version_info >= (3, 15) and isinstance(value, types.LazyImportType):
                return operator.getitem, ((value.resolve(),), 0)
            if not isinstance(value, type(dispatcher)) or _is_importable(value):
                return super().reducer_override(value)
            identity = vars(value).setdefault("_identity", os.urandom(16).hex())
            _by_identity[identity] = value
            fixed = (
                ()
                if value._can_compile
                else [
                    tuple(signature.args) if not value._device else signature
                    for signature in value.nopython_signatures
                ]
            )
            flags = {"device": value._device, "cache": value._cache, "extensions": value.extensions}
            state = value.py_func, vars(value._source.options), flags, fixed
            return _allocate, (identity,), state, None, None, _restore

    buffer = io.BytesIO()
    Pickler(buffer).dump(dispatcher)
    return _load, (FORMAT_VERSION, buffer.getvalue())


def _reduce_launcher(launcher: Launcher) -> Any:
    configuration = launcher.griddim, launcher.blockdim, launcher.stream, launcher.sharedmem, launcher.cluster
    return operator.getitem, (launcher.dispatcher, configuration)


copyreg.pickle(Launcher, _reduce_launcher)


def _load(version: int, data: bytes) -> Any:
    if version > FORMAT_VERSION:
        raise pickle.UnpicklingError(f"this kernel was pickled in format {version}, by a newer cuda-jit")
    return pickle.loads(data)


def _allocate(identity: str) -> "CUDADispatcher":
    from cuda_jit.kernel.dispatcher import CUDADispatcher

    dispatcher = _by_identity.setdefault(identity, CUDADispatcher.__new__(CUDADispatcher))
    vars(dispatcher)["_identity"] = identity
    _recent.append(dispatcher)
    return dispatcher


def _restore(dispatcher: "CUDADispatcher", state: tuple[Any, ...]) -> None:
    from cuda_codegen import Options

    function, options, flags, fixed = state
    if "py_func" not in vars(dispatcher):
        type(dispatcher).__init__(dispatcher, function, Options(**options), **flags)
        if fixed:
            dispatcher._fix_signatures(fixed)
