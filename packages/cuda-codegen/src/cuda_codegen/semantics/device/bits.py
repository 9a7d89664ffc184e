"""popc, brev, clz, ffs, selp, fma and cbrt, a number's `view`, and `bit_count` and `bit_length`."""

import functools
import operator
from collections.abc import Callable

from cuda_codegen.ir.types import I32, I64
from cuda_codegen.ir.values import FALSE, Value
from cuda_codegen.language import bits
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import element_named_by
from cuda_codegen.semantics.data import Datum, Kind, KindError, Static, convert, join
from cuda_codegen.semantics.integers import exact
from cuda_codegen.semantics.integers.exact import Exact
from cuda_codegen.semantics.integers.refined import Refined, described, exact_of, is_any_integer
from cuda_codegen.semantics.narrow_floats.halves import Half, HalfKind
from cuda_codegen.semantics.numbers import FLOAT32, Complex, Integer, Num, Number, Real, cast, libm, where
from cuda_codegen.semantics.registry import Method, apply, builtin
from cuda_codegen.semantics.sequences import choose

OF_MAGNITUDE: dict[str, Callable[[Exact], Num]] = {
    "bit_count": exact.bit_count,
    "bit_length": exact.bit_length,
}
_HAVE_BITS = Integer | Real | HalfKind


def _intrinsic(name: str, x: Num, *rest: Value) -> Num:
    suffix = f"{'f' if x.is_float else 'i'}{x.bits}"
    return x.like(x.code.call(f"llvm.{name}.{suffix}", x.ir.type, x.ir, *rest, pure=True))


def _integer(name: str, given: Datum) -> Num:
    if not (isinstance(given, Num) and isinstance(given.kind, Integer)):
        raise KindError(f"{name}() needs an integer, not {given.kind.general}")
    return given


@builtin(bits.popc)
def _popc(code: Code, x: Datum) -> Num:
    return _intrinsic("ctpop", _integer("popc", x))


@builtin(bits.clz)
def _clz(code: Code, x: Datum) -> Num:
    return _intrinsic("ctlz", _integer("clz", x), FALSE)


@builtin(bits.brev)
def _brev(code: Code, x: Datum) -> Num:
    value = _integer("brev", x)
    return _intrinsic("bitreverse", value.to(I64 if value.bits == 64 else I32, signed=False))


@builtin(bits.ffs)
def _ffs(code: Code, x: Datum) -> Num:
    value = _integer("ffs", x)
    position = _intrinsic("cttz", value.to(value.ir.type, signed=False), FALSE) + 1
    return where(value.is_zero, 0, position.to(I32, signed=False))


def _define_of_magnitude(name: str) -> None:
    @builtin(Method(Num, name), Method(Refined, name), getattr(int, name))
    def of_magnitude(code: Code, given: Datum) -> Num | None:
        if not is_any_integer(given):
            return None
        value = exact_of(given)
        return OF_MAGNITUDE[name](value if described(given).shows_sign else value.without_sign()).to(I64)


for _name in OF_MAGNITUDE:
    _define_of_magnitude(_name)


@builtin(getattr, numba_has_it=True)
def _unbound_method(code: Code, owner: Static, name: Static) -> Static | None:
    """As in `int.bit_count(x)`."""
    return (
        Static(getattr(int, str(name.value))) if owner.value is int and name.value in OF_MAGNITUDE else None
    )


@builtin(*(Method(owner, "view") for owner in (Num, Half, Refined)), numba_has_it=True)
def _view(code: Code, value: Num | Half | Refined, dtype: Static) -> Datum | None:
    """The same bits as another number of the same size."""
    source, target = value.kind.shown, element_named_by(dtype.value)
    if not (isinstance(source, _HAVE_BITS) and isinstance(target, _HAVE_BITS)):
        return None
    if source.size != target.size:
        raise KindError("Changing the dtype of a 0d array is only supported if the itemsize is unchanged")
    (part,) = convert(code, value, source).parts()
    return target.from_stored(code, code.cast("bitcast", part, target.stored))


@builtin(bits.selp)
def _select(code: Code, predicate: Datum, first: Num | Complex | Half, second: Num | Complex | Half) -> Datum:
    kind = first.kind.join(second.kind) or join(first.kind, second.kind).shown  # never a tracked integer
    holds = apply(code, operator.truth, predicate)
    assert isinstance(holds, Num)
    return choose(code, holds, convert(code, first, kind), convert(code, second, kind))


def _as_floats(*given: Datum) -> list[Num]:
    """In float32, unless some need more."""
    numbers = [each for each in given if isinstance(each, Num)]
    if len(numbers) < len(given):
        raise KindError(f"real numbers are needed, not {', '.join(str(each.kind) for each in given)}")
    # As in Numba, the narrow integers are joined first, so that an int16 beside a uint16 needs float64.
    kinds: list[Kind] = [each.kind for each in numbers if each.bits < 32]
    kinds += [FLOAT32, *(each.kind for each in numbers if each.bits >= 32)]
    kind = functools.reduce(join, kinds)
    assert isinstance(kind, Number)
    return [cast(each, kind) for each in numbers]


@builtin(bits.fma)
def _fma(code: Code, a: Datum, b: Datum, c: Datum) -> Num:
    first, *others = _as_floats(a, b, c)
    return _intrinsic("fma", first, *(each.ir for each in others))


@builtin(bits.cbrt)
def _cube_root(code: Code, x: Datum) -> Num:
    return libm("cbrt", *_as_floats(x))
