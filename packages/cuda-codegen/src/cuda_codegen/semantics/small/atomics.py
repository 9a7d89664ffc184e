"""Atomics with an array as the value, as in `cuda.atomic.add(force, j, pull)`. Each item has its own."""

from collections.abc import Hashable

from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.containers.allocation import ATOMICS
from cuda_codegen.semantics.containers.filling import reader
from cuda_codegen.semantics.containers.slices import view_of
from cuda_codegen.semantics.data import Datum, Refusal, Tuple
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.semantics.registry import apply
from cuda_codegen.semantics.small import shapes, storage
from cuda_codegen.semantics.small.arguments import defines


def _define(function: Hashable) -> None:
    @defines(function)
    def update(code: Code, array: Array, index: Datum, value: Array) -> Datum:
        """Gives what the items held before."""
        view = view_of(code, array, index)
        if view is None or not view.kind.ndim:
            raise Refusal(
                f"an atomic of an array needs a row or a slice, which {index.kind} does not select",
                "leave out the last index",
            )
        target, source = storage.fixed(code, view), storage.copy_of(code, value)
        shape, read = storage.shape_of(code, target), reader(code, source)
        shapes.require_fit(storage.shape_of(code, source), shape)

        def update_one(at: storage.Positions) -> Datum:
            return apply(code, function, target, Tuple([Num(code, each) for each in at]), read(at))

        return storage.filled(code, shape, target.kind.element, update_one)


for _function in ATOMICS:
    _define(_function)
