"""Linking and inline PTX, as far as the machine code shows. cuda-jit's tests run the results."""

import shutil
import subprocess
from collections import Counter

import numba
import pytest
from numba.core.errors import TypingError

import cuda_codegen as codegen
from cuda_codegen import LTOIR, CUSource, LinkerError, Options, PTXSource, Source, declare_device, inline_ptx
from cuda_codegen import language as cuda
from cuda_codegen.linking.purity import is_pure_function, is_pure_template

BLEND = 'extern "C" __device__ int blend(float* result, float a, float b) { *result = a * b + 1; return 0; }'
VECTORS = (numba.float32[::1],) * 3
blend = declare_device("blend", "float32(float32, float32)")


def kernel_of(function):
    def kernel(out, x, y):
        i = cuda.grid(1)
        if i < out.size:
            out[i] = function(x[i], y[i])

    return kernel


def build(kernel, facts=codegen.usual_facts, **options):
    program = Source(kernel, Options(**options)).lower_kernel(VECTORS)
    schedule = "merge-blocks" if facts is large_launch else ""
    return codegen.build(program, "sm_90", facts(program), schedule)


def cubin_of(kernel, **options):
    return codegen.compile(kernel, VECTORS, device=False, abi="numba", output="cubin", cc=90, **options)[0]


def large_launch(program):
    shape = {"gridDim.x": 2**16, "blockDim.x": 256, "cluster.blocks": 1, "out.shape.0": 2**24}
    shape |= {f"{name}.{axis}": 1 for name in ("gridDim", "blockDim") for axis in "yz"}
    return codegen.usual_facts(program) | {name: (value, value) for name, value in shape.items()}


@pytest.fixture
def linker(needs):
    needs("NVRTC", "nvJitLink")


@pytest.mark.parametrize("facts", [codegen.usual_facts, large_launch])
def test_lto_gives_the_instructions_of_the_python_kernel(linker, opcodes, facts):
    python = build(kernel_of(numba.njit(lambda a, b: a * b + numba.float32(1))), facts)
    linked = build(kernel_of(blend), facts, link=(CUSource(BLEND),), lto=True)
    assert set(Counter(opcodes(linked.image)) - Counter(opcodes(python.image))) <= {"NOP"}
    assert linked.manifest["launch"] == python.manifest["launch"]
    assert linked.manifest["resources"]["registers"] == python.manifest["resources"]["registers"]
    assert "CALL.ABS.NOINC" in opcodes(
        build(kernel_of(blend), facts, link=(CUSource(BLEND),), lto=False).image
    )


def test_lto_keeps_the_kernels_own_roundings(linker, opcodes):
    product = declare_device("product", "float32(float32, float32)", abi="c")
    source = CUSource('extern "C" __device__ float product(float a, float b) { return a * b; }')
    code = opcodes(build(kernel_of(numba.njit(lambda a, b: a - product(a, b))), link=(source,)).image)
    assert "FMUL" in code and "FADD" in code and "FFMA" not in code


def test_code_that_knows_its_block_is_not_merged(linker):
    source = CUSource(BLEND.replace("+ 1", "+ blockIdx.x"))
    with pytest.raises(codegen.ScheduleError, match="depend on one another"):
        build(kernel_of(blend), large_launch, link=(source,))


@pytest.mark.parametrize(("output", "wrap"), [("ptx", PTXSource), ("ltoir", LTOIR)])
def test_compile_all_gives_what_a_linker_needs(linker, opcodes, output, wrap):
    other = PTXSource(codegen.compile(lambda x: x, "f4(f4)", cc=90, abi_info={"abi_name": "other"})[0])
    linked = declare_device("blend", "float32(float32, float32)", link=[CUSource(BLEND), other])
    (*codes, last), result = codegen.compile_all(
        kernel_of(linked), VECTORS, device=False, abi="numba", cc=90, output=output
    )
    assert (len(codes), last.data, result) == (2, other.data, numba.none)
    assert "FFMA" in opcodes(codegen.link(list(map(wrap, codes)), 90))
    with pytest.raises(LinkerError, match="blend"):
        codegen.link([wrap(codes[0])], 90)


