"""The functions that NumPy itself works out while the kernel is compiled.

One that only moves items is run on arrays of their numbers, and the result says where each item goes.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from cuda_codegen.semantics.arrays import MOST_ITEMS, Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import constant, element_of
from cuda_codegen.semantics.containers.slices import Slice
from cuda_codegen.semantics.data import Datum, Refusal, Static, Tuple
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.numbers import FLOAT64, Num
from cuda_codegen.semantics.small import arguments, dtypes, storage
from cuda_codegen.semantics.small.arguments import defines

_Function = Callable[..., object]
_Numbers = NDArray[np.int64]
_PAD_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


def _python_value(code: Code, given: Datum, name: str) -> object:
    if isinstance(given, Static):
        return np.dtype(str(given.value)) if isinstance(given.value, Element) else given.value
    if isinstance(given, Tuple):
        items = [_python_value(code, item, name) for item in given.items]
        return items if given.named is list else tuple(items)
    if isinstance(given, Slice):
        bounds = [arguments.integer(code, bound, name) for bound in (given.start, given.stop, given.step)]
        return slice(*(None if abs(bound) >= 2**63 - 1 else bound for bound in bounds))
    if not isinstance(given, Num):
        raise Refusal(f"`{name}` needs constants here, not {given.kind}", "write a number or a list of them")
    value = arguments.real(code, given, name)
    if isinstance(value, int) and abs(value) > MOST_ITEMS:
        raise Refusal(f"`{name}` is given {value}, and a small array has at most {MOST_ITEMS} items")
    return bool(value) if given.bits == 1 else value


def _padded_shape(array: _Numbers, pad_width: _Numbers, **others: object) -> _Numbers:
    widths: _Numbers = np.broadcast_to(pad_width, (array.ndim, 2)).sum(axis=1)
    return widths + array.shape


def _grid_shape(index: slice | tuple[slice, ...]) -> list[int]:
    axes = index if isinstance(index, tuple) else (index,)
    return [len(np.mgrid[axis]) for axis in axes]


# Small arguments can ask these for more than the host's memory, so the shape is found first.
_SHAPES: dict[str, _Function] = {
    "indices": lambda dimensions, *others, **named: dimensions,
    "resize": lambda a, new_shape: new_shape,
    "pad": _padded_shape,
    "mgrid": _grid_shape,
}


def _run(name: str, function: _Function, given: Sequence[object], named: dict[str, object]) -> object:
    try:
        if name in _SHAPES:
            storage.require_within_limit(tuple(np.array(_SHAPES[name](*given, **named), ndmin=1).tolist()))
        return function(*given, **named)
    except (TypeError, ValueError, IndexError) as error:
        raise Refusal(f"{name}(): {error}") from None


def _each_array(found: object, make: Callable[[_Numbers], Datum]) -> Datum:
    if isinstance(found, tuple | list):
        return Tuple([_each_array(each, make) for each in found], list if isinstance(found, list) else None)
    return make(np.asarray(found))


# Tables


def _table(
    code: Code, name: str, function: _Function, given: Sequence[Datum], named: dict[str, Datum]
) -> Datum:
    def made(table: _Numbers) -> Array:
        storage.require_within_limit(table.shape)
        items = [constant(item, code) for item in table.flat]
        return storage.from_items(code, table.shape, element_of(table.dtype), items)

    keywords = {key: _python_value(code, each, name) for key, each in named.items()}
    return _each_array(
        _run(name, function, [_python_value(code, each, name) for each in given], keywords), made
    )


def _define_table(function: _Function) -> None:
    @defines(function, takes_numbers=True)
    def table(code: Code, /, *given: Datum, **named: Datum) -> Datum:
        return _table(code, function.__name__, function, given, named)


for _function in (
    *(np.tri, np.indices, np.triu_indices, np.tril_indices, np.diag_indices),
    *(np.hanning, np.hamming, np.blackman, np.bartlett, np.kaiser),
):
    _define_table(cast(_Function, _function))


# Functions that move items


class _Numbering:
    """Gives each item of the operands a number, from 1. NumPy's own zeros then stand for zero."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._items: list[Datum] = []
        self.elements: list[Element] = []

    def of(self, operand: Datum) -> _Numbers:
        array = storage.as_array(self._code, operand)
        shape, first = storage.shape_of(self._code, array), len(self._items) + 1
        storage.require_within_limit(shape)
        self._items += storage.items_of(self._code, array)
        self.elements.append(array.kind.element)
        return np.arange(first, first + math.prod(shape)).reshape(shape)

    def of_nested(self, operand: Datum) -> object:
        """Lists stay lists."""
        is_list = isinstance(operand, Tuple) and operand.named is list
        return list(map(self.of_nested, cast(Tuple, operand).items)) if is_list else self.of(operand)

    def gathered(self, found: object, element: Element) -> Array:
        code, numbers = self._code, np.asarray(found)
        storage.require_within_limit(numbers.shape)
        items = [storage.scalar(code, 0, element), *self._items]
        chosen = [storage.converted(code, items[number], element) for number in numbers.flat]
        return storage.from_items(code, numbers.shape, element, chosen)


def moved(code: Code, function: _Function, operands: Sequence[str], given: dict[str, Datum]) -> Array:
    """`operands` names the parameters that hold items. The first gives the dtype."""
    numbering, name = _Numbering(code), function.__name__
    named: dict[str, object] = {key: numbering.of(given[key]) for key in operands if key in given}
    named |= {key: _python_value(code, each, name) for key, each in given.items() if key not in operands}
    if named.get("mode", "constant") not in _PAD_MODES:
        raise Refusal(f"np.pad has only the modes {', '.join(_PAD_MODES)} in a kernel")
    return numbering.gathered(_run(name, function, [], named), numbering.elements[0])


