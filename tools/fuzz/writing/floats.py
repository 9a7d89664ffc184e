"""16-bit floats, complex numbers and `math`.

An inexact result is never given a name in the scope: it goes straight to `reals`, and steers nothing.
"""

from functools import partial

from ..case import COMPLEX, HALVES, PART_OF
from .scope import ArrayName, Lines, indented
from .writer import Writer

_EXACT = ("ceil", "fabs", "floor", "sqrt", "sqrt", "trunc")
_KEEPING_16_BITS = ("cos", "exp", "exp2", "log", "log2", "log10", "sin", "tanh")
_CIRCULAR = ("acos", "asin", "atan", "tan")
_HYPERBOLIC = ("acosh", "asinh", "atanh", "cosh", "sinh")
_OTHERS = ("cbrt", "erf", "erfc", "expm1", "gamma", "lgamma", "log1p")
_INEXACT = (*_KEEPING_16_BITS, *_CIRCULAR, *_HYPERBOLIC, *_OTHERS)
_CMATH = ("exp", "log", "sqrt", "sin", "cos", "sinh", "tanh")
# Each gives another type beside a 16-bit float.
_COMPANIONS = ("int8", "uint8", "int16", "uint16", "int32", "float32", "float64", *HALVES)


def _argument(writer: Writer, kind: str) -> str:
    """Often small, so that it is in a function's domain, or known to the hot variant alone."""
    known = writer.random.choice((writer.extent(), "cuda.blockDim.x", "p0"))
    scale = f"{kind}({writer.random.choice((0.1, 0.1, 0.013, 0.7))})"
    return writer.pick(
        (3, lambda: writer.real(kind, 1)),
        (2, lambda: writer.load(kind, 0)),
        (3, lambda: f"({kind}({writer.signed(0)} % 23 - 7) * {scale})"),
        (2, lambda: f"({kind}({known}) * {scale})"),
    )


def _exact_call(writer: Writer, kind: str) -> str:
    """For a 16-bit float, some of these give a float32."""
    choose, argument = writer.random.choice, partial(_argument, writer, kind)
    return writer.pick(
        (4, lambda: f"math.{choose(_EXACT)}({argument()})"),
        (2, lambda: f"math.{choose(('fmod', 'copysign'))}({argument()}, {argument()})"),
        (1, lambda: f"math.ldexp({argument()}, {writer.signed(0)} % 300 - 150)"),
        (1, lambda: f"math.{choose(('modf', 'frexp'))}({argument()})[0]"),
        (0.5, lambda: f"math.modf({argument()})[1]"),
        (2, lambda: f"{choose(('min', 'max'))}({argument()}, {argument()})"),
        (2, lambda: f"({argument()} {choose(('//', '%'))} {argument()})"),
        (1, lambda: f"({argument()} ** {choose((2, 3))})"),
    )


def _integer_result(writer: Writer, kind: str) -> Lines:
    choose, argument = writer.random.choice, partial(_argument, writer, kind)
    value = writer.pick(
        (2, lambda: f"math.{choose(('isnan', 'isinf', 'isfinite'))}({argument()})"),
        (1, lambda: f"math.frexp({argument()})[1]"),
        (1, lambda: f"round({argument()})"),
        (2, lambda: f"{argument()} {choose(('<', '<=', '==', '!=', '>'))} {argument()}"),
        (2, lambda: writer.converted(_exact_call(writer, kind), kind, choose(("signed", "unsigned")))),
    )
    return writer.assign(f"int64({value})", "signed")


def _inexact_call(writer: Writer, kind: str, names: tuple[str, ...] = _INEXACT) -> str:
    choose, argument = writer.random.choice, partial(_argument, writer, kind)
    return writer.pick(
        (5, lambda: f"math.{choose(names)}({argument()})"),
        (1, lambda: f"math.{choose(('atan2', 'hypot', 'pow'))}({argument()}, {argument()})"),
    )


