"""What the packages must agree on, though none imports the other's definition."""

import collections
import itertools
import json
import re
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core.typeconv.rules import default_type_manager

import cuda_codegen
import cuda_dispatch
from cuda_codegen import language
from cuda_codegen.embedding import CheckEvent
from cuda_codegen.ir.primitives import host_abi
from cuda_codegen.numba_target.argument_types import from_numba, to_numba
from cuda_dispatch import ranking
from cuda_jit import cuda, runtime

SCALARS = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "c8", "c16"]


@pytest.mark.parametrize("given", SCALARS)
def test_conversions_rank_as_in_numba(given):
    for wanted in SCALARS:
        pair = [np.dtype(name) for name in (given, wanted)]
        theirs = default_type_manager.check_compatible(*map(numba.from_dtype, pair))
        ours = ranking.conversion(*(("scalar", dtype) for dtype in pair))
        assert ours.name == (theirs.name.upper() if theirs else "NONE"), pair


def test_argument_types_mean_what_numba_means():
    matrix = np.zeros((3, 4), np.float32)
    point = collections.namedtuple("Point", "x y")(1, 2.0)
    for host in (matrix, matrix.T, matrix[:, ::2], True, 1, 2**63, np.int8(1), 1j, None, (1, 2), point):
        value = host
        if isinstance(host, np.ndarray):
            value = cuda_dispatch.Array(host.ctypes.data, host.shape, host.strides, host.dtype, 0)
        kind = cuda_dispatch.type_of(value)
        assert to_numba(kind) == numba.typeof(host)
        assert from_numba(to_numba(kind)) == kind


def test_an_artifact_is_all_that_a_launch_needs():
    def fill(out, small, large, pair):
        out[language.grid(1), 0] = small + large.imag + pair[1]

    context = runtime.launch_context()
    target = (
        cuda_codegen.HOST
        if context.device.is_cpu
        else cuda_codegen.architecture(context.device.compute_capability)
    )
    args = cuda.to_device(np.zeros((3, 2))), np.int8(-1), np.complex64(5j), (True, 0.5)
    program = cuda_codegen.Source(fill).lower_kernel(tuple(map(cuda_dispatch.type_of, args)))
    image, manifest = cuda_codegen.build(program, target, {"out.shape.1": (2, 2)})
    manifest = json.loads(json.dumps(manifest))

    overload = cuda_dispatch.Overload(manifest["parameters"], manifest["cooperative"], context.device)
    overload.add_variant(context.load_module(image).get_function(manifest["entry"]), manifest["facts"])
    launcher = cuda_dispatch.Dispatcher("fill", (), 0, False, {})[1, 3]
    assert overload.try_launch(launcher, args)
    assert args[0].copy_to_host().tolist() == [[4.5, 0]] * 3
    assert not overload.try_launch(launcher, (args[0].reshape(2, 3), *args[1:]))


def test_host_code_and_the_scheduler_lay_a_thread_out_alike():
    header = (Path(cuda_dispatch.__file__).parent / "native/cpu/block.h").read_text()
    body = re.sub(r"//.*", "", re.search(r"struct Thread \{(.*?)\n\};", header, re.DOTALL)[1])
    fields = re.findall(r"(\w+)(\[3\])?[,;]", re.sub(r"\(\*(\w+)\)\(.*?\)", r"\1", body))
    words = itertools.chain(
        *([f"{name}_{axis}" for axis in "xyz"] if three else [name] for name, three in fields)
    )
    assert [word.removesuffix("_shared_bytes") for word in words] == list(host_abi.WORDS)
    assert re.search(r"enum Wait.*\{ (.*) \}", header)[1].split(", ") == [wait.name for wait in host_abi.Wait]


def test_checked_code_and_the_checker_number_events_alike():
    header = (Path(cuda_dispatch.__file__).parent / "native/checker/checker.h").read_text()
    names = re.findall(r"\w+", re.search(r"enum Event.*?\{(.*?)\}", header, re.DOTALL)[1])
    assert list(enumerate(names)) == [(event.value, event.name) for event in CheckEvent]
