"""Which type an operation on integers gives, from its operands' types and constant values alone.

Signed arithmetic is int64, and wraps. Unsigned arithmetic serves two kinds of program: one needs
`index - 1` to be -1 at zero, and the other needs `hash - 1` to stay above 2**63. So a result that users
see as uint64 is one of these:

- *Small.* It was widened from narrower unsigned integers, and fits an int64: `pixel + pixel`.
- *Tracked.* It may fill 64 bits, so two flags go with them. `negative` says that the exact value is
  below zero. `wrapped` says that some step left [-2**63, 2**64), and from then on the value is unsigned.

A difference of unsigned integers has a sign, which only some operations read: see `reads_sign`.
Operations are named as in Python's `operator` module. A bool is described as an int8.
"""

import functools
from dataclasses import dataclass, replace

COMPARISONS = frozenset({"lt", "le", "gt", "ge", "eq", "ne"})
BITWISE = frozenset({"and", "or", "xor"})
# These can leave 64 bits. Their result has wrapped if an operand has, and so has that of `|` and `^`.
GROWING = frozenset({"add", "sub", "mul", "pow", "lshift", "neg", "pos", "invert"})

_SMALL_REACH = 48  # sums do not add to the reach, so this leaves room for them
_HASH_CONSTANT = 2**62  # subtracting this much is a step of a hash, and is meant to wrap


@dataclass(frozen=True)
class IntegerType:
    """`bits` and `signed` are the type that users see. The rest is known only to the compiler."""

    bits: int
    signed: bool
    widened: bool = False  # it was computed from narrower unsigned integers
    reach: int = 0  # of a small type: the bits that its value needs, apart from the carries of sums
    tracked: bool = False
    negative: bool = False  # a small or tracked value may be below zero
    mixed: bool = False  # a constant or `int()` had a part in it, so that it acts as a signed number
    constant: int | None = None

    @property
    def is_plain(self) -> bool:
        return not (self.widened or self.tracked)

    @property
    def is_full(self) -> bool:
        """Whether its value may be 2**63 or more."""
        return self.tracked or (self.is_plain and self.bits == 64 and not self.signed)

    @property
    def is_natural_constant(self) -> bool:
        """Such a constant adapts to an unsigned operand."""
        return self.signed and self.constant is not None and self.constant >= 0

    @property
    def is_signed_number(self) -> bool:
        return self.signed and not self.is_natural_constant

    @property
    def may_be_negative(self) -> bool:
        return self.negative or self.is_signed_number

    @property
    def shows_sign(self) -> bool:
        """Whether it can be negative as a float, as an index and in print."""
        return self.is_signed_number or (self.negative and (self.mixed or self.widened))


INT64, UINT64 = IntegerType(64, signed=True), IntegerType(64, signed=False)
# Holds an int64 or a uint64. It is exact when it is read, and an int64 in arithmetic.
EITHER = IntegerType(64, signed=True, tracked=True, negative=True, mixed=True)


def _reach(kind: IntegerType) -> int:
    return kind.reach or kind.bits


def _is_from_narrow(kind: IntegerType) -> bool:
    return kind.widened or kind.is_natural_constant or kind.bits < 64


def _unsigned(sources: tuple[IntegerType, ...], reach: int, negative: bool) -> IntegerType:
    """The type of a uint64 that comes from `sources`, and needs `reach` bits if they are small."""
    widened = all(map(_is_from_narrow, sources))
    mixed = any(kind.mixed or kind.is_natural_constant for kind in sources)
    if reach <= _SMALL_REACH and not any(kind.is_full for kind in sources):
        return IntegerType(64, False, widened=True, reach=reach, negative=negative, mixed=mixed)
    return IntegerType(64, False, widened=widened, tracked=True, negative=negative, mixed=mixed)


def reads_sign(name: str, operand: IntegerType, *others: IntegerType) -> bool:
    """Whether an operation takes `operand` to be negative when it is, and not as 2**64 more.

    Among unsigned integers alone, a difference wraps as it does in NumPy and C. That holds for every
    operation on a uint64, and for comparisons, `min` and `max` of narrower ones.
    """
    if not operand.may_be_negative:
        return False
    if operand.signed or operand.mixed or name in GROWING or name == "int":
        return True
    beside_signed = any(other.signed or other.mixed for other in others)
    if name in COMPARISONS or name in ("min", "max"):
        return operand.widened and beside_signed
    if name == "rshift":
        return operand.reach > 0
    if name in BITWISE:
        return beside_signed or all(_reach(kind) < 64 for kind in (operand, *others))
    return beside_signed or all(map(_is_from_narrow, (operand, *others)))


