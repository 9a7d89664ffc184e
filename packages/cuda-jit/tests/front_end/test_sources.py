"""A kernel with good source takes our front end, and any other gives the same result by Numba's."""

import pickle
import runpy
import subprocess
import sys

import pytest

from cuda_codegen.errors import ResourceError
from cuda_codegen.frontend.reading.liveness import MOST_NESTING
from cuda_jit import cuda

PROGRAM = """\
import re, numpy as np
from cuda_jit import cuda

@cuda.jit
def añade(out):
\tout[0] = 1
\tassert out[0] == 2
\tout[0] = 3

out = np.zeros(1)
añade[1, 1](out)
print(out[0], re.search(r"front end: (\\w+)", añade.explain())[1])
"""


@pytest.fixture
def define(tmp_path):
    def define(text):
        path = tmp_path / "núcleo.py"
        path.write_text("from cuda_jit import cuda\n" + text, "utf-8")
        return runpy.run_path(str(path))["kernel"]

    return define


def output_of(*arguments):
    command = [sys.executable, "-W", "ignore", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def test_ways_to_run_a_program(tmp_path):
    path = tmp_path / "programa ñ.py"
    path.write_text(PROGRAM, "utf-8-sig", newline="\r\n")
    assert output_of(path) == ["1.0", "own"]
    assert output_of("-O", path) == ["3.0", "own"]
    assert output_of("-c", PROGRAM)[0] == "1.0"


def test_a_file_that_was_edited_is_not_believed_or_cached(define, launch, monkeypatch, tmp_path):
    from cuda_jit.cache import extensions

    monkeypatch.setattr(extensions, "require_none", lambda: None)
    monkeypatch.setenv("CUDA_JIT_CACHE", "1")
    monkeypatch.setenv("CUDA_JIT_CACHE_DIR", str(tmp_path / "cache"))
    text = "@cuda.jit\ndef kernel(out: {}):\n    if out.size:\n        out[0] = {}\n"
    old, new = define(text.format("int", 1)), define(text.format("int", 22))
    assert launch(old) == ([1], "Numba's, because ours declined: its source is not what Python compiled")
    assert launch(new) == ([22], "own")
    for annotation, value, note in [("int", 1, "hit"), ("int", 22, "hit"), ("float", 22, "miss")]:
        kernel = define(text.format(annotation, value))
        assert launch(kernel)[0] == [value]
        assert f"disk cache: {note}" in kernel.explain()


def test_a_worker_gets_the_source_with_a_pickle(define, tmp_path):
    kernel = define(
        "import math, numba\n"
        "half = numba.njit(lambda x: x / 2)\n"
        "@cuda.jit('f8(f8)', device=True)\ndef root(x):\n    return half(abs(x))\n"
        "@cuda.jit\ndef kernel(out):\n    out[0] = root(-9)\n"
    )
    (tmp_path / "kernel.pickle").write_bytes(pickle.dumps(kernel))
    (tmp_path / "núcleo.py").unlink()
    worker = (
        "import pickle, sys, numpy as np; kernel, out = pickle.load(open(sys.argv[1], 'rb')), np.zeros(1); "
        "kernel[1, 1](out); print(out[0], 'front end: own' in kernel.explain())"
    )
    assert output_of("-c", worker, tmp_path / "kernel.pickle") == ["4.5", "True"]


def test_a_pickle_from_another_python_is_refused():
    tag = sys.implementation.cache_tag.encode()
    data = pickle.dumps(cuda.jit(lambda: None)).replace(tag, tag[:-2] + b"09")
    with pytest.raises(pickle.UnpicklingError, match="bytecode of cpython-309"):
        pickle.loads(data)


def test_a_long_sum(define, launch):
    kernel = define(f"@cuda.jit\ndef kernel(out, x):\n    out[0] = {' + '.join(['x'] * 2500)}\n")
    assert launch(kernel, 0.5) == ([1250], "own")


def test_a_long_chain_of_elif(define, launch):
    arms = "".join(f"    elif n == {n}:\n        out[0] = {n * n}\n" for n in range(1, 1000))
    kernel = define(f"@cuda.jit\ndef kernel(out, n):\n    if n == 0:\n        return\n{arms}")
    assert launch(kernel, 999) == ([999 * 999], "own")


def test_a_long_chain_of_device_functions(launch):
    def calling(inner):
        @cuda.jit(device=True)
        def outer(x):
            if x >= 0:
                x = 1 + inner(x)
            return x

        return outer

    function = cuda.jit(lambda x: x, device=True)
    for _ in range(200):
        function = calling(function)

    @cuda.jit
    def kernel(out, x):
        out[0] = function(x)

    assert launch(kernel, 0.0) == ([200], "own")


def test_the_limit_of_nesting(define, launch):
    text = "@cuda.jit\ndef kernel(out, x):\n    out[0] = {}x\n"
    assert launch(define(text.format("-" * (MOST_NESTING - 2))), 3.0) == ([3], "own")
    with pytest.raises(ResourceError, match=rf"py:4: .* the limit is {MOST_NESTING}"):
        launch(define(text.format("-" * (MOST_NESTING + 2))), 3.0)
