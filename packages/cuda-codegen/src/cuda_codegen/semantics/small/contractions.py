"""Sums of products with other patterns: `einsum`, `kron` and `convolve`."""

import functools
from collections.abc import Sequence

import numpy as np

from cuda_codegen.ir.values import Value
from cuda_codegen.semantics.arrays import Array, fold_positions
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, Refusal, convert, zero_of
from cuda_codegen.semantics.maths.ufunc_loops import find_loop
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.semantics.small import arguments, dtypes, storage
from cuda_codegen.semantics.small.arguments import defines, is_given
from cuda_codegen.semantics.small.creation import zeros
from cuda_codegen.semantics.small.elementwise import operate
from cuda_codegen.semantics.small.products import matmul
from cuda_codegen.semantics.small.storage import FIRST, Positions
from cuda_codegen.semantics.small.views import flipped, in_c_order, sliced, with_new_axes

_UNNAMED = "αβγδεζηθικλμ"  # for the axes of `...`, from the last


def _read_subscripts(
    text: str | None, shapes: Sequence[tuple[int, ...]]
) -> tuple[list[str], str, dict[str, int]]:
    """The letters of each operand and of the result, and each letter's length."""
    given, arrow, result = "".join((text or "").split()).partition("->")
    if not arrow:
        result = "..." + "".join(
            sorted(letter for letter in given if letter.isalpha() and given.count(letter) == 1)
        )
    inputs = given.split(",")
    for position, (own, shape) in enumerate(zip(inputs, shapes, strict=False)):
        unnamed = max(len(shape) - len(own.replace("...", "")), 0)
        inputs[position] = own.replace("...", _UNNAMED[:unnamed][::-1])
    letters = "".join(inputs)
    result = result.replace("...", "".join(letter for letter in reversed(_UNNAMED) if letter in letters))
    is_valid = all(map(str.isalpha, letters)) and len(set(result) & set(letters)) == len(result)
    if not is_valid or list(map(len, inputs)) != list(map(len, shapes)):
        raise Refusal(
            f"the subscripts {text!r} do not suit operands of shapes {' '.join(map(str, shapes))}",
            "write one letter for each axis, or `...` for several",
        )
    lengths = dict.fromkeys(letters, 1)
    for letter, extent in zip(letters, (extent for shape in shapes for extent in shape), strict=True):
        if extent != 1 and lengths[letter] not in (1, extent):
            raise Refusal(f"the axes `{letter}` have the lengths {lengths[letter]} and {extent}")
        lengths[letter] = lengths[letter] if extent == 1 else extent
    return inputs, result, lengths


@defines(np.einsum)
def _einsum(code: Code, subscripts: Datum, *operands: Datum, optimize: Datum = NONE) -> Datum:
    arrays = [storage.fixed(code, storage.as_array(code, operand)) for operand in operands]
    shapes = [storage.shape_of(code, array) for array in arrays]
    inputs, result, lengths = _read_subscripts(arguments.text(subscripts), shapes)
    summed = [letter for letter in lengths if letter not in result]
    element = dtypes.common([array.kind.element for array in arrays])
    wide = dtypes.computed_in(element)
    multiply, add = (find_loop(ufunc, [wide, wide]) for ufunc in (np.multiply, np.add))

    def product_at(positions: Positions) -> Datum:
        at = dict(zip([*result, *summed], positions, strict=True))
        factors = []
        for array, letters, shape in zip(arrays, inputs, shapes, strict=True):
            own = [
                FIRST if extent == 1 else at[letter] for letter, extent in zip(letters, shape, strict=True)
            ]
            factors.append(convert(code, array.at(code, own), wide))
        return functools.reduce(lambda a, b: multiply.apply(code, [a, b])[0], factors)

    def item_at(outer: Positions) -> Datum:
        def step(inner: list[Value], total: Sequence[Datum]) -> Sequence[Datum]:
            return add.apply(code, [*total, product_at([*outer, *inner])])

        extents = storage.values([lengths[letter] for letter in summed])
        return fold_positions(code, extents, [zero_of(code, wide)], step)[0]

    shape = tuple(lengths[letter] for letter in result)
    if result and len(arrays) == 1 and not summed:  # NumPy gives a view
        steps = dict.fromkeys(result, Num(code, FIRST))
        for letter, stride in zip(inputs[0], arrays[0].strides(code), strict=True):
            steps[letter] += Num(code, stride)
        return storage.strided(code, arrays[0], storage.values(shape), [step.ir for step in steps.values()])
    return storage.computed(code, shape, element, item_at)


@defines(np.kron)
def _kron(code: Code, a: Array, b: Array) -> Datum:
    ndim = max(a.kind.ndim, b.kind.ndim)
    a, b = (with_new_axes(code, each, range(ndim - each.kind.ndim)) for each in (a, b))
    pairs = zip(storage.shape_of(code, a), storage.shape_of(code, b), strict=True)
    outer = with_new_axes(code, a, range(1, 2 * ndim, 2))
    inner = with_new_axes(code, b, range(0, 2 * ndim, 2))
    products = storage.as_array(code, operate(code, np.multiply, outer, inner))
    return in_c_order(code, products, tuple(first * second for first, second in pairs))


@defines(np.convolve)
def _convolve(code: Code, a: Array, v: Array, mode: Datum = NONE) -> Datum:
    a, v = sorted(
        (storage.fixed(code, a), storage.fixed(code, v)), key=lambda each: storage.shape_of(code, each)
    )[::-1]
    if (a.kind.ndim, v.kind.ndim) != (1, 1):
        raise Refusal("np.convolve takes arrays of one dimension")
    (long,), (short,) = storage.shape_of(code, a), storage.shape_of(code, v)
    # How far the shorter may reach past the start, and past the end.
    margins = {"full": (short - 1, short - 1), "same": (short // 2, (short - 1) // 2), "valid": (0, 0)}
    name = arguments.text(mode) if is_given(mode) else "full"
    if name not in margins or not short:
        raise Refusal(f"np.convolve takes arrays that are not empty, and a mode among {', '.join(margins)}")
    before, after = margins[name]
    padded = zeros(code, (before + long + after,), a.kind.element)
    storage.copy_into(code, sliced(code, padded, 0, before, long), a)
    shape = storage.values([before + long + after - short + 1, short])
    return matmul(code, storage.strided(code, padded, shape, padded.strides(code) * 2), flipped(code, v, [0]))