def test_purity(linker):
    from cuda_codegen.backends.gpu import nvrtc

    bodies = {
        "*r = a * b;": True,
        "*r = sinf(a) / b;": True,
        "*r = inner(a);": True,
        "*r = outer(a);": False,
        "*r = a + threadIdx.x;": False,
        "*r = a + clock();": False,
        "*r = counter;": False,
        "counter = a; *r = b;": False,
        "*r = *(float*)(size_t)a;": False,
        "*(float*)(size_t)a = b;": False,
        "r[(int)a] = b;": False,
        "__syncthreads(); *r = a;": False,
        "__threadfence(); *r = a;": False,
        "*r = __shfl_sync(~0, a, 0);": False,
        'printf("x");': False,
    }
    text = """__device__ float counter;
        __device__ __noinline__ float inner(float a) { return a * a; }
        __device__ __noinline__ float outer(float a) { return inner(a) + blockIdx.x; }"""
    for index, body in enumerate(bodies):
        text += f'extern "C" __device__ int f{index}(float* r, float a, float b) {{ {body} return 0; }}\n'
    for flags in ((), ("-lineinfo",)):
        ptx = nvrtc.compile_source(CUSource(text), "sm_90", flags, False).decode()
        assert {body: is_pure_function(ptx, f"f{index}", True) for index, body in enumerate(bodies)} == bodies
    assert is_pure_template("{ .reg .pred p; setp.lt.f32 p, %1, %2; @p mov.f32 %0, %1; }")
    for template in ("mov.u32 %0, %ctaid.x;", "mov.u64 %0, %%clock64;", "ld.global.f32 %0, [%1];", "trap;"):
        assert not is_pure_template(template)


def test_every_kind_of_input(linker, opcodes, tmp_path):
    def python_blend(a, b):
        return a * b + numba.float32(1)

    (tmp_path / "größe").mkdir()
    (tmp_path / "größe" / "outer.h").write_text('#include "inner.h"\r\n')
    (tmp_path / "größe" / "inner.h").write_text("#define ONE 1\n")
    (file := tmp_path / "blend.CU").write_text(
        '\ufeff#include "größe/outer.h"\r\n' + BLEND.replace("1", "ONE"), "utf-8", newline=""
    )
    inputs = [file]
    for output, kind in (("ptx", PTXSource), ("cubin", codegen.Cubin), ("ltoir", LTOIR)):
        named = {"abi": "numba", "abi_info": {"abi_name": "blend"}}
        inputs.append(kind(codegen.compile(python_blend, "f4(f4, f4)", cc=90, output=output, **named)[0]))
    for code in inputs:
        assert "FFMA" in opcodes(cubin_of(kernel_of(blend), link=[code])), code


def test_an_error_names_its_header_as_it_was_written(linker, tmp_path):
    from cuda_codegen.backends.gpu import nvrtc

    (tmp_path / "größe.h").write_text("not C++")
    with pytest.raises(codegen.NvrtcError, match=r"größe\.h\(1\): error"):
        nvrtc.compile_source(CUSource('#include "größe.h"', folder=tmp_path), "sm_90", (), False)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_files_from_nvcc(linker, opcodes, tmp_path):
    (tmp_path / "blend.cu").write_text(BLEND)
    for command in (
        "nvcc -arch=sm_90 -rdc=true -fatbin blend.cu",
        "nvcc -arch=sm_90 -dc blend.cu",
        "ar rcs blend.a blend.o",
    ):
        subprocess.run(command.split(), cwd=tmp_path, check=True)
    for name, kind in (("fatbin", codegen.Fatbin), ("o", codegen.Object), ("a", codegen.Archive)):
        path = tmp_path / f"blend.{name}"
        try:
            cubin = cubin_of(kernel_of(blend), link=[path])
        except LinkerError as error:
            if "newer" not in str(error):
                raise
            pytest.skip("nvcc is newer than nvJitLink")
        assert "FFMA" in opcodes(cubin)
        assert cubin == cubin_of(kernel_of(blend), link=[kind(path.read_bytes(), path.name)])