def math_functions(writer: Writer) -> Lines:
    choose = writer.random.choice
    kind = choose(("float32", "float64"))
    argument, inexact = partial(_argument, writer, kind), partial(_inexact_call, writer, kind)
    return writer.pick(
        (4, lambda: writer.observe(inexact(), kind)),
        (2, lambda: writer.observe(f"{inexact()} * {argument()} {choose('+-')} {argument()}", kind)),
        (1, lambda: writer.observe(f"{inexact()} {choose('+-*')} {inexact()}", kind)),
        (3, lambda: writer.assign(_exact_call(writer, kind), kind)),
        (0.5, lambda: writer.assign(f"cuda.fma({argument()}, {argument()}, {argument()})", kind)),
        (1.5, lambda: _integer_result(writer, kind)),
    )


def _mixed(writer: Writer, kind: str) -> str:
    """It is stored as it is, so that a wrong type shows as a wrong rounding."""
    other = writer.random.choice(_COMPANIONS)
    operands = [writer.real(kind, 1), f"{other}({writer.load('float32', 0)})"]
    if "int" in other:
        operands[1] = f"{other}({writer.signed(0)})"
    writer.random.shuffle(operands)
    return f" {writer.random.choice('+-*/')} ".join(operands)


def _accumulation(writer: Writer, kind: str) -> Lines:
    first = writer.of(kind, 0)
    inner = writer.nested(loop=True)
    counter = inner.define(assignable=False)
    step = f"{writer.random.choice('++-*')}= {inner.of(kind, 0)}"
    total = writer.define(kind)
    repeats = writer.random.choice((2, 3, "t % 4"))
    loop = [f"for {counter} in range({repeats}):", *indented([f"{total} {step}"])]
    return [f"{total} = {first}", *loop, *writer.observe(total, kind)]


def _arrays_of(writer: Writer, kind: str) -> list[ArrayName]:
    return [array for array in writer.scope.arrays if array.writable and array.dtype == kind]


def _update(writer: Writer, kind: str) -> Lines:
    """Changes an item in place, if there is an array for it."""
    arrays = _arrays_of(writer, kind)
    if not arrays:
        return writer.assign(writer.of(kind, 2), kind)
    target = writer.element(writer.random.choice(arrays), 0)
    return [f"{target} {writer.random.choice('+-*')}= {writer.of(kind, 1)}"]


def halves(kind: str, writer: Writer) -> Lines:
    argument = partial(_argument, writer, kind)

    def fused() -> Lines:
        return writer.assign(f"cuda.fp16.hfma({argument()}, {argument()}, {argument()})", kind)

    return writer.pick(
        (3, lambda: writer.assign(writer.real(kind, 2), kind)),
        (2, lambda: _update(writer, kind)),
        (2, lambda: writer.observe(_mixed(writer, kind), kind)),
        (2, lambda: writer.observe(_exact_call(writer, kind), kind)),
        (1.5, lambda: writer.observe(_inexact_call(writer, kind, (*_KEEPING_16_BITS, "atan")), kind)),
        (1.5, lambda: _integer_result(writer, kind)),
        (1, lambda: _accumulation(writer, kind)),
        (0.5 if kind == "float16" else 0, fused),
    )


def complex_arithmetic(writer: Writer) -> Lines:
    choose = writer.random.choice
    kind = choose(COMPLEX)
    part, operand = PART_OF[kind], partial(writer.complex, kind)

    def small() -> str:
        return f"complex({_argument(writer, part)}, {_argument(writer, part)})"

    return writer.pick(
        (4, lambda: writer.assign(operand(choose((1, 1, 2))), kind)),
        (
            1,
            lambda: writer.observe(
                f"{operand(0)} {choose('+-*')} {writer.complex(choose(COMPLEX), 0)}", kind
            ),
        ),
        (2, lambda: _update(writer, kind)),
        (1, lambda: _accumulation(writer, kind)),
        (2, lambda: writer.observe(f"{operand(0)} / {choose((operand(0), small()))}", kind)),
        (1, lambda: writer.observe(f"abs({operand(1)})", part)),
        (1, lambda: writer.observe(f"cmath.{choose(_CMATH)}({small()})", kind)),
        (0.5, lambda: writer.assign(f"({operand(0)} {choose(('==', '!='))} {operand(0)})", "bool")),
    )
