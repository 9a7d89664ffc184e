"""How a builtin gets an integer as a constant, where the launch may have to give it.

A function that needs a parameter's value asks its caller, which may ask its own, and the kernel asks the
launch. Each function keeps the answers that it has used. Its code serves the calls that give the same ones.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from cuda_codegen.ir.module import Function
from cuda_codegen.ir.ops import Block, Call, Op, Phi
from cuda_codegen.ir.types import I1
from cuda_codegen.ir.values import TRUE, FloatConstant, IntConstant, Parameter, Value
from cuda_codegen.semantics.code import Answer, Code, Question
from cuda_codegen.semantics.compile_time import known
from cuda_codegen.semantics.compile_time.known import IN_A_LOOP, Unsettled, as_integer
from cuda_codegen.semantics.compile_time.windows import CUT_SHORT, UNCUT
from cuda_codegen.semantics.data import Datum, NeedsConstant, NeedsLaunch, NeedsUnrolling, Refusal
from cuda_codegen.semantics.device.threads import read_axes
from cuda_codegen.semantics.faults import fail_if
from cuda_codegen.semantics.numbers import Num

if TYPE_CHECKING:
    from cuda_codegen.semantics.compile_time.tracing.trace import Found, Trace

HAS_STATICS = Parameter(I1, "<has Static arguments>")
_FIX = "compute it from constants, integer arguments, array shapes and cuda.blockDim, which a launch settles"
_ROUNDINGS = ("__nv_ceil", "__nv_floor", "__nv_trunc")
_KEEP_WHOLE = ("__nv_pow", "__nv_exp2", "__nv_fmax", "__nv_fmin", "__nv_fabs")


class Asked(Protocol):
    """A function's caller, or a kernel's launch."""

    def answer(self, question: Question, is_used: bool = False) -> Answer:
        """Raises Unsettled. Only an answer that `is_used` binds the one who gives it."""


class NoLaunch(Unsettled):
    def __init__(self) -> None:
        fix = "use a constant, or let a launch compile the kernel"
        super().__init__("would come from a launch, and an explicit signature has none", fix)


class NoConstant(NeedsConstant, Refusal):
    """Neither constants nor the launch settle a value."""


class ChangesInLoop(NoConstant, NeedsUnrolling):
    """As the length of `row[:k]` does. Each turn may have a constant of its own."""


class WrongGuess(Exception):
    """A loop's variable has been taken for a constant, and has turned out to change."""

    def __init__(self, number: int) -> None:
        self.number = number


class Sizes:
    """What one function has taken for constant, while it is compiled.

    A variable of an unfinished loop is taken to keep its first value. After a WrongGuess, the
    function is compiled again with its number among the `changing`.
    """

    def __init__(
        self,
        code: Code,
        parameters: Sequence[Parameter],
        caller: Asked | None,
        functions: Callable[[], Mapping[str, Function]] = dict,
        changing: Collection[int] = (),
    ) -> None:
        self.answers: dict[Question, Answer] = {}
        self.has_statics = False  # among its own parameters, or those of what it inlines
        self._code, self._parameters, self._caller = code, parameters, caller
        self._functions, self._changing = functions, changing
        self._guesses: dict[Phi, int] = {}  # numbered in the order that they came up
        self._used_guesses: set[Phi] = set()

    def _question(self, parameter: Parameter) -> Question:
        return self._parameters.index(parameter) if parameter in self._parameters else parameter

    def _ask(self, parameter: Parameter) -> Answer:
        if parameter is UNCUT:
            return Answer(TRUE, from_launch=False, may_be_cut=True)
        if parameter is HAS_STATICS and self.has_statics:
            return Answer(TRUE, from_launch=True)
        if self._caller is None:
            raise NoLaunch
        return self._caller.answer(self._question(parameter))

    def _guess(self, phi: Phi) -> None:
        if self._guesses.setdefault(phi, len(self._guesses)) in self._changing:
            raise Unsettled(IN_A_LOOP)

    def _trace(self, place: Phi | None = None) -> "Trace":
        from cuda_codegen.semantics.compile_time.tracing.trace import Found, Surroundings, Trace

        def parameter(wanted: Parameter) -> Found:
            return Found(self._ask(wanted).number, frozenset([wanted]))

        return Trace(Surroundings(parameter, self._guess, self._functions, self._code.block, place))

    def _use(self, found: "Found") -> None:
        for ground in found.grounds:
            if isinstance(ground, Phi):
                self._used_guesses.add(ground)
            elif ground is not UNCUT and not (ground is HAS_STATICS and self.has_statics):
                self.answers[self._question(ground)] = self._ask(ground)

    def of(self, value: Value, is_used: bool = True) -> Answer:
        """Raises Unsettled."""
        try:
            found = self._trace().of(value)
        except RecursionError:
            raise Unsettled("comes from too long a computation") from None
        if is_used:
            self._use(found)
        asked = [self._ask(ground) for ground in found.grounds if isinstance(ground, Parameter)]
        may_be_cut = any(answer.may_be_cut for answer in asked)
        return Answer(found.number, any(answer.from_launch for answer in asked), may_be_cut)

    def check_guesses(self) -> None:
        """For when all loops are finished."""
        for phi, number in list(self._guesses.items()):
            if phi in self._used_guesses:
                try:
                    self._use(self._trace(phi).unchanging(phi))
                except Unsettled:
                    raise WrongGuess(number) from None


