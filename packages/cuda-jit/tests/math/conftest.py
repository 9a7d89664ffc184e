import cmath
import itertools
import linecache
import math
import os

import numpy as np
import pytest

from cuda_codegen.language import libdevice
from cuda_jit import cuda

NAMES = {"math": math, "cmath": cmath, "np": np, "libdevice": libdevice, "cuda": cuda}
_numbers = itertools.count()


def _function(text):
    """With its source, so that either front end can take it."""
    file, scope = f"<expressions {next(_numbers)}>", dict(NAMES)
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    exec(compile(text, file, "exec"), scope)
    return scope.popitem()[1]


def _kernel(expressions, names, **options):
    lines = [
        f"def kernel(out, {', '.join(f'{name}s' for name in names)}):",
        "    i = cuda.grid(1)",
        "    if i < out.shape[1]:",
        *(f"        {name} = {name}s[i]" for name in names),
        *(f"        out[{row}, i] = {text}" for row, text in enumerate(expressions)),
    ]
    return cuda.jit(**options)(_function("\n".join(lines)))


@pytest.fixture
def evaluate(monkeypatch):
    """The values of many expressions of x, y and z, from one kernel, which must also compile to PTX."""

    def run(expressions, dtype, *columns, **options):
        if options.get("opt") is False:  # which asks for Numba's front end
            monkeypatch.delenv("CUDA_JIT_FRONTEND", raising=False)
        kernel = _kernel(expressions, "xyz"[: len(columns)], **options)
        out = cuda.to_device(np.zeros((len(expressions), len(columns[0])), dtype))
        kernel[-(-len(columns[0]) // 64), 64](out, *map(cuda.to_device, map(np.ascontiguousarray, columns)))
        (run.ptx,) = kernel.inspect_asm().values()
        assert ".extern .func" not in run.ptx
        return dict(zip(expressions, out.copy_to_host(), strict=True))

    return run


@pytest.fixture
def result_types(monkeypatch):
    """The type of each expression of x and y, by name."""
    if os.environ.get("CUDA_JIT_FRONTEND") == "own":  # which leaves a complex result to Numba's
        monkeypatch.delenv("CUDA_JIT_FRONTEND")

    def result_type(expression, kinds):
        function = _function(f"def function({', '.join('xy'[: len(kinds)])}): return {expression}")
        return str(cuda.compile_ptx(function, f"({', '.join(kinds)},)", device=True)[1])

    def run(expressions, *kinds):
        return {expression: result_type(expression, kinds) for expression in expressions}

    return run


@pytest.fixture
def assert_close():
    """Within `ulps` of the last place, with the same NaNs, infinities and signs of zero."""

    def check(got, expected, ulps, label="", signed_zeros=True):
        with np.errstate(all="ignore"):
            expected = np.asarray(expected).astype(got.dtype)
        if got.dtype.kind not in "fc":
            return np.testing.assert_array_equal(got, expected, err_msg=label)
        limits = np.finfo(got.dtype)
        size = np.maximum(*(np.nan_to_num(abs(part), posinf=0) for part in (expected.real, expected.imag)))
        for mine, theirs in ((got.real, expected.real), (got.imag, expected.imag)):
            with np.errstate(all="ignore"):
                near = abs(mine - theirs) <= ulps * np.maximum(size * limits.eps, limits.smallest_subnormal)
            good = near | (mine == theirs) | (np.isnan(mine) & np.isnan(theirs))
            if signed_zeros:
                good &= (mine != 0) | (theirs != 0) | (np.signbit(mine) == np.signbit(theirs))
            wrong = np.flatnonzero(~good)[:6]
            assert not wrong.size, f"{label} at {wrong}: got {got[wrong]}, expected {expected[wrong]}"

    return check
