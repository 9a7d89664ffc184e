import copy
import re
import sys

import numpy as np
import pytest
from numba.core.errors import TypingError

import cuda_codegen
from cuda_codegen.numba_target import extensions
from cuda_jit import cuda


@pytest.fixture(autouse=True)
def _as_in_a_new_process(monkeypatch):
    """Other tests leave extensions of Numba behind, and numba.cuda, which adds to each message."""
    monkeypatch.setattr(extensions, "registered", list)
    monkeypatch.delitem(sys.modules, "numba.cuda", raising=False)


def kernel_for(item, **options):
    @cuda.jit(**options)
    def kernel(out, *args):
        i = cuda.grid(1)
        if i < len(out):
            item(i, out, *args)

    return kernel


@pytest.fixture
def agree():
    """Runs `item(i, out, *args)` for each row of `out`, in Python and in a kernel. Gives its PTX."""

    def agree(item, out, *args, **options):
        expected = out.copy()
        for i in range(len(out)):
            item(i, expected, *copy.deepcopy(args))
        kernel = kernel_for(item, **options)
        kernel[2, 32](out, *args)
        np.testing.assert_allclose(out, expected, rtol=1e-9, atol=1e-12)
        (program,) = (overload.program for overload in kernel.overloads.values())
        assert program.front_end == "own"
        return cuda_codegen.ptx_text(program, "sm_80", cuda_codegen.usual_facts(program))

    return agree


@pytest.fixture
def refused():
    """Checks the message for `item`: its cause, the text of its line, and its fix."""

    def refused(item, cause, line, fix, *args):
        with pytest.raises(TypingError) as caught:
            kernel_for(item)[1, 1](np.zeros(4), *args)
        first, place, text, *rest = str(caught.value).splitlines()
        assert re.search(cause, first), str(caught.value)
        assert place.startswith("  File ") and line in text, str(caught.value)
        assert fix is None or (rest[-1].startswith("Fix: ") and fix in rest[-1]), str(caught.value)

    return refused
