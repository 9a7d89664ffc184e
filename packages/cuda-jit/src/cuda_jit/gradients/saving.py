"""Keeps the values that an adjoint will read. They are copied only when they are about to be overwritten."""

import contextlib
import weakref
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import cuda_dispatch
from cuda_dispatch import Array
from cuda_driver import Context, Stream
from cuda_jit import runtime
from cuda_jit.gradients.mirrors import Mirror, allocate, copy_items
from cuda_jit.gradients.spans import Span

if TYPE_CHECKING:
    from torch import Tensor

_PURPOSE = "an array that a tape saves"
_uncopied: dict[Hashable, "_Watcher"] = {}


def _key_of(span: Span, part: Array | None) -> Hashable:
    return span if part is None else (span, part._extent, part.shape, part.strides)


def _versions_of(arrays: Sequence[Array], span: Span) -> list[tuple["Tensor", int]]:
    """Of the tensors that fill the span. That of a view also counts the writes to other parts of its base."""
    versions, size = [], span.end - span.first
    for array in arrays:
        tensor = getattr(array, "_tensor", None)
        if tensor is None or tensor._base is not None or tensor.is_inference():
            continue
        if tensor.nbytes <= size or tensor.untyped_storage().nbytes() <= size:
            versions.append((tensor, tensor._version))
    return versions


class _Watcher(weakref.ref["Saved"]):
    """The native code holds this for as long as it watches, so it must not keep the values alive."""

    key: Hashable

    def write(self, first: int, end: int, stream: int) -> None:
        if saved := self():
            context = saved.context
            is_current = context is runtime.current_context()
            with contextlib.nullcontext() if is_current else context.activated():
                saved.copy_on(context.external_stream(stream) if stream else context.default_stream)

    def start(self, span: Span, key: Hashable) -> None:
        self.key, self._write, _uncopied[key] = key, self.write, self
        cuda_dispatch.watch_writes(*span, self._write)

    def stop(self) -> None:
        if write := vars(self).pop("_write", None):
            cuda_dispatch.unwatch_writes(write)
        if _uncopied.get(self.key) is self:
            del _uncopied[self.key]


class Saved:
    """The bytes of a span, as they are now. `arrays` are those that lie in it.

    With a `part`, which is a view within the span, only its items matter.
    """

    def __init__(self, span: Span, arrays: Sequence[Array], context: Context, part: Array | None) -> None:
        self.context, self._part = context, part
        self._copy_of_part: Array | None = None
        self._mirror = Mirror(span, arrays, span.first)
        self._is_lost = False
        self._versions = _versions_of(arrays, span)
        self._watcher = _Watcher(self, _Watcher.stop)
        self._watcher.start(span, _key_of(span, part))

    @classmethod
    def of(cls, span: Span, arrays: Sequence[Array], context: Context, part: Array | None) -> "Saved":
        """Launches that need the same values share them."""
        watcher = _uncopied.get(_key_of(span, part))
        saved = watcher() if watcher else None
        return cls(span, arrays, context, part) if saved is None or saved._has_changed() else saved

    def _has_changed(self) -> bool:
        for tensor, version in self._versions:
            if tensor._version != version:
                return True
        return self._is_lost

    def copy_on(self, stream: Stream) -> None:
        # A copy that a graph captured would run at each replay, or never.
        self._is_lost = self._has_changed() or stream._is_captured()
        if not self._is_lost:
            handles = {each.foreign_stream for each in self._mirror.owners} - {0}
            with stream.ordered_with(
                self.context.default_stream, *map(self.context.external_stream, handles)
            ):
                self._copy(stream)
        self._versions = []
        self._watcher.stop()

    def _copy(self, stream: Stream) -> None:
        if self._part is None:
            self._mirror = Mirror.copy_of(self._mirror, stream, _PURPOSE)
            return
        self._mirror.use_on(stream)
        copy = allocate(self._part.shape, self._part.dtype, _PURPOSE)
        copy_items(copy, self._part, stream)
        self._copy_of_part = copy

    def read_on(self, stream: Stream) -> Mirror | None:
        """None if the values were changed before they could be copied."""
        if self._has_changed():
            return None
        stream.wait_for(self.context.default_stream)  # which waits for any copy
        if self._part is not None and self._copy_of_part is not None:
            whole = Mirror.new(self._mirror.span, stream, "an array that an adjoint reads")
            copy_items(whole.view(self._part), self._copy_of_part, stream)
            whole.is_scratch = True
            return whole
        self._mirror.use_on(stream)
        return self._mirror
