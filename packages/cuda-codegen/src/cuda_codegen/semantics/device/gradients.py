"""`cuda.stop_gradient`, and the derivatives that functions are given. Both only mark values."""

from collections.abc import Iterator, Sequence

from cuda_codegen.ir.types import F64, I1, I64
from cuda_codegen.ir.values import Value, integer
from cuda_codegen.language import gradients
from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, Refusal, Tuple, convert
from cuda_codegen.semantics.narrow_floats.halves import Half
from cuda_codegen.semantics.numbers import FLOAT32, FLOAT64, Complex, Num, where
from cuda_codegen.semantics.registry import builtin, intrinsic


def _is_float(datum: Datum) -> bool:
    return isinstance(datum, Half) or (isinstance(datum, Num) and datum.is_float)


def _with_parts(code: Code, model: Datum, parts: Sequence[Value]) -> Datum:
    return model.kind.assemble(code, iter(parts))


def _shape(code: Code, array: Array) -> tuple[int, ...]:
    from cuda_codegen.semantics.small.storage import shape_of

    return shape_of(code, array)


def _items(code: Code, array: Array) -> list[Datum]:
    from cuda_codegen.semantics.small.storage import items_of

    return items_of(code, array)


@intrinsic
def differentiating(code: Code) -> Num:
    """For our library: whether this code is being run again by an adjoint."""
    return Num(code, code.primitive("differentiating", I1))


def flat_at_zero(code: Code, root: Num) -> Num:
    """For the root of a sum of squares, which then has no gradient at zero, where its formula gives NaN."""
    is_adjoint = Num(code, code.primitive("differentiating", I1))
    return where(is_adjoint & (root == 0), 0, root)


@builtin(gradients.stop_gradient)
def _stop(code: Code, value: Datum) -> Datum:
    if isinstance(value, Tuple):
        return Tuple([_stop(code, item) for item in value.items], value.named)
    if isinstance(value, Array):
        from cuda_codegen.semantics.small.storage import filled

        return filled(
            code, _shape(code, value), value.kind.element, lambda at: _stop(code, value.at(code, at))
        )
    if not (_is_float(value) or isinstance(value, Complex)):
        return value
    return _with_parts(
        code, value, [code.primitive(f"stop_{part.type}", part.type, part) for part in value.parts()]
    )


def _along(code: Code, argument: Datum, slope: Datum) -> Iterator[tuple[Value, Value]]:
    """Each float of an argument, with the slope along it."""
    if slope.kind == NONE:
        return
    if isinstance(argument, Tuple) and isinstance(slope, Tuple) and len(argument.items) == len(slope.items):
        for pair in zip(argument.items, slope.items, strict=True):
            yield from _along(code, *pair)
    elif (
        isinstance(argument, Array)
        and isinstance(slope, Array)
        and _shape(code, argument) == _shape(code, slope)
    ):
        yield from _along(code, *(Tuple(_items(code, each)) for each in (argument, slope)))
    elif isinstance(argument, Num | Half) and isinstance(slope, Num | Half):
        if _is_float(argument):
            (part,) = argument.parts()
            yield part, convert(code, slope, FLOAT64 if part.type is F64 else FLOAT32).parts()[0]
    else:
        raise Refusal(
            f"a derivative gives {slope.kind} where the function takes {argument.kind}",
            "return numbers, tuples and small arrays shaped like the arguments, and None for any other",
        )


def _rows(code: Code, array: Array) -> Tuple:
    return Tuple([array.at(code, [integer(I64, row)]) for row in range(_shape(code, array)[0])])


def _array_with_slopes(code: Code, result: Array, arguments: Tuple, slopes: Array | Tuple) -> Array:
    """The slopes have a row for each item. Or they have the one argument's shape, and go item by item."""
    from cuda_codegen.semantics.small.storage import from_items, from_nested

    shape, element = _shape(code, result), result.kind.element
    match arguments.items, slopes:
        case [Array() as only], Array() as same if _shape(code, only) == _shape(code, same) == shape:
            triples = zip(*(_items(code, each) for each in (result, only, same)), strict=True)
            items = [_with_slopes(code, item, Tuple([given]), slope) for item, given, slope in triples]
            return from_items(code, shape, element, items)
    rows = _rows(code, slopes) if isinstance(slopes, Array) else slopes
    return from_nested(code, _with_slopes(code, _rows(code, result), arguments, rows), element)


@builtin(gradients.with_slopes)
def _with_slopes(code: Code, result: Datum, arguments: Tuple, slopes: Datum) -> Datum:
    if isinstance(result, Array) and isinstance(slopes, Array | Tuple):
        return _array_with_slopes(code, result, arguments, slopes)
    if isinstance(result, Tuple) and isinstance(slopes, Tuple) and len(result.items) == len(slopes.items):
        rows = zip(result.items, slopes.items, strict=True)
        return Tuple([_with_slopes(code, item, arguments, row) for item, row in rows], result.named)
    if not isinstance(result, Num | Half):
        raise Refusal(
            f"a function that returns {result.kind} cannot have a derivative that returns {slopes.kind}",
            "return a real number, or a tuple or small array of them with one row of slopes for each",
        )
    if not _is_float(result):
        return result
    (value,) = _stop(code, result).parts()
    for part, slope in _along(code, arguments.items[0] if len(arguments.items) == 1 else arguments, slopes):
        value = code.primitive(f"slope_{value.type}_{part.type}", value.type, value, part, slope)
    return _with_parts(code, result, [value])
