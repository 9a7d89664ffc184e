"""What collectives are written with: their operators, values as words, and the test that all take part."""

import itertools
import operator
from typing import cast

import numpy as np

from cuda_codegen.ir.ops import Op, Slot
from cuda_codegen.ir.types import F32, I32, I64, VOID, Int
from cuda_codegen.ir.values import ALL_LANES, FALSE, TRUE, Value, integer
from cuda_codegen.language import groups, popc
from cuda_codegen.semantics.arrays import Array, integer_indices
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import element_for
from cuda_codegen.semantics.compile_time.known import integer_of
from cuda_codegen.semantics.data import NONE, Datum, KindError, Refusal, Static, Tuple, convert
from cuda_codegen.semantics.device.memory import shared_array
from cuda_codegen.semantics.device.words import from_words, to_word, to_words, whole_word_types
from cuda_codegen.semantics.integers.refined import Refined
from cuda_codegen.semantics.narrow_floats.halves import BFLOAT16, Half
from cuda_codegen.semantics.numbers import INT64, UINT32, UINT64, Complex, Num, where
from cuda_codegen.semantics.registry import apply, builtin

_SUMS = (groups.add, operator.add, np.add)
_REDUX = {Static(groups.add): "add", Static(groups.minimum): "min", Static(groups.maximum): "max"}
_PIECE_BITS = 26  # 32 such pieces sum to less than 2**31
_LEAST, _MOST = -(2**31), 2**31 - 1


def _plain(datum: Datum) -> Datum:
    return datum.as_index() if isinstance(datum, Refined) else datum


def _is_integer(datum: Datum) -> bool:
    return isinstance(datum, Num) and not datum.is_float


def _widened(value: Num) -> Num:
    """As NumPy sums it."""
    return value.to(I64, signed=value.signed or value.bits == 1)


# Operators


@builtin(groups.add)
def _add(code: Code, a: Datum, b: Datum) -> Datum:
    a, b = _plain(a), _plain(b)
    if isinstance(a, Num) and isinstance(b, Num) and not (a.is_float or b.is_float):
        first, second = _widened(a), _widened(b)
        return Num(code, (first + second).ir, first.signed or second.signed)
    if not isinstance(a, Tuple) or not isinstance(b, Tuple):
        return apply(code, np.add if isinstance(a, Array) else operator.add, a, b)
    if getattr(a.named, "__add__", tuple.__add__) not in (tuple.__add__, list.__add__):
        return cast(Datum, code.run(lambda a, b: a + b, a, b))
    return Tuple([_add(code, *pair) for pair in zip(a.items, b.items, strict=True)], a.named)


def _has_order_of_tuple(whole: Tuple) -> bool:
    return getattr(whole.named or tuple, "__lt__") in (tuple.__lt__, list.__lt__)  # noqa: B009


def _before_arrays(whole: Datum) -> Tuple:
    """Arrays have no order, so `(distance, position)` is compared by its distance alone."""
    assert isinstance(whole, Tuple)
    return Tuple(list(itertools.takewhile(lambda item: not isinstance(item, Array), whole.items)))


def _define_extreme(stub: object, ufunc: np.ufunc, is_least: bool) -> None:
    @builtin(stub)
    def extreme(code: Code, a: Datum, b: Datum) -> Datum:
        if not isinstance(a, Tuple):
            return apply(code, ufunc, _plain(a), _plain(b))
        ordered = (b, a) if is_least else (a, b)
        if _has_order_of_tuple(a):
            second_wins = apply(code, operator.lt, *map(_before_arrays, ordered))
        else:
            second_wins = code.run(lambda a, b: a < b, *ordered)
        assert isinstance(second_wins, Num)
        # A long number stays whole, so that a gradient can follow it.
        second, first = (to_words(code, each, splits=False) for each in (convert(code, b, a.kind.general), a))
        pairs = zip(second, first, strict=True)
        return from_words(code, (code.select(second_wins.ir, *pair) for pair in pairs), a)


_define_extreme(groups.minimum, np.minimum, is_least=True)
_define_extreme(groups.maximum, np.maximum, is_least=False)


@builtin(groups.as_dtype)
def _as_dtype(code: Code, value: Datum, dtype: Datum) -> Datum:
    return convert(code, value, element_for(dtype))


def _filled_like(like: np.ndarray, init: float) -> np.ndarray:
    return np.full_like(like, init)


