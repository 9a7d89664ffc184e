"""The table of the library's functions, and the arguments that must be constants."""

from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeVar

from cuda_codegen.ir.values import FloatConstant
from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import element_for
from cuda_codegen.semantics.compile_time.sizes import answer_for, required_integer
from cuda_codegen.semantics.data import NONE, Datum, KindError, Refusal, Static, Tuple
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.semantics.registry import Method
from cuda_codegen.semantics.small import shapes

_F = TypeVar("_F", bound=Callable[..., Datum | None])


class Definition(NamedTuple):
    function: Callable[..., Datum | None]  # of `code`, and then of NumPy's parameters, under NumPy's names
    takes_numbers: bool  # alone; otherwise a call with no array or list is none of ours


FUNCTIONS: dict[Hashable, Definition] = {}
# The defaults of an `axis` for which None means all axes.
FIRST_AXIS, LAST_AXIS = Static("first"), Static("last")


def defines(*keys: Hashable, takes_numbers: bool = False) -> Callable[[_F], _F]:
    """A key that is a string names a method. A parameter annotated `Array` also takes lists and numbers."""

    def register(function: _F) -> _F:
        for key in keys:
            FUNCTIONS[Method(Array, key) if isinstance(key, str) else key] = Definition(
                function, takes_numbers
            )
        return function

    return register


def is_given(datum: Datum) -> bool:
    return datum.kind != NONE


def integer(code: Code, given: Datum, name: str, default: int = 0) -> int:
    return required_integer(code, given, f"`{name}`") if is_given(given) else default


def integers(code: Code, given: Datum, name: str) -> tuple[int, ...]:
    """From one, or from a tuple or a list."""
    items = given.items if isinstance(given, Tuple) else [given]
    return tuple(required_integer(code, item, name) for item in items)


def real(code: Code, given: Datum, name: str) -> float:
    if not isinstance(given, Num):
        raise Refusal(f"`{name}` must be a number, not {given.kind}")
    if not given.is_float:
        return integer(code, given, name)
    found = answer_for(code, given.ir, f"`{name}`").number
    assert isinstance(found, FloatConstant)
    return found.value


def text(given: Datum) -> str | None:
    return given.value if isinstance(given, Static) and isinstance(given.value, str) else None


def axis(code: Code, given: Datum, ndim: int, default: int = 0) -> int:
    return shapes.axis_of(integer(code, given, "axis", default), ndim)


def axes(code: Code, given: Datum, ndim: int) -> list[int]:
    """None means all."""
    return shapes.axes_of(integers(code, given, "`axis`"), ndim) if is_given(given) else list(range(ndim))


def dtype(given: Datum, default: Element) -> Element:
    try:
        return element_for(given) if is_given(given) else default
    except KindError as error:
        raise Refusal(str(error), "write it as np.float32, or as another array's `.dtype`") from None


def require_c_order(order: Datum) -> None:
    if is_given(order) and (text(order) or "").upper() != "C":
        raise Refusal(f"a small array is always in C order, not {order.kind}", "use `.T` for the other order")
