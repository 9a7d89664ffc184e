"""The datum for a Python value that a function captures, and the kind for a dtype."""

import functools
from collections.abc import Callable

import numpy as np

from cuda_codegen.semantics import numbers
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, KindError, Static, convert
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.numbers import Complex, ComplexKind, Number, as_python, number, written
from cuda_codegen.semantics.registry import builtin

# By their names in NumPy and in Numba.
ELEMENTS: dict[str, Element] = {
    str(kind): kind for kind in vars(numbers).values() if isinstance(kind, Number)
}
# For the dtypes that no name tells, such as records. Each gives None for what it does not know.
OTHER_ELEMENTS: list[Callable[[np.dtype[np.generic]], Element | None]] = []
CAST = "cast"  # the key of a call of a type, such as `float32(x)`. The builtin gets the type first.


def element_of(dtype: np.dtype[np.generic]) -> Element:
    known = ELEMENTS.get(dtype.name) if dtype.isnative else None
    found = known or next(filter(None, (find(dtype) for find in OTHER_ELEMENTS)), None)
    if found is None:
        raise KindError(f"a kernel cannot take values of dtype {dtype}")
    return found


def element_named_by(value: object) -> Element | None:
    """For what stands for a dtype in a kernel: NumPy's, Numba's, Python's and our own types."""
    if isinstance(value, Element):
        return value
    if isinstance(value, np.dtype):
        return element_of(value)
    if isinstance(value, type):
        is_number = issubclass(value, np.number | np.bool_) or value in (bool, int, float, complex)
        return element_of(np.dtype(value)) if is_number else None
    is_typed = type(value).__module__.partition(".")[0] in ("numba", "cuda_codegen")
    return ELEMENTS.get(getattr(value, "name", "")) if is_typed and hasattr(value, "__getitem__") else None


def element_for(dtype: Datum) -> Element:
    """For the argument that says what an array holds, which may be text too, or a record type of Numba's."""
    value = dtype.value if isinstance(dtype, Static) else None
    if isinstance(value, str):
        try:
            value = np.dtype(value)
        except TypeError:
            raise KindError(f"Invalid NumPy dtype specified: '{value}'") from None
    elif (type(value).__module__, type(value).__name__) == ("numba.core.types.npytypes", "Record"):
        value = getattr(value, "dtype")  # noqa: B009
    element = element_named_by(value)
    if element is None:
        raise KindError(f"a dtype must be a NumPy or Numba type, not {dtype.kind}")
    return element


@builtin(CAST, numba_has_it=True)
def _cast(code: Code, name: Static, value: Datum) -> Datum | None:
    element = element_named_by(name.value)
    if element is None:
        return None
    if isinstance(value, numbers.Num) and isinstance(element, numbers.Real):
        return numbers.cast_with_origin(value, element)
    cast = convert(code, value, element)
    return element.assemble(code, iter(cast.parts()))  # which is no longer a constant as written


@functools.singledispatch
def constant(value: object, code: Code) -> Datum:
    """Other files add the classes that they know."""
    return Static(value)


@constant.register(bool)
@constant.register(int)
@constant.register(float)
def _python_number(value: float, code: Code) -> Datum:
    if type(value) not in (bool, int, float):
        return Static(value)
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise KindError(f"{value} does not fit 64 bits")
    return written(code, value)


@constant.register(np.bool_)
@constant.register(np.integer)
@constant.register(np.float32)
@constant.register(np.float64)
def _numpy_number(value: np.generic, code: Code) -> Datum:
    kind = element_of(value.dtype)
    assert isinstance(kind, numbers.Boolean | numbers.Integer | numbers.Real)
    found = number(code, kind, value.item())
    if found.is_float:
        found.known, found.is_written = value.item(), True
    if isinstance(value, float):
        found.origin = numbers.Origin(value.item())
    return found


@constant.register(np.timedelta64)  # which NumPy counts among its integers
def _duration(value: np.timedelta64, code: Code) -> Datum:
    return Static(value)


@constant.register(complex)
@constant.register(np.complex64)
def _complex(value: complex, code: Code) -> Datum:
    kind = element_of(np.asarray(value).dtype)
    assert isinstance(kind, ComplexKind)
    found = Complex(number(code, kind.part, float(value.real)), number(code, kind.part, float(value.imag)))
    return found if isinstance(value, np.generic) else as_python(code, found)
