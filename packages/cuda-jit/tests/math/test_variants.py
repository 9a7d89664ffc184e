"""A hot variant knows more constants than the first, and must still give the same bits."""

import math

import numpy as np

from cuda_codegen.backends.gpu import ptxas
from cuda_codegen.backends.gpu.workarounds.approximations import is_approximate
from cuda_codegen.language import libdevice
from cuda_codegen.language.libdevice_table import PROTOTYPES
from cuda_codegen.pipeline.building import build
from cuda_jit import cuda


def of_sizes(out, n):
    for k in range(out.shape[0]):
        x = np.float32(n + k) / np.float32(7)
        out[k, 0] = math.exp2(x)
        out[k, 1] = libdevice.rsqrtf(x)
        out[k, 2] = math.cbrt(x)
        out[k, 3] = math.tanh(x)
        out[k, 4] = x**x
        out[k, 5] = libdevice.fast_sinf(x)
        out[k, 6] = math.sin(x)
        out[k, 7] = math.log(n + k)
        out[k, 8] = math.erf(n / 40)
        out[k, 9] = x**n


def test_hot_and_first_variants_give_the_same_bits(monkeypatch):
    results = []
    for setting in ("0", "always"):
        monkeypatch.setenv("CUDA_JIT_RESPECIALIZE", setting)
        kernel, out = cuda.jit(of_sizes), cuda.device_array((4, 10))
        kernel[1, 1](out, 11)
        results.append(out.copy_to_host())
    assert results[0].tobytes() == results[1].tobytes()


def test_constant_sizes_leave_approximations_to_the_gpu():
    @cuda.jit("void(float32[::1], int64)")
    def kernel(out, n):
        x = np.float32(n)
        out[0] = math.exp2(x) + libdevice.rsqrtf(x) + math.cbrt(x) + libdevice.fast_sinf(x)

    (overload,) = kernel.overloads.values()
    name = overload.program.parameters[1]["name"]
    sass = ptxas.disassemble(build(overload.program, "sm_90", {name: (11, 11)}).image)
    assert "I2F" not in sass
    assert all(f"MUFU.{unit} " in sass for unit in ("EX2", "RSQ", "LG2", "SIN"))


def test_only_what_could_become_constant_is_hidden(evaluate):
    x = np.ones(4, "f4")
    evaluate(["math.exp(-x * x / len(xs))", "math.tanh(math.log(x))", "math.exp2(np.float32(0.3))"], "f4", x)
    assert "dynamic_smem_size" not in evaluate.ptx
    evaluate(["math.exp2(np.float32(len(xs)))"], "f4", x)
    assert "dynamic_smem_size" in evaluate.ptx


def test_no_other_function_approximates(evaluate):
    exact_anyway = {"fmodf", "remainderf", "remquof", "ldexpf", "scalbnf"}
    texts = [
        f"libdevice.{name}({', '.join('xyzx'[: len(arguments)])}){'[0]' * bool(outputs)}"
        for name, (_, arguments, outputs) in PROTOTYPES.items()
        if not is_approximate(f"__nv_{name}") and name not in exact_anyway
    ]
    evaluate(texts, float, *[np.ones(1)] * 3)
    assert "approx" not in evaluate.ptx
