"""Every intrinsic assembles for every architecture. Each kernel is a list of expressions, and never runs."""

import ast
import inspect
import re

import numba
import numpy as np
import pytest
from numba.core.types import CPointer

import cuda_codegen
from cuda_codegen import language
from cuda_codegen.extending import LIBDEVICE_PROTOTYPES
from cuda_codegen.language import vectors
from cuda_jit import cuda

pytestmark = pytest.mark.filterwarnings("ignore:.*Could not find source")
UNSIGNED = ["uint32", "uint64"]
WORDS = ["int32", "int64", *UNSIGNED]
INTEGERS = ["int8", "uint8", "int16", "uint16", *WORDS]
HALVES, FLOATS = ["float16", "bfloat16"], ["float32", "float64"]
NUMBERS = [*INTEGERS, *HALVES, *FLOATS]
# A kernel has an array of each type, such as `int8`, and numbers of it: `int8_0`, `int8_1` and so on.
ARRAYS = {name: getattr(numba.types, name)[::1] for name in [*NUMBERS, "boolean"] if name != "bfloat16"}
ARRAYS["bfloat16"] = cuda.bfloat16[::1]


def each(template, names, kinds=("int32",)):
    """`{x}`, `{y}` and `{z}` are values that the compiler cannot know, and `{array}` is their array."""
    return [
        template.format(name=name, array=kind, x=f"{kind}_0", y=f"{kind}_1", z=f"{kind}_2")
        for name in names.split()
        for kind in kinds
    ]


def half_calls(module, half):
    calls = {}
    for name in getattr(cuda, module).__all__:
        function, count = getattr(getattr(cuda, module), name), 1
        if re.match(r"_*h(add|sub|mul|div|max|min|eq|ne(?!g)|ge|gt|le|lt)", name):
            count = 2
        elif "hfma" in name:
            count = 3
        arguments = [f"{half}_{index}" for index in range(count)]
        if name == "atomicAdd":
            arguments.insert(0, "pointer")
        calls[function] = f"cuda.{module}.{name}({', '.join(arguments)})"
    return list(calls.values())


def libdevice_calls():
    for name, prototype in LIBDEVICE_PROTOTYPES.items():
        call = (
            f"cuda.libdevice.{name}({', '.join(f'{kind}_{i}' for i, kind in enumerate(prototype.arguments))})"
        )
        yield f"{call}[-1]" if prototype.outputs else call


def vector_calls():
    for name in vectors.__all__:
        if size := re.fullmatch(r"\w+x(\d)", name):
            yield f"cuda.{name}({', '.join(['int32_0'] * int(size[1]))}).x"


# What a kernel must do, and not only evaluate, ends in a semicolon.
GROUPS = {
    "threads": [
        *(
            f"cuda.{name}.{axis}"
            for name in ("threadIdx", "blockIdx", "blockDim", "gridDim")
            for axis in "xyz"
        ),
        *each("cuda.{name}", "laneid warpsize grid(3)[2] gridsize(3)[2] activemask() lanemask_lt()"),
        *each("cuda.{name}();", "syncthreads syncwarp threadfence threadfence_block threadfence_system"),
        *each("cuda.{name}({x})", "syncthreads_count syncthreads_and syncthreads_or"),
        *each("cuda.{name}(-1, {x})", "all_sync any_sync eq_sync ballot_sync"),
        *each("cuda.shfl_{name}(-1, {x}, 1)", "sync up_sync down_sync xor_sync", [*NUMBERS, "boolean"]),
        *each("cuda.{name}(-1, {x})", "match_any_sync", NUMBERS),
        *each("cuda.{name}(-1, {x})[1]", "match_all_sync", NUMBERS),
        "cuda.nanosleep(uint32_0);",
        "cuda.cg.this_grid().sync();",
    ],
    "memory": [
        *each("cuda.atomic.{name}({array}, 3, {x})", "add sub", [*WORDS, *HALVES, *FLOATS]),
        *each("cuda.atomic.{name}({array}, 3, {x})", "max min nanmax nanmin exch", [*WORDS, *FLOATS]),
        *each("cuda.atomic.{name}({array}, 3, {x})", "and_ or_ xor", WORDS),
        *each("cuda.atomic.{name}({array}, 3, {x})", "inc dec", UNSIGNED),
        *each("cuda.atomic.{name}({array}, 3, {x}, {y})", "cas", [*WORDS, *FLOATS]),
        *each("cuda.atomic.{name}({array}, {x}, {y})", "compare_and_swap", WORDS),
        *each("cuda.atomic.{name}(cuda.shared.array(4, {array}.dtype), 3, {x})", "add", [*HALVES, *FLOATS]),
        *each("cuda.{name}({array}, 3)", "ldca ldcg ldcs ldlu ldcv", NUMBERS),
        *each("cuda.{name}({array}, 3, {x});", "stcg stcs stwb stwt", NUMBERS),
        "cuda.shared.array(0, np.float32)[int32_0]",
        "cuda.local.array(64, np.float32)[int32_0]",
        "cuda.const.array_like(TABLE)[int32_0]",
        "print('text', int8_0, uint64_0, float16_0, float64_0, boolean_0);",
    ],
    "numbers": [
        *each("cuda.{name}({x})", "popc brev clz ffs", INTEGERS),
        *each("cuda.{name}(boolean_0, {x}, {y})", "selp", NUMBERS),
        *each("cuda.{name}({x}, {y}, {z})", "fma", [*HALVES, *FLOATS]),
        *each("cuda.{name}({x})", "cbrt", [*HALVES, *FLOATS]),
        "cuda.stop_gradient(float32_0)",
        *each("{x} {name} {y}", "+ - * / // % ** <", ["int32", "uint64", *HALVES, *FLOATS]),
        *(f"{target}[{3 + i}] = {source}_0;" for target in ARRAYS for i, source in enumerate(ARRAYS)),
        *vector_calls(),
    ],
    "halves": [*half_calls("fp16", "float16"), *half_calls("bf16", "bfloat16")],
    "float8": [*each("cuda.{name}({x})", "float8_e4m3fn float8_e5m2", FLOATS)],
    # In parts, since the time to compile grows faster than the code.
    **{f"libdevice{part}": list(libdevice_calls())[part::12] for part in range(12)},
    "clusters": [
        *(f"cuda.cluster.{name}.{axis}" for name in ("index", "count", "dim", "blockIdx") for axis in "xyz"),
        *each("cuda.cluster.{name}", "block_rank() num_blocks() sync();"),
        "cuda.cluster.map_shared(cuda.shared.array(4, np.int32), 1)[0]",
    ],
}