def _adapted(code: Code, init: Datum, like: Datum) -> Datum:
    if isinstance(init, Tuple) and isinstance(like, Tuple) and len(init.items) == len(like.items):
        return Tuple([_adapted(code, *pair) for pair in zip(init.items, like.items, strict=True)], like.named)
    if isinstance(like, Array) and not isinstance(init, Array):
        return cast(Datum, code.run(_filled_like, like, init))
    is_inexact = isinstance(like, Half | Complex) or (isinstance(like, Num) and like.is_float)
    if isinstance(init, Num) and init.known is not None:
        is_natural = not init.is_float and init.known >= 0
        if is_inexact or (is_natural and like.kind == UINT64):
            return convert(code, init, like.kind)
    return init


@builtin(groups.initial)
def _initial(code: Code, init: Datum, op: Datum, like: Datum) -> Datum:
    if init.kind != NONE:
        return _adapted(code, init, like)
    if not any(op.kind == Static(each) for each in _SUMS):
        raise Refusal(
            "an exclusive scan has no first item unless it adds, or is given one",
            "pass init=, such as the value that the operator leaves unchanged",
        )
    return from_words(code, itertools.repeat(integer(I32, 0)), like)


# Keys for sorting


def _float_key(bits: Num, infinity: int) -> Num:
    """Both zeros have one key, and every NaN has the greatest."""
    middle = 1 << (bits.bits - 1)
    magnitude = bits & (middle - 1)
    key = where(bits >= middle, middle - magnitude, magnitude | middle)
    return where(magnitude > infinity, -1, key)


@builtin(groups.sort_key)
def _sort_key(code: Code, value: Datum) -> Datum:
    value = _plain(value)
    if isinstance(value, Complex):  # numbers come first, then those with a NaN, by where it is
        real, imag = (part.isnan.to(Int(8), signed=False) for part in value)
        return Tuple([real * 2 + imag, *(_sort_key(code, part) for part in value)])
    if isinstance(value, Tuple) and _has_order_of_tuple(value):
        return Tuple([_sort_key(code, item) for item in value.items])
    if not isinstance(value, Num | Half):
        return value
    bits = to_word(code, value, least_bits=8)
    if isinstance(value, Half):
        return _float_key(bits, 0x7F80 if value.kind == BFLOAT16 else 0x7C00)
    if value.is_float:
        return _float_key(bits, 0x7F800000 if value.bits == 32 else 0x7FF << 52)
    return bits ^ (1 << (bits.bits - 1)) if value.signed else bits


# The warp's own reductions


def _redux_operation(value: Datum, op: Datum) -> str | None:
    operation = _REDUX.get(op) if isinstance(op, Static) else None
    if not isinstance(value, Num):
        return None
    fits = _is_integer(value) if operation == "add" else value.bits <= 32
    return operation if fits else None


def _over_lanes(operation: str, word: Num) -> Num:
    code = word.code
    return Num(code, code.primitive(f"warp_reduce_{operation}", I32, ALL_LANES, word.to(I32).ir))


def _sum_over_lanes(value: Num) -> Num:
    """The instruction has 32 bits, so an exact sum is made of those of short pieces."""
    wide = _widened(value)
    *lower, top = range(0, value.bits, _PIECE_BITS)
    total = _over_lanes("add", wide >> top).to(I64) << top
    for shift in lower:
        total += _over_lanes("add", (wide >> shift) & (2**_PIECE_BITS - 1)).to(I64) << shift
    return wide.like(total.ir)


def _mirror_negatives(bits: Num) -> Num:
    """Gives the bits of floats the order of signed integers, and back."""
    return bits ^ ((bits >> 31) & _MOST)


def _extreme_over_lanes(operation: str, value: Num) -> Num:
    if value.ir.type is F32:
        winner = _LEAST if operation == "min" else _MOST  # either is a NaN again
        word = where(value.isnan, winner, _mirror_negatives(value.reinterpreted()))
        return _mirror_negatives(_over_lanes(operation, word)).reinterpreted()
    bias = _LEAST if value.kind == UINT32 else 0
    return (_over_lanes(operation, value.to(I32) ^ bias) ^ bias).to(value.ir.type, value.signed)


@builtin(groups.has_redux)
def _has_redux(code: Code, value: Datum, op: Datum) -> Num:
    if not _redux_operation(value, op):
        return Num(code, FALSE)
    return Num(code, code.primitive("since_80", I32)) != 0


