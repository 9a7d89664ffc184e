"""What release 0.1.0 pickled still opens. released_pickles/make.py shows what each pickle holds."""

import pickle
import pkgutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import cuda_codegen
from cuda_jit import cuda
from cuda_jit.checking import OutOfBoundsError

ARCHIVE = zipfile.ZipFile(Path(__file__).with_name("released_pickles") / "0.1.0.zip")
holds_bytecode = pytest.mark.skipif(
    ARCHIVE.comment.decode() != sys.implementation.cache_tag,
    reason="a function's bytecode runs only on the version of Python that pickled it",
)
pytestmark = pytest.mark.filterwarnings("ignore:Grid size", "ignore:Host array", "ignore:Running on the CPU")


def opened(name):
    return pickle.loads(ARCHIVE.read(name))


@holds_bytecode
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("with_options", [0, 1, 4, 9]),
        ("with_signature", [2, 2, 3, 3]),
        ("with_captured_arrays", [55, 66, 77, 88]),
        ("with_vectors", [100, 105, 110, 115]),
        ("with_bfloat16", [256, 256, 258, 260]),
        ("under_the_drop_in", [4, 4, 4, 4]),
        pytest.param("with_foreign_code", [0, -3, -6, -9], marks=pytest.mark.gpu),
    ],
)
def test_kernels_run(name, expected):
    opened(name)[1, 4](out := np.zeros(4))
    assert out.tolist() == expected


@holds_bytecode
def test_kernels_keep_their_options_and_signatures():
    options = opened("with_options").targetoptions
    assert (options["fastmath"], options["max_registers"]) == (True, 32)
    with pytest.raises(TypeError, match="No matching definition"):
        opened("with_signature")[1, 4](np.zeros(4, np.int32))


@holds_bytecode
def test_foreign_code_is_kept():
    kernel = opened("with_foreign_code")
    (linked,) = kernel.__cuda_source__.options.link
    assert b"3 * x" in linked.data
    ptx, _ = cuda.compile_ptx(kernel.py_func, "void(int32[::1])", cc=(8, 0))
    assert "triple" in ptx
    assert "neg.s32" in ptx


@holds_bytecode
def test_a_configured_launch_runs():
    opened("launcher")(out := np.zeros(4))
    assert out.tolist() == [0, 1, 4, 9]


@holds_bytecode
def test_a_kernel_finds_the_random_generator():
    states = cuda.random.create_xoroshiro128p_states(4, seed=1)
    on_host = states.copy_to_host()
    opened("with_random")[1, 4](states, out := np.zeros(4, np.float32))
    assert out.tolist() == [cuda.random.xoroshiro128p_uniform_float32(on_host, i) for i in range(4)]


@holds_bytecode
def test_ufuncs_run():
    items = np.arange(6).reshape(2, 3)
    assert opened("ufunc")(items, 10).tolist() == (items + 10).tolist()
    assert opened("gufunc")(items).tolist() == [2, 5]
    assert opened("reduction")(np.arange(1000), init=0) == 499500


def test_arrays_and_records_keep_their_values():
    array, record = opened("array"), opened("record")
    assert array.is_f_contiguous()
    assert array.copy_to_host().tolist() == [[0, 1, 2], [3, 4, 5]]
    assert (record["x"], record["n"]) == (1.5, 7)


def test_wrapped_arguments_keep_their_direction():
    given, _, both = wrapped = opened("arguments")
    assert [type(each) for each in wrapped] == [cuda.In, cuda.Out, cuda.InOut]
    assert given.value.tolist() == both.value.tolist() == [5, 6, 7, 8]


def test_an_ipc_handle_opens_the_memory_that_it_names(monkeypatch):
    memory = cuda.to_device(np.arange(8, dtype=np.float32))
    device = cuda.current_context().device
    monkeypatch.setattr(device, "import_memory", {bytes(range(64)): memory.pointer}.get)
    monkeypatch.setattr(device, "release", lambda kind, handle: None)
    with opened("ipc_handle") as array:
        assert array.copy_to_host().tolist() == [[2, 3, 4], [5, 6, 7]]


def test_options_and_linked_code_equal_new_ones():
    code = cuda.CUSource('extern "C" __device__ int triple(int x) { return 3 * x; }', "triple.cu")
    assert opened("options") == cuda_codegen.Options.checked(fastmath=True, link=[code.frozen()])


def test_a_program_keeps_its_fields_and_says_why_it_cannot_be_built():
    program = opened("program")
    assert isinstance(program, cuda_codegen.Program)
    assert [(each["name"], each["written"]) for each in program.parameters] == [("out", True)]
    with pytest.raises(ValueError, match="make it again"):
        cuda_codegen.build(program, cuda_codegen.HOST, {})
    assert opened("artifact").manifest["entry"] == program.entry


def test_devices_and_errors_open():
    assert opened("device") == cuda.gpus[0]
    full, past_the_end = opened("errors")
    assert (full.code, full.msg) == (2, "full")
    assert type(past_the_end) is OutOfBoundsError


def test_every_public_function_and_class_opens_as_itself():
    names = opened("names")
    del names["cuda_codegen.Program"]  # opens as a subclass
    assert len(names) > 500
    for path, value in names.items():
        if path.startswith("cuda_"):
            assert value is pkgutil.resolve_name(path), path