def program(lines, options):
    body = [line if line.endswith(";") else f"out[{i}] = {line}" for i, line in enumerate(lines)]
    names = sorted(set(re.findall(rf"\b({'|'.join(ARRAYS)})(_\d)?\b", "\n".join(body))))
    kinds = {kind + number: ARRAYS[kind].dtype if number else ARRAYS[kind] for kind, number in names}
    kinds |= {"out": CPointer(numba.float64), "pointer": CPointer(numba.types.float16)}
    scope = {"cuda": cuda, "np": np, "TABLE": np.arange(64.0)}
    exec("\n    ".join([f"def kernel({', '.join(kinds)}):", *body]), scope)
    source = cuda_codegen.Source(scope["kernel"], cuda_codegen.Options(**options))
    return source.lower_kernel(tuple(kinds.values()))


def assemble(lines, targets, **options):
    lowered = program(lines, options)
    for target in targets:
        assert cuda_codegen.build(lowered, target, {}).image.startswith(b"\x7fELF")


@pytest.mark.parametrize("group", [group for group in GROUPS if group != "clusters"])
def test_a_group_assembles(group, targets):
    assemble(GROUPS[group], targets)


@pytest.mark.parametrize("group", ["threads", "memory", "halves"])
def test_a_group_assembles_for_a_debugger(group, targets):
    """Nothing is optimised, so code for another architecture must go by other means."""
    assemble(GROUPS[group], targets, debug=True, opt=False)


def test_clusters_assemble_or_are_refused(target):
    if target in ("sm_75", "sm_80", "sm_86"):
        with pytest.raises(NotImplementedError, match=r"compute capability 9\.0"):
            assemble(GROUPS["clusters"], [target])
    else:
        assemble(GROUPS["clusters"], [target])


def intrinsics(owner, path):
    own = [name for name, value in vars(owner).items() if inspect.isfunction(value)]
    for name in getattr(
        owner, "__all__", [name for name in own if vars(owner)[name].__module__ == owner.__name__]
    ):
        value = getattr(owner, name)
        if inspect.ismodule(value):
            yield from intrinsics(value, f"{path}.{name}")
        else:
            yield f"{path}.{name}", value


def test_no_intrinsic_is_left_out():
    code = ast.parse("\n".join(line for group in GROUPS.values() for line in group))
    paths = {ast.unparse(node) for node in ast.walk(code) if isinstance(node, ast.Attribute)}
    used = [
        eval(path)
        for path in paths
        if re.fullmatch(r"cuda(\.\w+)+", path) and not re.search(r"\.[xyz]$", path)
    ]
    offered = dict([*intrinsics(language, "cuda"), *intrinsics(vectors, "cuda")])
    for name in ("bf16", "libdevice"):
        offered |= intrinsics(getattr(cuda, name), f"cuda.{name}")
    del offered["cuda.Static"]  # an annotation
    assert "cuda.atomic.add" in offered
    assert not [path for path, value in offered.items() if value not in used]
