"""What cuda-jit's collectives and algorithms are written with, besides the names in `cuda`."""
# mypy: disable-error-code="empty-body"

from collections.abc import Callable
from typing import Any, TypeVar

from numpy.typing import NDArray

from cuda_codegen.language._stub import device_only

__all__ = [
    "Array",
    "Operator",
    "T",
    "add",
    "as_dtype",
    "has_redux",
    "initial",
    "load_relaxed",
    "match_byte",
    "maximum",
    "minimum",
    "read_words",
    "redux",
    "require_common_vector",
    "require_lanes",
    "require_threads",
    "shared_words",
    "sort_key",
    "store_relaxed",
    "write_words",
]

T = TypeVar("T")
Operator = Callable[[T, T], T]
Array = NDArray[Any]


@device_only
def add(a: T, b: T) -> T:
    """`a + b`. Integers widen to 64 bits, and tuples are added item by item."""


@device_only
def minimum(a: T, b: T) -> T:
    """The lesser, or the first of two equal ones. NaN wins, as in `np.minimum`."""


@device_only
def maximum(a: T, b: T) -> T:
    """The greater, or the first of two equal ones. NaN wins, as in `np.maximum`."""


@device_only
def as_dtype(value: object, dtype: object) -> Any:
    """The value as an array of this dtype would hold it."""


@device_only
def initial(init: object, op: Operator[T], like: T) -> T:
    """`init`, whose constants take the types of `like` if they fit. For None, the zero of a sum."""


@device_only
def sort_key(value: object) -> Any:
    """What compares as NumPy sorts the value: for a real number, an unsigned integer of its width."""


@device_only
def has_redux(value: T, op: Operator[T]) -> bool:
    """Whether this device has an instruction that reduces such values over a warp."""


@device_only
def redux(value: T, op: Operator[T]) -> T:
    """The result over the warp. It means nothing unless `has_redux`."""


@device_only
def match_byte(value: int) -> int:
    """The lanes that have the same value, which is below 256, as a uint32. All 32 lanes must call."""


@device_only
def shared_words(count: int, like: object) -> Array:
    """A shared array of words with `count` rows, each of which holds a value of that type."""


@device_only
def write_words(words: Array, value: object) -> None:
    """Stores a value of any type in a 1-d array of uint32, or in a row of `shared_words`."""


@device_only
def read_words(words: Array, like: T) -> T:
    """The value of that type that `write_words` has stored."""


@device_only
def require_common_vector(array: Array) -> None:
    """Refuses to compile unless it is a 1-d array that the block's threads can all write."""


@device_only
def load_relaxed(array: Array, index: int | tuple[int, ...]) -> int:
    """An atomic read of an integer that another block may write meanwhile. It orders no other access."""


@device_only
def store_relaxed(array: Array, index: int | tuple[int, ...], value: int) -> None:
    """The atomic write that `load_relaxed` reads."""


@device_only
def require_threads(count: int) -> None:
    """Under the checker and `debug=True`, it is a fault unless this many threads of the block call it."""


@device_only
def require_lanes(count: int) -> None:
    """The same, for the lanes of a warp."""