def _define_moving(function: _Function, positional: str, *operands: str) -> None:
    @defines(function)
    def move(code: Code, /, *given: Datum, **named: Datum) -> Array:
        names = positional.split()
        if len(given) > len(names) or "reflect_type" in named:
            raise Refusal(f"np.{function.__name__} takes {', '.join(names)} in a kernel")
        return moved(code, function, operands, dict(zip(names, given, strict=False)) | named)


_define_moving(np.pad, "array pad_width mode", "array", "constant_values")
_define_moving(np.insert, "arr obj values axis", "arr", "values")
_define_moving(np.delete, "arr obj axis", "arr")
_define_moving(np.resize, "a new_shape", "a")
_define_moving(np.diagflat, "v k", "v")
_define_moving(np.compress, "condition a axis", "a")


def _joined(code: Code, name: str, join: _Function, pieces: Sequence[Datum]) -> Array:
    numbering = _Numbering(code)
    found = _run(name, join, [[numbering.of_nested(piece) for piece in pieces]], {})
    return numbering.gathered(found, dtypes.common(numbering.elements))


@defines(np.block)
def _block(code: Code, arrays: Datum) -> Array:
    return _joined(code, "block", lambda pieces: np.block(*pieces), [arrays])


@defines(np.dstack)
def _dstack(code: Code, tup: Tuple) -> Array:
    return _joined(code, "dstack", np.dstack, tup.items)


@defines(np.r_, np.c_, np.mgrid, takes_numbers=True)
def _index_trick(code: Code, owner: Static, index: Datum) -> Datum:
    """The item of one of these objects."""
    lookup = cast(_Function, getattr(owner.value, "__getitem__"))  # noqa: B009
    if owner.value is np.mgrid:
        return _table(code, "mgrid", lookup, [index], {})
    pieces = list(index.items if isinstance(index, Tuple) and not index.named else [index])
    for position, piece in enumerate(pieces):
        if isinstance(piece, Slice):
            pieces[position] = _table(code, "r_", np.r_.__getitem__, [piece], {})
    arrays = [piece for piece in pieces if isinstance(piece, Array)]
    if arrays and code.numpy_rules:  # a literal takes the dtype of the arrays, if that is of its sort
        element = dtypes.common([array.kind.element for array in arrays])
        for position, piece in enumerate(pieces):
            if isinstance(piece, Num) and piece.is_written and not dtypes.is_whole(element):
                pieces[position] = storage.converted(code, piece, element)
    return _joined(code, "r_", lambda numbers: lookup(tuple(numbers)), pieces)


# Functions that give views


def _view_like(code: Code, array: Array, shape: Sequence[int], numbers: _Numbers) -> Array:
    """`numbers` is the same view of an array that holds its items' positions."""

    def position(index: Sequence[int]) -> list[int]:
        return [int(each) for each in np.unravel_index(numbers[tuple(index)], shape)]

    if not numbers.size:
        return storage.strided(code, array, storage.values(numbers.shape), [storage.FIRST] * numbers.ndim)
    start, strides = position([0] * numbers.ndim), []
    for axis, extent in enumerate(numbers.shape):
        following = position([min(extent - 1, 1) if each == axis else 0 for each in range(numbers.ndim)])
        steps = map(operator.sub, following, start)
        terms = (Num(code, stride) * step for stride, step in zip(array.strides(code), steps, strict=True))
        strides.append(sum(terms, Num(code, storage.FIRST)).ir)
    data = array.address(code, storage.values(start))
    view = storage.strided(code, array, storage.values(numbers.shape), strides, data)
    return view if numbers.flags.writeable else storage.read_only(code, view)


def _define_viewing(function: _Function, only_small: bool = False) -> None:
    @defines(function)
    def view(code: Code, array: Array, /, *given: Datum, **named: Datum) -> Datum | None:
        if only_small and not (array.kind.is_small or code.numpy_rules):  # Numba's takes any size
            return None
        name, shape = function.__name__, storage.shape_of(code, array)
        storage.require_within_limit(shape)
        others = [_python_value(code, each, name) for each in given]
        keywords = {key: _python_value(code, each, name) for key, each in named.items()}
        found = _run(name, function, [np.arange(math.prod(shape)).reshape(shape), *others], keywords)
        return _each_array(found, lambda numbers: _view_like(code, array, shape, numbers))


for _viewing in (np.split, np.array_split, np.hsplit, np.vsplit, sliding_window_view):
    _define_viewing(cast(_Function, _viewing))
_define_viewing(np.rot90, only_small=True)


# The limits of dtypes


class FloatLimits(NamedTuple):
    eps: float
    epsneg: float
    max: float
    min: float
    resolution: float
    tiny: float
    smallest_normal: float
    smallest_subnormal: float
    bits: int
    iexp: int
    machep: int
    maxexp: int
    minexp: int
    negep: int
    nexp: int
    nmant: int
    precision: int


class IntegerLimits(NamedTuple):
    min: int
    max: int
    bits: int


def _define_limits(function: _Function, limits: type[FloatLimits | IntegerLimits]) -> None:
    @defines(function, takes_numbers=True)
    def of_dtype(code: Code, dtype: Datum) -> Tuple:
        element = dtype.kind.shown if isinstance(dtype, Num) else arguments.dtype(dtype, FLOAT64)
        found = _run(function.__name__, function, [str(element)], {})
        return Tuple(
            [constant(_python_integer(getattr(found, name)), code) for name in limits._fields], limits
        )


def _python_integer(value: object) -> object:
    return int(value) if isinstance(value, np.integer) else value


_define_limits(np.finfo, FloatLimits)
_define_limits(np.iinfo, IntegerLimits)