def _arithmetic(name: str, left: IntegerType, right: IntegerType) -> IntegerType:
    both = left, right
    if any(kind.is_signed_number for kind in both):
        return INT64
    if left.signed or right.signed:  # a constant
        if not (left.is_full or right.is_full):
            return INT64
        if name == "sub" and (left.widened or right.widened):
            return EITHER
        if name == "sub" and (right.constant or 0) >= _HASH_CONSTANT:
            both = left, UINT64
    if both == (UINT64, UINT64) and name not in GROWING:
        return UINT64
    first, second = reads_sign(name, left, right), reads_sign(name, right, left)
    negative = {"sub": True, "and": first and second, "mod": second, "pow": first}.get(name, first or second)
    reach = {"mul": _reach(left) + _reach(right), "pow": 64}.get(name, max(map(_reach, both)))
    found = _unsigned(both, reach, negative)
    if found.tracked and reach <= _SMALL_REACH and name != "mul":  # of small ones that a call has passed
        return replace(found, reach=reach)
    return found


def _shift(name: str, value: IntegerType, count: IntegerType) -> IntegerType:
    if value.signed:
        return EITHER if value.tracked and name == "rshift" else INT64
    if name == "rshift":
        return UINT64 if value == UINT64 else _unsigned((value,), _reach(value), reads_sign(name, value))
    reach = 64
    if count.constant is not None and count.constant >= 0 and _reach(value) < 32:
        reach = _reach(value) + count.constant
    return _unsigned((value,), reach, value.negative)


def wraps_at_own_width(name: str, kind: IntegerType) -> bool:
    """`-x` and `~x` of a narrow unsigned integer do, as in NumPy."""
    return name in ("neg", "invert") and kind.is_plain and not kind.signed and kind.bits < 64


def _unary(name: str, kind: IntegerType) -> IntegerType:
    if name == "abs":
        return kind if kind.signed else replace(kind, negative=kind.negative and not kind.shows_sign)
    if kind.signed:
        return kind if name == "int" else INT64
    if name == "int" and kind.negative and not kind.shows_sign:
        return kind
    if name == "int":
        exact = _unsigned((kind,), _reach(kind), kind.negative)
        return replace(exact, bits=kind.bits, mixed=True)
    stays_natural = name == "pos" or wraps_at_own_width(name, kind)
    return _unsigned((kind,), _reach(kind), kind.negative or not stays_natural)


def _extreme(name: str, first: IntegerType, second: IntegerType) -> IntegerType:
    """The type of `min` or `max`. Of a uint64 and a signed integer, the answer always fits one's type."""
    for unsigned, other in ((first, second), (second, first)):
        if unsigned.bits == 64 and not unsigned.signed and other.is_plain and other.is_signed_number:
            return INT64 if name == "min" else join(unsigned, replace(INT64, constant=0))
    return join(first, second)


def result(name: str, *operands: IntegerType) -> IntegerType:
    """The type of an operator other than a comparison, or of `abs`, `int`, `min` or `max`."""
    if name in ("min", "max"):
        return functools.reduce(functools.partial(_extreme, name), operands)
    if name in ("lshift", "rshift"):
        value, count = operands
        return _shift(name, replace(value, constant=None), count)
    if all(kind.constant is not None for kind in operands):
        operands = tuple(replace(kind, constant=None) for kind in operands)
    operands = tuple(kind if kind.signed else replace(kind, constant=None) for kind in operands)
    return _unary(name, *operands) if len(operands) == 1 else _arithmetic(name, *operands)


def join(first: IntegerType, second: IntegerType) -> IntegerType:
    """The type of a variable that may hold either. It holds the values of both exactly."""
    if first == second:
        return first
    both = first, second
    has_signed = any(kind.is_signed_number for kind in both)
    has_full = any(kind.is_full for kind in both)
    if has_signed and has_full:
        return EITHER
    has_uint64 = any(kind.bits == 64 and not kind.signed for kind in both)
    if has_signed or ((first.signed or second.signed) and not has_uint64):
        bits = max(kind.bits if kind.signed else 2 * kind.bits for kind in both)
        return IntegerType(min(bits, 64), signed=True)
    bits = max(first.bits, second.bits)
    needs_sign = any(kind.tracked or kind.negative or kind.mixed or kind.signed for kind in both)
    if not needs_sign and (has_full or not (first.widened or second.widened)):
        return IntegerType(bits, signed=False)
    reach = max(_reach(kind) for kind in both if not kind.signed)
    return replace(_unsigned(both, reach, first.negative or second.negative), bits=bits)


def keeps_sign(source: IntegerType, target: IntegerType) -> bool:
    """Whether a value is still negative in a variable of a joined type. A hidden sign never comes to show."""
    return source.shows_sign or (source.negative and not target.shows_sign)


def passed(kind: IntegerType) -> IntegerType:
    """The type of an argument or a result. A function may hash with all the bits of a uint64."""
    if kind.widened and kind.bits == 64 and (not kind.negative or kind.reach >= 32):
        return replace(kind, tracked=True)  # its reach still tells `>>` and `^` what is a difference
    return replace(kind, constant=None)


def loop_variable(start: IntegerType, stop: IntegerType, step: IntegerType) -> IntegerType:
    """The type of the items of a `range` whose arguments are mostly unsigned. Any other range is signed."""
    if not (start.may_be_negative or step.may_be_negative):
        return IntegerType(64, False, widened=True, tracked=True)
    if not start.is_full:
        return INT64
    return IntegerType(64, False, tracked=True, negative=True, mixed=True)