def test_messages_reach_the_user(linker):
    other = CUSource('extern "C" __device__ int other() { return 0; }')
    for options in ({}, {"link": [other], "lto": False}, {"link": [other], "lto": True}):
        with pytest.raises(LinkerError, match="blend"):
            cubin_of(kernel_of(blend), **options)
    with pytest.raises(codegen.NvrtcError, match=r'(?s)bad\.cu\(1\).*"oops" is undefined'):
        cubin_of(kernel_of(blend), link=[CUSource(BLEND.replace("a * b", "oops"), "bad.cu")])
    with pytest.warns(UserWarning, match="never referenced"):
        cubin_of(kernel_of(blend), link=[CUSource(BLEND.replace("{", "{ int unused;"))])
    for kind in (PTXSource, codegen.Cubin, LTOIR, codegen.Fatbin, codegen.Object, codegen.Archive):
        with pytest.raises(LinkerError):
            cubin_of(kernel_of(blend), link=[kind(b"not code of any kind" * 9)])


def test_a_missing_library_says_what_to_install(monkeypatch):
    from cuda import pathfinder

    from cuda_codegen.backends.gpu import toolkit

    def absent(name):
        raise pathfinder.DynamicLibNotFoundError(name)

    monkeypatch.setattr(pathfinder, "load_nvidia_dynamic_lib", absent)
    monkeypatch.setattr(toolkit, "_root", lambda: None)
    monkeypatch.setattr(toolkit, "optional_library", toolkit.optional_library.__wrapped__)
    for code, package in ((CUSource("// new"), "nvidia-cuda-nvrtc"), (PTXSource(""), "nvidia-nvjitlink")):
        with pytest.raises(codegen.ToolchainError, match=f"install {package}"):
            codegen.link([code])


@pytest.mark.parametrize("options", [{}, {"debug": True, "opt": False}])
def test_inline_ptx(opcodes, options):
    both = inline_ptx("sin.approx.f32 %0, %2; cos.approx.f32 %1, %2;", "UniTuple(float32, 2)(float32)")
    store = inline_ptx(
        '{ .reg .u64 ptr; // "100%7" costs $1 \\ größe\n\tmov.u64 ptr, %0; st.cs.f32 [ptr], %1; }',
        "void(CPointer(float32), float32)",
    )
    lane = inline_ptx("mov.u32 %0, %%laneid;", numba.uint32())

    def kernel(out, x, y):
        sine, cosine = both(x[lane()])
        store(out[2:], sine * cosine)

    code = opcodes(build(kernel, **options).image)
    assert {"MUFU.SIN", "MUFU.COS"} <= set(code) and any(".EF" in opcode for opcode in code)


def test_wrong_declarations_and_calls():
    with pytest.raises(TypeError, match="Return type"):
        declare_device("f", "(float32,)")
    with pytest.raises(ValueError, match="cannot name"):
        declare_device("two words", "void()")
    with pytest.raises(NotImplementedError, match="host code"):
        blend(1, 2)
    for function, message in (
        (declare_device("f", "float32(float32)"), "declared with 1 arguments"),
        (declare_device("f", "f4(CPointer(f4), f4)"), "takes float32"),
        (inline_ptx("add.f32 %0, %1, %3;", "f4(f4, f4)"), "names %3"),
        (inline_ptx("", "int8(f4, f4)"), "16 to 64 bits"),
    ):
        with pytest.raises(TypingError, match=message):
            build(kernel_of(function))
    with pytest.raises(LinkerError, match="nonsense"):
        build(kernel_of(inline_ptx("nonsense %0, %1, %2;", "f4(f4, f4)")))
