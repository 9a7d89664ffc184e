"""The functions of `fp16` and `bf16`."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from cuda_codegen.ir.types import I16, I32, Int
from cuda_codegen.language import fp16
from cuda_codegen.language.half_functions import ARITY, HalfFunction
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import ELEMENTS
from cuda_codegen.semantics.data import Datum, Kind, KindError, Static, Tuple, convert
from cuda_codegen.semantics.integers.integer_types import COMPARISONS
from cuda_codegen.semantics.narrow_floats.half_operators import as_half, native
from cuda_codegen.semantics.narrow_floats.halves import Half, HalfKind
from cuda_codegen.semantics.numbers import Integer, Num, cast, libm, where
from cuda_codegen.semantics.pointers import PointerKind
from cuda_codegen.semantics.registry import CALL, builtin

_NAN = 0x7FFF  # the one that a GPU gives, in both formats
_TO_WHOLE = {"rn": "rint", "rz": "trunc", "rd": "floor", "ru": "ceil"}
_SAME_AS = {"add_rn": "add", "sub_rn": "sub", "mul_rn": "mul", "tanh_approx": "tanh"}


def _compare(predicate: str, a: Half, b: Half) -> Num:
    """By one of LLVM's predicates."""
    code = a.bits.code
    return Num(code, code.compare(predicate, a.widened().ir, b.widened().ir))


def _saturated(value: Half) -> Half:
    """Within [0, 1], and 0 for a NaN."""
    zero, one = (value.kind.number(value.bits.code, limit) for limit in (0, 1))
    at_most_one = where(_compare("ogt", value, one), one.bits, value.bits)
    return value.with_bits(where(_compare("ogt", value, zero), at_most_one, 0))


def _extreme(operation: str, a: Half, b: Half) -> Half:
    """A NaN is skipped, and -0 is less than 0."""
    beats, of_equals = ("ogt", a.bits & b.bits) if operation == "max" else ("olt", a.bits | b.bits)
    extreme = where(_compare(beats, a, b) | _compare("une", b, b), a.bits, b.bits)
    return a.with_bits(where(_compare("oeq", a, b), of_equals, extreme))


def _compute(operation: str, first: Half, *others: Half) -> Half:
    operation, kind = _SAME_AS.get(operation, operation), first.kind
    match operation.split("_"):
        case ["add" | "sub" | "mul" | "fma" | "neg" | "abs"]:
            return native(operation, first, *others)
        case [inner, "sat"]:
            return _saturated(_compute(inner, first, *others))
        case [inner, "relu"]:
            return _compute("max_nan", _compute(inner, first, *others), kind.number(first.bits.code, 0))
        case [inner, "nan"]:
            has_nan = _compare("uno", first, *others)
            return first.with_bits(where(has_nan, _NAN, _compute(inner, first, *others).bits))
        case ["max" | "min"]:
            return _extreme(operation, first, *others)
        case ["div"]:
            return kind.rounded(first.widened() / others[0].widened())
        case ["rcp"]:
            return kind.rounded(1 / first.widened())
    return kind.rounded(libm(operation, first.widened()))


def _operate(operation: str, first: Half, *others: Half) -> Datum:
    if operation in COMPARISONS:
        return _compare(f"o{operation}", first, *others)
    if operation.removesuffix("u") in COMPARISONS:
        return _compare(f"u{operation[:2]}", first, *others)
    if operation == "isnan":
        return _compare("une", first, first)
    if operation == "isinf":  # 1, -1 or 0
        above, below = ((first.bits == first.kind.bits_of(end)).to(I32) for end in (math.inf, -math.inf))
        return above - below
    return _compute(operation, first, *others)


def _to_integer(value: Half, target: Integer, rounding: str) -> Num:
    """The result saturates."""
    whole = cast(libm(_TO_WHOLE[rounding], value.widened()), Integer(max(target.bits, 16), target.signed))
    if target.bits == 8:  # no instruction gives those
        limits = np.iinfo(str(target))
        whole = where(whole > limits.max, limits.max, whole)
        whole = where(whole < limits.min, limits.min, whole)
    return whole.to(Int(target.bits), target.signed)


def _passes_for(given: Datum, wanted: Kind) -> bool:
    if isinstance(wanted, PointerKind):
        return given.kind == wanted
    return isinstance(given, Num | Half) or given.as_index() is not None


def _require_arguments(function: HalfFunction, given: Sequence[Datum]) -> None:
    source = ELEMENTS[function.source]
    wanted: list[Kind] = [source] * ARITY.get(function.operation, 1)
    if function.operation == "atomic_add":
        wanted.insert(0, PointerKind(source))
    if len(given) != len(wanted) or not all(map(_passes_for, given, wanted)):
        found = ", ".join(str(each.kind) for each in given)
        raise KindError(f"{function.__name__} takes ({', '.join(map(str, wanted))}), not ({found})")


def _call(code: Code, function: HalfFunction, given: Sequence[Datum]) -> Datum:
    _require_arguments(function, given)
    source, target = ELEMENTS[function.source], ELEMENTS[function.target]
    if function.operation == "atomic_add":
        operands = [*given[0].parts(), *convert(code, given[1], source).parts()]
        return source.from_stored(code, code.primitive("atomic_add_f16", I16, *operands))
    if function.operation in ARITY:
        assert isinstance(source, HalfKind)
        return _operate(function.operation, *(as_half(code, each, source) for each in given))
    value = convert(code, given[0], source)
    if function.operation == "as":
        return target.assemble(code, iter(value.parts()))
    if isinstance(value, Half) and isinstance(target, Integer):
        return _to_integer(value, target, function.rounding)
    if isinstance(value, Num) and isinstance(target, HalfKind):
        return target.rounded(value, function.rounding or "rn")
    return convert(code, value, target)


@builtin(CALL)
def _call_by_table(code: Code, callee: Static, arguments: Tuple, keywords: Tuple) -> Datum | None:
    function = callee.value
    if not isinstance(function, HalfFunction) or keywords.items:
        return None
    return _call(code, function, arguments.items)


def _define_stub(stub: Callable[..., object], function: HalfFunction) -> None:
    @builtin(stub)
    def call_stub(code: Code, *given: Datum) -> Datum:
        return _call(code, function, given)


for _operation in ARITY:
    if _stub := vars(fp16).get(f"h{_operation}"):
        _define_stub(_stub, HalfFunction(_operation, "float16", "float16"))
