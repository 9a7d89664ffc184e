"""Keeps the values that an adjoint will read. They are copied only when they are about to be overwritten."""

import weakref
from collections.abc import Sequence

import cuda_dispatch
from cuda_codegen import GradientError
from cuda_dispatch import Array
from cuda_driver import Context, Stream
from cuda_jit.gradients.mirrors import Mirror
from cuda_jit.gradients.spans import Span

_uncopied: "weakref.WeakValueDictionary[Span, Saved]" = weakref.WeakValueDictionary()


class _Watcher:
    """The native code holds this for as long as it watches, so it must not keep the values alive."""

    def __init__(self, saved: "Saved") -> None:
        self._saved = weakref.ref(saved)

    def __call__(self, first: int, end: int, stream: int) -> None:
        if saved := self._saved():
            saved.copy_on(saved.context.external_stream(stream))


class Saved:
    """The bytes of a span, as they are now. `arrays` are those that lie in it."""

    def __init__(self, span: Span, arrays: Sequence[Array], context: Context) -> None:
        self.context = context
        self._mirror = Mirror(span, list(arrays), span.first)
        self._streams = [
            context.external_stream(each.foreign_stream) for each in arrays if each.foreign_stream
        ]
        self._copied_on: Stream | None = None
        self._is_lost = False
        # The version of a view also counts the writes to other parts of its base.
        tensors = [tensor for array in arrays if (tensor := getattr(array, "_tensor", None)) is not None]
        self._versions = [
            (each, each._version) for each in tensors if each._base is None and not each.is_inference()
        ]
        watcher = _Watcher(self)
        cuda_dispatch.watch_writes(*span, watcher)
        self._stop_watching = weakref.finalize(self, cuda_dispatch.unwatch_writes, watcher)

    @classmethod
    def of(cls, span: Span, arrays: Sequence[Array], context: Context) -> "Saved":
        """Launches that need the same values share them."""
        saved = _uncopied.get(span)
        if saved is None or saved._has_changed():
            saved = _uncopied[span] = cls(span, arrays, context)
        return saved

    def _has_changed(self) -> bool:
        return self._is_lost or any(tensor._version != version for tensor, version in self._versions)

    def copy_on(self, stream: Stream) -> None:
        # A copy that a graph captured would run at each replay, or never.
        self._is_lost = self._has_changed() or stream._is_captured()
        if not self._is_lost:
            with self.context.activated(), stream.ordered_with(*self._streams):
                self._mirror = Mirror.copy_of(self._mirror, stream, "an array that a tape saves")
            self._copied_on = stream
        self._versions = []
        self._stop_watching()
        if _uncopied.get(self._mirror.span) is self:
            del _uncopied[self._mirror.span]

    def read_on(self, stream: Stream, what: str) -> Mirror:
        if self._has_changed():
            raise GradientError(
                f"The gradient needs the values that {what} had, and PyTorch or a graph has changed them\n"
                "Fix: take the gradient first, or give the kernel a copy"
            )
        if self._copied_on:
            stream.wait_for(self._copied_on)
        self._mirror.use_on(stream)
        return self._mirror