def answer_for(code: Code, value: Value, what: str) -> Answer:
    """For a number of any type. `what` names it in the error."""
    if isinstance(value, known.Number):
        return Answer(value, from_launch=False)
    if code.sizes is None:
        raise NeedsConstant(f"{what} must be a constant")
    try:
        found = code.sizes.of(value)
    except Unsettled as reason:
        error: type[NeedsConstant] = ChangesInLoop if str(reason) == IN_A_LOOP else NoConstant
        if isinstance(reason, NoLaunch):  # Numba's front end may not need it
            error = NeedsLaunch
        raise error(f"{what} must be a constant, but it {reason}", reason.fix or _FIX) from None
    if found.may_be_cut:
        fail_if(code, (Num(code, value) != Num(code, found.number)).ir, IndexError, CUT_SHORT)
    return found


def _is_whole(value: Value) -> bool:
    match value:
        case FloatConstant(number):
            return number.is_integer()
        case Call(callee=callee) if callee.name.removesuffix("f") in _ROUNDINGS:
            return True
        case Call(callee=callee) if callee.name.removesuffix("f") in _KEEP_WHOLE:
            return all(map(_is_whole, value.operands))
        case Op("fadd" | "fsub" | "fmul" | "fpext", operands) | Op("select", [_, *operands]):
            return all(map(_is_whole, operands))
        # As `**` writes it.
        case Phi(operands=operands, sources=[*_, Block(ops=[*_, Op("break")])]):
            return all(map(_is_whole, operands))
    return isinstance(value, Op) and value.code in ("sitofp", "uitofp")


def _stands_for_integer(number: Num) -> bool:
    """Whether Python would have an integer, as it has for `math.ceil(n / 32)`."""
    if number.known is not None or isinstance(number.ir, FloatConstant):
        return isinstance(number.known, int | np.integer)
    return _is_whole(number.ir)


def _as_number(code: Code, given: Datum | Value) -> Num | None:
    number = given if isinstance(given, Datum) else Num(code, given)
    found = number if isinstance(number, Num) else number.as_index()
    if not isinstance(found, Num) or (found.is_float and not _stands_for_integer(found)):
        return None
    return found


def is_integer(code: Code, datum: Datum) -> bool:
    return _as_number(code, datum) is not None


def required_integer(code: Code, given: Datum | Value, what: str) -> int:
    """What it derives from joins the kernel's signature. `what` names it in the error, as "the shape"."""
    if isinstance(given, IntConstant):
        return given.value
    number = _as_number(code, given)
    if number is None:
        raise NeedsConstant(
            f"{what} must be an integer, not {given.kind if isinstance(given, Datum) else given.type}"
        )
    found = known.integer_of(number)
    return as_integer(answer_for(code, number.ir, what).number, number.signed) if found is None else found


def possible_integer(code: Code, given: Datum | Value) -> int | None:
    """The same, or None where no launch settles it. Then nothing joins the signature."""
    try:
        return required_integer(code, given, "it")
    except NeedsConstant:
        return None


def is_from_launch(code: Code, size: Datum) -> bool:
    """Whether a launch has had a part in this constant."""
    number = _as_number(code, size)
    if number is None or number.is_written or code.sizes is None:
        return number is not None and number.is_given
    if known.integer_of(number) is None and answer_for(code, number.ir, "the size").from_launch:
        return True
    try:  # what is computed from a `Static` argument is folded, and keeps no trace of it
        return code.sizes.of(HAS_STATICS).number is TRUE
    except Unsettled:
        return False


def block_shape(code: Code) -> tuple[int, int, int]:
    x, y, z = (required_integer(code, axis, "the block's shape") for axis in read_axes(code, "ntid"))
    return x, y, z
