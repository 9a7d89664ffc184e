"""IR in, IR out, for each step of a schedule and for adjoints. The kernels are in transforms/.

Their results are long and depend on many choices, so each test counts only what its step is for.
"""

import re
from pathlib import Path

import pytest

from cuda_codegen import Options, Program
from cuda_codegen.analysis.launch import Launch
from cuda_codegen.backends.cpu.simd.vectorising import vectorise
from cuda_codegen.gradients import ArrayTraits, Request, differentiate
from cuda_codegen.ir.printer import show
from cuda_codegen.ir.reader import read
from cuda_codegen.pipeline import passes
from cuda_codegen.variants.schedule import _AMOUNTS, steps_of

ARRAYS = ("out", "x", "w")


def text_of(name):
    return (Path(__file__).with_name("transforms") / f"{name}.ir").read_text()


def arguments_of(text):
    layout = {"kind": "array", "offset": 0, "ndim": 1, "layout": "C", "itemsize": 4}
    return [{"name": name, **layout} for name in ARRAYS if f"%{name}.data" in text]


def scheduled(name, schedule):
    text, steps = text_of(name), dict(steps_of(schedule))
    sizes = {f"{extents}.{axis}": 1 for extents in ("gridDim", "blockDim") for axis in "xyz"}
    sizes |= {"blockDim.x": 256, "gridDim.x": 256 if "ctaid" in text else 1, "cluster.blocks": 1}
    for array in ARRAYS:
        sizes |= {f"{array}.alignment": 16, f"{array}.overlaps": 0, f"{array}.shape.0": 256 * 256}
    launch = Launch(arguments_of(text), {measure: (size, size) for measure, size in sizes.items()})
    lanes = steps.pop("simd", None)
    unit = passes.Unit(read(text), Options().as_data(), launch, steps=steps)
    passes.run(passes.FOR_EACH_SCHEDULE, unit)
    if lanes:
        vectorise(unit.module, unit.launch, lanes)
    return f"{show(unit.module)}; launch {unit.launch.grid[0]} x {unit.launch.block[0]}"


# The kernel, the other steps, the step, and a pattern with how often it is there without and with that step.
STEPS = [
    ("roots", "", "remap(x=32)", r"launch 8 x 32", 0, 1),
    ("roots", "remap(x=32)", "coarsen(x=4)", r"__nv_sqrtf", 1, 4),
    ("roots", "remap(x=32)", "unroll(by=8)", r"__nv_sqrtf", 1, 8),
    ("roots", "remap(x=32)", "stage(depth=32)", r'"space": "shared"', 0, 1),
    ("roots", "remap(x=32)", "speculate", r"__cj_quick_root", 0, 1),
    ("triangle", "remap(x=32) unroll(by=5)", "pad", r"float fadd", 1, 5),
    ("table", "remap(x=32)", "jam(by=4)", r"i32 xor", 1, 4),
    ("rows", "remap(x=2)", "split-rows(threads=16)", r"__cj_warp_shuffle", 0, 4),
    ("total", "remap(x=32)", "gather", r"__cj_warp_shuffle", 0, 5),
    ("total", "remap(x=32)", "privatize(blocks=2)", r"launch 2 x 32", 0, 1),
    ("mirror", "", "merge(x=2)", r"float load", 2, 4),
    ("roots", "", "simd(x=8)", r"<8 x float> fadd", 0, 2),
]


@pytest.mark.parametrize(("kernel", "others", "step", "pattern", "before", "after"), STEPS)
def test_step_changes_the_code(kernel, others, step, pattern, before, after):
    results = scheduled(kernel, others), scheduled(kernel, f"{others} {step}")
    assert [len(re.findall(pattern, result)) for result in results] == [before, after], results[1]


def test_every_step_has_a_row():
    """But `fit` only bounds the registers, and passes/ has `merge-blocks`."""
    tested = {name for _, _, step, *_ in STEPS for name in steps_of(step)}
    assert tested == _AMOUNTS.keys() - {"fit", "merge-blocks"}


def adjoint_of(name, varied, in_warps=False):
    text = text_of(name)
    module, arguments = read(text), arguments_of(text)
    inputs = [parameter.name for parameter in module.entry.parameters]
    program = Program(
        "kernel", "", Options().as_data(), text, [], inputs, arguments, module.memory, {}, False, [], []
    )
    arrays = tuple(ArrayTraits(each["name"], "f32", group) for group, each in enumerate(arguments))
    spread = frozenset({"tid_x", "ctaid_x"} if "ctaid" in text else {"tid_x"})
    request = Request(arrays, frozenset(varied), frozenset({"out"}), spread, in_warps=in_warps)
    return differentiate(program, request, adjoint_of.__code__)


def test_an_adjoint_needs_no_atomics_for_a_threads_own_items():
    gradient = adjoint_of("roots", {"x"})
    assert gradient.shadowed == ("out", "x")
    assert "atomic" not in gradient.adjoint.program.ssa


def test_an_adjoint_sums_within_warps_what_all_threads_add_to_one_item():
    alone, together = (adjoint_of("roots", {"w"}, in_warps).adjoint.program.ssa for in_warps in (False, True))
    assert "__cj_atomic_add_f32" in alone and "__cj_warp_shuffle" not in alone
    assert "__cj_warp_shuffle" in together


def test_an_adjoint_computes_again_what_it_need_not_store():
    gradient = adjoint_of("roots", {"x", "w"})
    assert gradient.stack_words == 0 and "alloca" not in gradient.adjoint.program.ssa


def test_an_adjoint_goes_back_through_a_barrier_with_a_shadow_of_shared_memory():
    gradient = adjoint_of("mirror", {"x"})
    assert gradient.static_shadow_bytes == 1024
    assert "__cj_barrier" in gradient.adjoint.program.ssa
