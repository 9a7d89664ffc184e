"""The IR's own tools: the verifier, the folding rules, loops, and the reader of LLVM's text."""

import operator
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuda_codegen.analysis.counters import counter_of
from cuda_codegen.backends.gpu import nvvm, render
from cuda_codegen.ir.builder import Builder
from cuda_codegen.ir.flow import Flow
from cuda_codegen.ir.parse_llvm import parse
from cuda_codegen.ir.printer import show
from cuda_codegen.ir.reader import read
from cuda_codegen.ir.types import F32, F64, I8, I32, I64, Row, Struct, Vector, size_of
from cuda_codegen.ir.values import integer, real
from cuda_codegen.ir.verifier import InvalidIR, verify
from cuda_codegen.options import Options

NEST = """flat void kernel(i32 %n) {
entry:
  jump(outer)
outer:
  %i = i32 phi(entry, next) i32 2, %i.next
  %more = i1 icmp(slt) %i, i32 12
  branch(inner, end) %more
inner:
  %again = i1 icmp(ne) %i, %n
  branch(inner, next) %again
next:
  %i.next = i32 add %i, i32 3
  jump(outer)
end:
  return
}"""


def test_loops_know_their_blocks_exits_and_trip_counts():
    function = read(NEST).entry
    _, outer, inner, following, end = function.blocks
    loops = Flow(function).loops
    assert list(loops) == [outer, inner]
    assert (loops[outer].blocks, loops[outer].exits) == ({outer, inner, following}, {(outer, end)})
    assert counter_of(loops[outer]).trip_count == len(range(2, 12, 3))
    assert counter_of(loops[inner]) is None


@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        ("i32 add %i, i32 3", "i32 add %i, i64 3", "operands of the types"),
        ("icmp(ne) %i, %n", "icmp(ne) %i.next, %n", "not defined on every path"),
        ("phi(entry, next) i32 2, %i.next", "phi(entry) i32 2", "no value for one way in"),
        ("phi(entry, next) i32 2, ", "phi(entry, end, next) i32 2, i32 2, ", "does not lead to it"),
        ("  return\n", "  %x = i32 add %n, %n\n", "terminator"),
        ("  return\n", "  raise i32 1\n", "the other level"),
        ("  return\n", "  return %n\n", "operands of the types"),
    ],
)
def test_verifier_refuses(right, wrong, fault):
    verify(read(NEST))
    with pytest.raises(InvalidIR, match=fault):
        verify(read(NEST.replace(right, wrong)))


def test_names_and_places_of_any_characters_read_back():
    text = r"""location ["/a \"b\"/\u00e9, (x).py", 3, "f"]
location ["/c.py", 7, "<lambda>"] !0
flat void "k\u00e9"(ptr %"t[0].data", double %x) !0 {
b0:
  store(align 8) double -0.0, %"t[0].data" !1
  store(align 8, volatile) double -inf, %"t[0].data"
  store(align 4) {i32, float} "{ i32 1, float 2.0 }", %"t[0].data"
  return
}
"""
    assert show(read(text)) == text


def test_sizes_follow_c():
    assert size_of(Struct([I8, F64, I8])) == 24
    assert size_of(Struct([I8, F64, I8], True)) == 10
    assert size_of(Row(Struct([I32, I8]), 3)) == 24
    assert size_of(Vector(F32, 3)) == 16


INT8S = st.integers(-128, 127)
UNSIGNED = {"udiv": operator.floordiv, "urem": operator.mod}
SIGNED = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "xor": operator.xor}
SIGNED |= {"sdiv": lambda a, b: int(a / b), "srem": lambda a, b: int(np.fmod(a, b))}


@given(INT8S, INT8S.filter(bool))
def test_folded_integers_wrap_as_the_machine_does(a, b):
    def fold(code, second=b):
        return Builder().arithmetic(code, integer(I8, a), integer(I8, second)).value % 256

    for code, exact in SIGNED.items():
        assert fold(code) == exact(a, b) % 256
    for code, exact in UNSIGNED.items():
        assert fold(code) == exact(a % 256, b % 256)
    assert (fold("lshr", b % 8), fold("ashr", b % 8)) == (a % 256 >> b % 8, (a >> b % 8) % 256)
    assert Builder().compare("ult", integer(I8, a), integer(I8, b)).value == (a % 256 < b % 256)


@given(st.floats(width=32), st.floats(width=32))
def test_folded_floats_round_as_the_machine_does(a, b):
    for code, compute in {
        "fadd": np.add,
        "fsub": np.subtract,
        "fmul": np.multiply,
        "fdiv": np.divide,
    }.items():
        with np.errstate(all="ignore"):
            expected = compute(np.float32(a), np.float32(b))
        found = Builder().arithmetic(code, real(F32, a), real(F32, b)).value
        assert np.isnan(found) if np.isnan(expected) else struct.pack("f", found) == expected.tobytes()


@pytest.mark.parametrize("number", [2**60 + 2**36 + 1, -(2**60) - 2**36 - 1, 2**60 + 2**36, 2**63 - 1])
def test_an_int64_is_rounded_to_float32_once(number):
    expected = np.array([number], np.int64).astype(np.float32)[0]
    assert Builder().cast("sitofp", integer(I64, number), F32).value == expected


LLVM = """%pair = type { float, i32 }

define range(i32 0, 9) i32 @f(ptr noalias %0, <2 x float> %1, i32 %2) {
  %4 = fmul fast <2 x float> %1, splat (float 2.000000e+00)
  %5 = shufflevector <2 x float> %4, <2 x float> poison, <2 x i32> <i32 1, i32 0>
  %6 = extractelement <2 x float> %5, i32 0
  %7 = getelementptr inbounds nuw %pair, ptr %0, i64 1, i32 0
  store volatile float %6, ptr %7, align 4
  %8 = atomicrmw add ptr %0, i32 1 monotonic, align 4
  switch i32 %2, label %10 [
    i32 4, label %9
  ]

9:
  br label %10

10:
  %11 = phi i32 [ 8, %9 ], [ 0, %3 ]
  ret i32 %11
}
"""


def test_llvm_with_vectors_and_named_types_reaches_ptx():
    module = parse(LLVM, "f")
    verify(module)
    assert "getelementptr({float, i32}, in_range)" in show(module)
    text = render.render(read(show(module)), render.Export(is_kernel=False))
    ptx = nvvm.compile_modules([text], "sm_80", Options().as_data(), fuse=False).decode()
    assert "st.volatile.f32" in ptx
    assert "atom.add.u32" in ptx
