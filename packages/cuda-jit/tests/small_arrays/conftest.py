import copy
import runpy

import numpy as np
import pytest

from cuda_jit import cuda


@pytest.fixture
def agree():
    """Runs `item(i, out, *args)` for each row of `out`, in Python and in a kernel. Gives the kernel."""

    def agree(item, out, *args, tolerance=1e-9, **options):
        expected, given = out.copy(), copy.deepcopy(args)
        for i in range(len(out)):
            item(i, expected, *given)

        @cuda.jit(**options)
        def kernel(out, *args):
            i = cuda.grid(1)
            if i < len(out):
                item(i, out, *args)

        kernel[-(-len(out) // 32), 32](out, *args)
        np.testing.assert_allclose(out, expected, rtol=tolerance, atol=tolerance)
        for argument, reference in zip(args, given, strict=True):
            if isinstance(argument, np.ndarray):
                np.testing.assert_allclose(argument, reference, rtol=tolerance, atol=tolerance)
        return kernel

    return agree


@pytest.fixture
def function_of(tmp_path):
    """Makes a function `f` of these parameters and lines, in a file."""

    def function_of(parameters, lines):
        path = tmp_path / f"program{len(list(tmp_path.iterdir()))}.py"
        body = "".join(f"    {line}\n" for line in lines)
        path.write_text(f"import numpy as np\nfrom cuda_jit import cuda\ndef f({parameters}):\n{body}")
        return runpy.run_path(str(path))["f"]

    return function_of
