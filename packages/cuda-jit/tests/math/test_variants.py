"""A hot variant knows more constants than the first, and must still give the same bits."""

import math
import re

import numpy as np
import pytest

from cuda_codegen.backends.gpu import ptxas, toolkit
from cuda_codegen.backends.gpu.workarounds.approximations import is_approximate
from cuda_codegen.errors import ToolchainError
from cuda_codegen.language import libdevice
from cuda_codegen.language.libdevice_table import PROTOTYPES
from cuda_codegen.pipeline.building import build
from cuda_jit import cuda


def of_size(out, n):
    x = np.float32(n) / np.float32(7)
    out[0] = math.exp2(x)
    out[1] = libdevice.rsqrtf(x)
    out[2] = math.cbrt(x)
    out[3] = math.tanh(x)
    out[4] = x**x
    out[5] = libdevice.fast_sinf(x)
    out[6] = math.sin(x)
    out[7] = math.log(n)
    out[8] = math.erf(n / 40)
    out[9] = x**n


def machine_code(kernel, facts):
    try:
        toolkit.program("nvdisasm")
    except ToolchainError:
        pytest.skip("needs nvdisasm")
    (overload,) = kernel.overloads.values()
    return ptxas.disassemble(build(overload.program, "sm_90", facts).image)


def test_a_constant_size_leaves_approximations_to_the_gpu(monkeypatch):
    results = []
    for setting in ("0", "always"):
        monkeypatch.setenv("CUDA_JIT_RESPECIALIZE", setting)
        kernel, out = cuda.jit(of_size), cuda.device_array(10)
        kernel[1, 1](out, 11)
        results.append(out.copy_to_host())
    assert results[0].tobytes() == results[1].tobytes()

    # The bits may agree by luck, and always do on the CPU device. The instructions show what was folded.
    first, hot = machine_code(kernel, {}), machine_code(kernel, {"n": (11, 11)})
    assert "I2F.S64" in first and "I2F.S64" not in hot
    first_units, hot_units = (set(re.findall(r"MUFU\.(\w+)", code)) for code in (first, hot))
    assert hot_units == first_units >= {"EX2", "LG2", "RSQ", "SIN"}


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