@builtin(groups.redux)
def _redux(code: Code, value: Datum, op: Datum) -> Datum:
    operation = _redux_operation(value, op)
    if not operation or not isinstance(value, Num):
        return value
    return _sum_over_lanes(value) if operation == "add" else _extreme_over_lanes(operation, value)


@builtin(groups.match_byte)
def _match_byte(code: Code, value: Num) -> Num:
    return Num(code, code.primitive("warp_match_byte", I32, ALL_LANES, value.to(I32).ir), signed=False)


# Values in memory


@builtin(groups.shared_words)
def _shared_words(code: Code, count: Datum, like: Datum) -> Array:
    rows = integer_of(count)
    assert rows
    kinds = whole_word_types(code, like)  # a long number stays whole, so that a gradient can follow it
    return shared_array(code, [rows, len(kinds)], UINT64 if I64 in kinds else UINT32, 1)


@builtin(groups.write_words)
def _write_words(code: Code, words: Array, value: Datum) -> Datum:
    if words.kind.element == UINT64:
        for position, word in enumerate(to_words(code, value, splits=False)):
            code.store(word, words.address(code, [integer(I64, position)]), 8)
        return NONE
    for position, word in enumerate(to_words(code, value)):
        words.write(code, [integer(I64, position)], Num(code, word, signed=False))
    return NONE


@builtin(groups.read_words)
def _read_words(code: Code, words: Array, like: Datum) -> Datum:
    if words.kind.element == UINT64:
        kinds = enumerate(whole_word_types(code, like))
        cells = (
            code.load(kind, words.address(code, [integer(I64, position)]), 8) for position, kind in kinds
        )
        return from_words(code, cells, like)
    found = (words.at(code, [integer(I64, position)]).parts()[0] for position in itertools.count())
    return from_words(code, found, like)


def _is_local(address: Value) -> bool:
    if isinstance(address, Op) and address.code in ("view", "item_address", "getelementptr"):
        return _is_local(address.operands[0])
    return isinstance(address, Slot)


@builtin(groups.require_common_vector)
def _require_common_vector(code: Code, array: Datum) -> Datum:
    if not isinstance(array, Array) or array.kind.ndim != 1 or array.kind.readonly:
        raise Refusal(f"a block sorts a writable 1-d array, not {array.kind}")
    if _is_local(array.data):
        raise Refusal(
            "a block sorts a shared array, and each thread has its own copy of this one",
            "use cuda.shared.array, or np.sort for one thread's items",
        )
    return NONE


def _address(code: Code, array: Array, index: Datum) -> Value:
    indices = integer_indices(index)
    if array.kind.element not in (UINT32, UINT64) or not indices or len(indices) != array.kind.ndim:
        raise KindError(f"a relaxed access takes one uint32 or uint64, not {index.kind} of {array.kind}")
    return array.address(code, array.positions(code, indices))


@builtin(groups.load_relaxed)
def _load_relaxed(code: Code, array: Array, index: Datum) -> Datum:
    element = array.kind.element
    word = code.primitive(f"atomic_load_u{8 * element.size}", element.stored, _address(code, array, index))
    return element.from_stored(code, word)


@builtin(groups.store_relaxed)
def _store_relaxed(code: Code, array: Array, index: Datum, value: Datum) -> Datum:
    element = array.kind.element
    word = element.to_stored(code, convert(code, value, element))
    code.primitive(f"atomic_store_u{8 * element.size}", VOID, _address(code, array, index), word)
    return NONE


# Threads that stay away


def _require(code: Code, group: str, present: Datum, wanted: Datum) -> None:
    counts = [convert(code, count, INT64).parts()[0] for count in (present, wanted)]
    with code.when(code.compare("ne", *counts)):
        if code.checks:
            code.primitive("check_index_3", VOID, integer(I64, code.checks.site(group=group)), *counts)
        else:
            code.raise_(RuntimeError, [f"every thread of the {group} must call a function of cuda.{group}"])


@builtin(groups.require_threads)
def _require_threads(code: Code, count: Datum) -> Datum:
    if code.checks or code.debug:
        _require(code, "block", Num(code, code.primitive("barrier_popc", I32, integer(I32, 1))), count)
    return NONE


@builtin(groups.require_lanes)
def _require_lanes(code: Code, count: Datum) -> Datum:
    if code.checks or code.debug:
        present = Num(code, code.primitive("warp_ballot", I32, ALL_LANES, TRUE))
        _require(code, "warp", apply(code, popc, present), count)
    return NONE
