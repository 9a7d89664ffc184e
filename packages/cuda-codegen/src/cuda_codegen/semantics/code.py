"""The builder that builtins write with. Besides operations, it collects what the code needs around it."""

import hashlib
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, TypedDict, TypeVar

from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.module import Memory, walk
from cuda_codegen.ir.ops import Location, Op
from cuda_codegen.ir.primitives import PREFIX, Effect, family_of
from cuda_codegen.ir.types import I32, VOID, Type
from cuda_codegen.ir.values import FALSE, FloatConstant, IntConstant, Parameter, Value, integer
from cuda_codegen.linking.linkable import LinkableCode

_Datum = TypeVar("_Datum")
_SHARED_WITH_OTHERS = (Effect.ATOMIC, Effect.FENCE, Effect.WAIT)


class Raised(NamedTuple):
    """An exception that ends a thread, and reaches the host with `debug=True`."""

    kind: type[BaseException]
    args: tuple[object, ...]
    place: tuple[str, str, int]  # the function, the file and the line

    @property
    def status(self) -> int:
        """The same in every function, so that it can pass through callers."""
        digest = hashlib.sha256(repr(tuple(self)).encode()).digest()
        return int.from_bytes(digest[:4]) // 2 | 1


class Adapter(TypedDict, total=False):
    """A small function for libNVVM, through which the code calls a linked function or inline PTX."""

    module: str
    symbol: str
    abi: str
    by_value: bool
    pure: bool


Site = dict[str, object]  # what a report of the checker says of an operation


def site_number(site: Site) -> int:
    """The same in every function and process."""
    return int.from_bytes(hashlib.sha256(repr(site).encode()).digest()[:7])


class Needs:
    """What a function's code refers to."""

    def __init__(self) -> None:
        # Shared and constant arrays, by the callee that gives their address.
        self.memory: dict[str, Memory] = {}
        self.exceptions: dict[int, Raised] = {}
        self.foreign: dict[str, Adapter] = {}
        self.links: list[LinkableCode] = []
        self.sites: dict[int, Site] = {}  # of checked code
        self.notes: list[str] = []  # what makes the code slower than it need be
        self.cooperative = False
        self.ignored_options: list[str] = []  # that Numba's front end has met, and does not have
        self.local_bytes = 0  # of its own local arrays: the limit is for each function

    def add(self, other: "Needs") -> None:
        self.memory |= other.memory
        self.exceptions |= other.exceptions
        self.foreign |= other.foreign
        self.sites |= other.sites
        self.links += other.links
        self.notes += other.notes
        self.ignored_options += other.ignored_options
        self.cooperative |= other.cooperative


class Sites(Protocol):
    """In checked code, what a report will say of the operation that is being compiled."""

    def site(self, **details: object) -> int:
        """Records one with these details, and gives its number."""

    def raising(self, status: int) -> None:
        """The thread is about to end on an exception."""


# A parameter's position, or what is the same in every function, such as an axis of the block.
Question = int | Parameter


class Answer(NamedTuple):
    number: IntConstant | FloatConstant
    from_launch: bool
    may_be_cut: bool = False  # it holds unless an array's end cuts a slice short


class Constants(Protocol):
    """What a function has taken for constant. sizes.py says how."""

    answers: dict[Question, Answer]
    has_statics: bool

    def of(self, value: Value, is_used: bool = True) -> Answer: ...


class Promotion(Protocol):
    """The layer of `promotion="numpy"`. Its arguments and results are data, which this file cannot name."""

    def weakened(self, datum: _Datum) -> _Datum:
        """A number, as Python's own."""

    def apply(self, code: "Code", key: Hashable, arguments: Sequence[Any]) -> Any:
        """Takes the place of `try_apply`."""


class Code(Builder):
    # `run(function, *data, **data)` writes a call, and gives its datum. The function is a datum, or a plain
    # function in the kernel language. Only our own front end sets it.
    run: Callable[..., Any]
    # These too. frontend/rules.py sets most, for the function whose body is being written.
    sizes: Constants | None = None
    is_in_body = False
    settles_branches = False  # whether any constant condition keeps the other branch from being compiled
    open_loops = 0  # how many of the program's own loops are around the present place
    boundscheck = False
    own_cast: Callable[..., Any] | None = None  # an extension's, of a datum to a kind, in Numba's front end
    has_used_small_arrays = False  # then Numba's front end cannot compile the function either
    numpy_rules = False  # promotion="numpy"
    promotion: Promotion | None = None  # the same, but None while a builtin or our library is at work

    def __init__(self, place: Location, fastmath: bool = False, debug: bool = False) -> None:
        super().__init__()
        self.place = place  # unlike `location`, this is kept up without line tables too
        self.fastmath, self.debug = fastmath, debug
        self.checks: Sites | None = None
        self.needs = Needs()
        self._mistakes: dict[Op, Exception] = {}

    def primitive(self, name: str, result: Type = VOID, *arguments: Value) -> Value:
        if self.checks and (family := family_of(PREFIX + name)) and family.effect in _SHARED_WITH_OTHERS:
            super().primitive("check_stop")  # the thread that this one waits for may have had a fault
        return super().primitive(name, result, *arguments)

    def note_widening(self, kinds: Iterable[str]) -> None:
        """Of the operands of an operation that gives a float64."""
        for kind in kinds:
            if kind in ("float32", "float16", "bfloat16"):
                note = f"{kind} is widened to float64 here; cast the other operand to {kind}"
                self.needs.notes.append(f"{self.place.file}:{self.place.line}: {note}")

    def raise_(self, kind: type[BaseException], args: Sequence[object]) -> None:
        raised = Raised(kind, tuple(args), (self.place.function, self.place.file, self.place.line))
        self.needs.exceptions[raised.status] = raised
        if self.checks:
            self.checks.raising(raised.status)
        self.append(Op("raise", VOID, [integer(I32, raised.status)]))

    def raise_if_kept(self, mistake: Exception) -> None:
        """For a mistake about a constant, which may be a variable once its loop has been written again."""
        vars(mistake)["places"] = self.place.chain
        self._mistakes[self.append(Op("freeze", I32, [integer(I32, 0)]))] = mistake

    def raise_kept_mistake(self) -> None:
        """For when the function is complete."""
        if not self._mistakes:
            return
        for op in walk(self.block):
            if op in self._mistakes:
                raise self._mistakes[op]

    def raise_if(self, condition: Value, kind: type[BaseException], message: str) -> None:
        if condition is not FALSE:
            with self.when(condition):
                self.raise_(kind, [message])
