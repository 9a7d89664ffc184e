"""Both front ends give every operator, conversion, range and join of every pair of scalars the same type."""

import functools
import itertools
import operator

import pytest
from numba.core import errors, types
from numba.core.target_extension import target_override

from cuda_codegen import semantics
from cuda_codegen.ir.ops import Location
from cuda_codegen.ir.values import Parameter
from cuda_codegen.language import selp
from cuda_codegen.numba_target.adapter.kinds import kind_of, numba_type
from cuda_codegen.numba_target.descriptor import NAME, cuda_target
from cuda_codegen.numba_target.type_system import refined
from cuda_codegen.numba_target.type_system.half_types import bfloat16
from cuda_codegen.numba_target.typed import integer_calls
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import CAST
from cuda_codegen.semantics.data import KindError, Static, join
from cuda_codegen.semantics.integers import integer_types
from cuda_codegen.semantics.integers.integer_types import EITHER, UINT64, IntegerType
from cuda_codegen.semantics.registry import apply

BYTE, WORD, ONE = IntegerType(8, False), IntegerType(32, False), IntegerType(64, True, constant=1)
SMALL_AND_TRACKED = [
    *(integer_types.result(name, BYTE, BYTE) for name in ("add", "sub")),
    *(integer_types.result("int", kind) for kind in (BYTE, UINT64)),
    *(integer_types.result("sub", UINT64, other) for other in (UINT64, ONE)),
    integer_types.result("mul", WORD, WORD),
    EITHER,
]
PLAIN = [
    types.boolean,
    *sorted(types.integer_domain, key=str),
    *(types.float16, bfloat16, types.float32, types.float64, types.complex64, types.complex128),
]
INTEGERS = [
    *(kind for kind in PLAIN if refined.is_integer(kind)),
    *map(types.literal, (3, -3, 2**63)),
    *map(refined.Refined, SMALL_AND_TRACKED),
]
SCALARS = [*INTEGERS, *(kind for kind in PLAIN if kind not in INTEGERS)]
REALS = [kind for kind in SCALARS if not isinstance(kind, types.Complex)]

ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
BITWISE = ("lshift", "rshift", "and_", "or_", "xor")
BINARY = [getattr(operator, name) for name in (*ARITHMETIC, *BITWISE, "lt", "eq")]
UNARY = [operator.neg, operator.pos, operator.invert, operator.not_, abs, bool, int, float, complex, round]


@pytest.fixture(scope="module")
def context():
    semantics.load()
    with target_override(NAME):
        cuda_target.target_context.refresh()
        yield cuda_target.typing_context


def by_numba(context, function, *given):
    """Asks what its type inference asks. None for a call that it refuses."""
    constants = [getattr(kind, "literal_value", None) for kind in given]
    callee = function if isinstance(function, types.Type) else context.resolve_value_type(function)
    try:
        signature = integer_calls.of_operator(function, given, lambda: constants)
        signature = signature or integer_calls.of_call(context, callee, given, {})
    except errors.TypingError:
        return None
    return signature and signature.return_type


def by_ours(function, *given):
    code = Code(Location("", 0, ""))
    kinds = [kind_of(each) for each in given]
    data = [kind.assemble(code, (Parameter(part, "") for part in kind.part_types())) for kind in kinds]
    if isinstance(function, types.NumberClass):
        function, data = CAST, [Static(kind_of(function.instance_type)), *data]
    try:
        return numba_type(apply(code, function, *data).kind.general)
    except KindError:
        return None


def described(kind):
    """A small or tracked integer prints as a plain one."""
    return getattr(kind, "description", kind)


def assert_alike(numbas, ours, cases):
    found = [
        (tuple(map(described, case)), described(numbas(*case)), described(ours(*case))) for case in cases
    ]
    assert any(result is not None for _, result, _ in found)
    assert [(case, first, second) for case, first, second in found if first != second] == []


def assert_calls_alike(context, function, cases):
    assert_alike(functools.partial(by_numba, context, function), functools.partial(by_ours, function), cases)


@pytest.mark.parametrize("function", [*BINARY, divmod], ids=lambda function: function.__name__)
def test_binary_operators(context, function):
    assert_calls_alike(context, function, itertools.product(SCALARS, repeat=2))


@pytest.mark.parametrize("function", [min, max])
def test_extremes(context, function):
    assert_calls_alike(context, function, itertools.product(REALS, repeat=2))


@pytest.mark.parametrize("name", [*ARITHMETIC, *BITWISE])
def test_operators_in_place_have_the_types_of_the_others(context, name):
    usual, in_place = getattr(operator, name), getattr(operator, f"i{name.rstrip('_')}")
    seconds = [types.uint8, types.literal(3), types.float16]
    pairs = [pair for pair in itertools.product(SCALARS, seconds) if by_ours(usual, *pair)]
    assert_alike(functools.partial(by_numba, context, in_place), functools.partial(by_ours, usual), pairs)
    assert_alike(functools.partial(by_ours, in_place), functools.partial(by_ours, usual), pairs)


def test_unary_operators(context):
    for function in UNARY:
        assert_calls_alike(context, function, itertools.product(SCALARS))


def test_conversions(context):
    """Numba finds only when it lowers a cast that a complex number cannot become a real one."""
    for target in PLAIN:
        takes_complex = isinstance(target, types.Complex | types.Boolean)
        sources = SCALARS if takes_complex else REALS
        assert_calls_alike(context, types.NumberClass(target), itertools.product(sources))
    assert_calls_alike(context, complex, itertools.product(REALS, repeat=2))


def test_selp(context):
    assert_calls_alike(context, selp, itertools.product([types.boolean], SCALARS, SCALARS))


def test_ranges(context):
    steps = [types.literal(-3), types.int32, types.uint8, types.uint64]
    for cases in ([INTEGERS], [INTEGERS, INTEGERS], [INTEGERS, INTEGERS, steps]):
        assert_calls_alike(context, range, itertools.product(*cases))


def test_joins(context):
    def ours(first, second):
        return numba_type(join(kind_of(first), kind_of(second)))

    assert_alike(refined.Joiner(context).unify_pairs, ours, itertools.product(SCALARS, repeat=2))
