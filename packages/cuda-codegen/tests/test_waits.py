"""ptxas before 13.5 may read a register too soon after the two sides of a branch have written it."""

import re
import struct

import pytest

import cuda_codegen
from cuda_codegen.backends.gpu import ptxas, toolkit
from cuda_codegen.backends.gpu.workarounds import hazards

OPTIONS = vars(cuda_codegen.Options())
IADD3 = 0x10
# What one side does, its opcodes, and the cycles that ptxas waits for it where it has no guard.
SLOW_SIDES = {
    "zero": ("mov.u64 h, 0;", {0x05}, 6),
    "sum": ("add.rn.f64 h, d, d;", {0x29}, 10),
    "product": ("mul.rn.f64 h, d, e;", {0x28}, 10),
    "fused": ("fma.rn.f64 h, d, e, d;", {0x2B}, 10),
    "halves": ("fma.rn.f16x2 r, s, s, t; mov.b64 h, {r, s};", {0x31, 0x35}, 6),
}
WIDE_PRODUCT = "cvt.rzi.s32.f64 r, d; mul.wide.s32 h, r, 992;"


def module(target, first, second=WIDE_PRODUCT):
    return f""".version 8.8
        .target {target}
        .address_size 64
        .visible .entry k(.param .u64 out) {{
          .reg .pred p; .reg .b32 r, s, t; .reg .b64 a, h, d, e;
          ld.param.u64 a, [out]; ld.global.v2.b64 {{d, e}}, [a]; ld.global.v2.b32 {{s, t}}, [a+16];
          setp.lt.s32 p, s, t; @p bra second;
          {first} bra done;
        second:
          {second}
        done:
          add.s64 h, h, a; st.global.u64 [a], h; ret;
        }}"""


def instructions(cubin):
    ((offset, size),) = hazards._code_sections(cubin)
    return list(struct.iter_unpack("<QQ", cubin[offset : offset + size]))


def cycles_to_the_reader(cubin, opcodes):
    """From the guarded instruction to the sum that reads it. None if a barrier times that, and no count."""
    code = instructions(cubin)
    start = next(i for i, (low, _) in enumerate(code) if low & 0x1FF in opcodes and low >> 12 & 0xF != 7)
    register = code[start][0] >> 16 & 0xFF
    end = next(
        i
        for i, (low, _) in enumerate(code)
        if i > start and low & 0x1FF == IADD3 and register in (low >> 24 & 0xFF, low >> 32 & 0xFF)
    )
    return sum(high >> 41 & 0xF for _, high in code[start:end]) if code[start][1] >> 46 & 7 == 7 else None


def unrepaired(ptx, target, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(hazards, "repaired", lambda cubin, target: cubin)
        return ptxas.assemble(ptx, target, OPTIONS)[0]


@pytest.mark.parametrize("side", SLOW_SIDES)
@pytest.mark.parametrize("target", ["sm_90", "sm_90a", "sm_100", "sm_103"])
def test_a_reader_waits_for_the_slower_side(side, target, needs):
    needs("nvJitLink")
    text, opcodes, latency = SLOW_SIDES[side]
    ptx = module(target, text)
    for cubin in (
        ptxas.assemble(ptx, target, OPTIONS)[0],
        cuda_codegen.link([cuda_codegen.PTXSource(ptx)], target),
    ):
        cycles = cycles_to_the_reader(cubin, opcodes)
        assert cycles is None or cycles >= latency
        assert cycles or (target != "sm_90" and latency == 10)


def test_only_one_wait_changes_and_only_for_an_older_ptxas(monkeypatch):
    ptx = module("sm_90", SLOW_SIDES["sum"][0])
    before, after = unrepaired(ptx, "sm_90", monkeypatch), ptxas.assemble(ptx, "sm_90", OPTIONS)[0]
    changes = [
        (a[0] ^ b[0], a[1] ^ b[1]) for a, b in zip(instructions(before), instructions(after), strict=True)
    ]
    release = re.search(r"release (\d+)\.(\d+)", toolkit.ask_ptxas("--version"))
    is_older = tuple(map(int, release.groups())) < (13, 5)
    assert sum(change != (0, 0) for change in changes) == is_older
    assert all(low == 0 and high & ~(0xF << 41) == 0 for low, high in changes)
    assert hazards.repaired(after, "sm_90") == after


def test_other_branches_are_left_alone(monkeypatch):
    ptx = module("sm_90", SLOW_SIDES["zero"][0], SLOW_SIDES["product"][0])
    assert ptxas.assemble(ptx, "sm_90", OPTIONS)[0] == unrepaired(ptx, "sm_90", monkeypatch)
