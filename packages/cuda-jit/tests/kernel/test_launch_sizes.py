"""Sizes that a kernel takes from its launch: what they give, and what joins the signature."""

import math
import os
import pickle
import warnings

import numpy as np
import pytest

from cuda_jit import cuda
from cuda_jit.kernel import pickling
from cuda_jit.kernel.advice import MANY_VALUES
from cuda_jit.kernel.dispatcher import CUDADispatcher

# These settings send every launch through Python.
NATIVE = not {"CUDA_JIT_CHECK", "CUDA_JIT_RESPECIALIZE", "CUDA_JIT_SCHEDULE"} & os.environ.keys()


def sizes_of(kernel):
    return [{size.name: size.value for size in each.program.sizes} for each in kernel.overloads.values()]


def result(kernel, *args, block=1):
    out = cuda.to_device(np.zeros(1, np.int64))
    kernel[1, block](out, *args)
    return out.copy_to_host()[0]


@cuda.jit(device=True)
def next_power(n):
    power = 1
    while True:
        if power >= n:
            return power
        power *= 2


@cuda.jit(device=True)
def last_row(x):
    return x[len(x) - 1]


@cuda.jit(device=True)
def scratch_size(row, extra):
    return cuda.local.array(len(row) + extra, np.int8).size


def arithmetic(out, x, n, m):
    out[0] = cuda.local.array(max(2 * n, x.shape[1]) // 2 + 1, np.int8).size


def rounded_up(out, x, n, m):
    out[0] = cuda.local.array(2 ** math.ceil(math.log2(n)), np.int8).size


def through_a_view(out, x, n, m):
    out[0] = cuda.local.array(x[m % 2].shape, np.int8).size


def through_calls(out, x, n, m):
    out[0] = scratch_size(last_row(x), 2) + scratch_size(x[0], n)


def from_a_loop_in_a_callee(out, x, n, m):
    out[0] = cuda.local.array(next_power(n), np.int8).size


def from_a_chain(out, x, n, m):
    if n < 3:
        size = 1
    elif n < 6:
        size = 10
    else:
        size = m
    out[0] = cuda.local.array(size, np.int8).size


def from_a_counted_loop(out, x, n, m):
    size = 0
    for k in range(n):
        size += k
        out[0] += x[0, 0]
    out[0] += cuda.local.array(size, np.int8).size


def from_the_counter_of_a_loop(out, x, n, m):
    for k in range(n):
        out[0] += cuda.local.array(k, np.int8).size


def beside_data(out, x, n, m):
    row = x[0] if x[0, 0] > m else x[1]
    for k in range(len(x)):
        out[0] += cuda.local.array(len(row), np.int8).size
        row = x[k]


def from_terms_that_cancel(out, x, n, m):
    i = cuda.grid(1) + m
    out[0] = cuda.local.array((i + 1) * n - i * n + ((x[0, 1] + 2) - x[0, 1]), np.int8).size


@pytest.mark.parametrize(
    ("function", "expected", "joined"),
    [
        (arithmetic, 6, {"x.shape.1": 4, "n": 5}),
        (rounded_up, 8, {"n": 5}),
        (through_a_view, 4, {"x.shape.1": 4}),
        (through_calls, 6 + 9, {"x.shape.1": 4, "n": 5}),
        (from_a_loop_in_a_callee, 8, {"n": 5}),
        (from_a_chain, 10, {"n": 5}),
        (from_a_counted_loop, 5 + 10, {"n": 5}),
        (from_the_counter_of_a_loop, 10, {"n": 5}),
        (beside_data, 12, {"x.shape.1": 4}),
        (from_terms_that_cancel, 7, {"n": 5}),
    ],
)
def test_only_what_a_size_derives_from_joins_the_signature(function, expected, joined):
    kernel = cuda.jit(function)
    assert result(kernel, np.ones((3, 4), np.int64), 5, 7) == expected
    assert sizes_of(kernel) == [joined]


@pytest.mark.filterwarnings("ignore:.*debug=True")
@pytest.mark.parametrize("options", [{}, {"debug": True}, {"debug": True, "opt": False}])
def test_each_size_is_compiled_once_and_then_launched_natively(options, monkeypatch):
    @cuda.jit(**options)
    def mirror(x, depth, unused):
        row, t = cuda.shared.array(cuda.blockDim.x, x.dtype), cuda.threadIdx.x
        powers = cuda.local.array(depth + 1, np.int64)
        for k in range(depth + 1):
            powers[k] = 2**k
        row[t] = x[t]
        cuda.syncthreads()
        x[t] = row[row.size - 1 - t] + powers[-1]

    def launch_all():
        for unused, (threads, depth) in enumerate([(8, 1), (40, 1), (8, 3), (40, 1)]):
            x = cuda.to_device(np.arange(threads + unused))
            mirror[1, threads](x, depth, unused)
            assert x.copy_to_host()[:threads].tolist() == (np.arange(threads)[::-1] + 2**depth).tolist()

    launch_all()
    if not options and NATIVE:
        monkeypatch.setattr(CUDADispatcher, "_miss", None)
    launch_all()
    assert len(mirror.signatures) == 3
    assert "with blockDim.x = 40, depth = 1" in mirror.explain()
    assert mirror.get_shared_mem_per_block(mirror.signatures[1]) == 40 * 8


def test_which_sizes_count_can_depend_on_others():
    kernel, x = cuda.jit(from_a_chain), np.ones((1, 1), np.int64)
    assert [result(kernel, x, n, m) for n, m in [(1, 3), (1, 4), (7, 3), (7, 4), (7, 3)]] == [1, 1, 3, 4, 3]
    assert sizes_of(kernel) == [{"n": 1}, {"n": 7, "m": 3}, {"n": 7, "m": 4}]


def test_sizes_are_found_in_tuples_and_narrow_integers():
    @cuda.jit
    def kernel(out, nothing, *rest):
        (scale, x), n = rest
        out[0] = cuda.local.array((x.shape[0], n), np.int8).size * scale

    for extent, n in (2, np.uint8(200)), (3, np.uint8(200)), (3, np.uint8(7)), (2, np.int32(7)):
        assert result(kernel, None, (2.0, cuda.device_array(extent)), n) == 2 * extent * int(n)


def test_a_size_of_zero_from_the_launch_is_an_empty_array():
    @cuda.jit(device=True)
    def shared_size(n):
        return cuda.shared.array(n, np.int8).size

    @cuda.jit
    def kernel(out, n, m: cuda.Static[int]):
        out[0], out[1] = cuda.shared.array(n, np.int8).size, shared_size(n)
        out[2], out[3], out[4] = cuda.shared.array(m, np.int8).size, shared_size(m), shared_size(2 * m)
        out[5], out[6] = cuda.shared.array(0, np.int8).size, shared_size(0)

    out = np.ones(7, np.int64)
    kernel[1, 1, 0, 64](out, 0, 0)
    assert out.tolist() == [0, 0, 0, 0, 0, 64, 64]


def on_data(out, n, radius):
    out[0] = cuda.local.array(out[0] + n, np.int8).size


def on_the_thread(out, n, radius):
    out[0] = cuda.local.array(cuda.threadIdx.x + n, np.int8).size


def on_the_grid(out, n, radius):
    out[0] = cuda.local.array(cuda.gridDim.x + n, np.int8).size


def on_a_float(out, n, radius):
    out[0] = cuda.local.array(int(radius) + n, np.int8).size


def on_a_counter(out, n, radius):
    for k in range(out[0]):
        out[0] = cuda.local.array(k + n, np.int8).size


def on_a_variable_that_changes_later(out, n, radius):
    size = n
    while size < 9:
        out[0] = cuda.local.array(size, np.int8).size
        size += 1


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (on_data, "depends on data"),
        (on_the_thread, "depends on cuda.threadIdx"),
        (on_the_grid, "depends on cuda.gridDim"),
        (on_a_float, "`radius`, which is no integer"),
        (on_a_counter, "changes in a loop"),
        (on_a_variable_that_changes_later, "changes in a loop"),
    ],
)
def test_a_size_that_no_launch_settles_is_refused_with_its_line(function, cause):
    with pytest.raises(Exception, match=cause) as raised:
        result(cuda.jit(function), 3, 2.0)
    assert "out[0] = cuda.local.array(" in str(raised.value)


def sized(out, n):
    out[0] = cuda.local.array(n, np.int8).size


def test_a_bad_size_leaves_the_kernel_usable():
    kernel = cuda.jit(sized)
    with pytest.raises(Exception, match="cannot be negative, but this launch makes it -2"):
        result(kernel, -2)
    with pytest.raises(Exception, match="bytes of local memory"):
        result(kernel, 10**9)
    assert result(kernel, 2) == 2


def test_without_a_launch_such_a_size_is_refused():
    with pytest.raises(Exception, match="must be a constant"):
        cuda.jit("void(int64[::1], int64)")(sized)
    with pytest.raises(Exception, match="must be a constant"):
        cuda.compile_ptx(sized, "void(int64[::1], int64)")


def test_a_specialized_kernel_keeps_its_sizes_through_a_pickle_and_a_recompile():
    special = cuda.jit(sized).specialize(np.zeros(1, np.int64), 3)
    special.recompile()
    data = pickle.dumps(special)
    pickling._originals.clear()  # as in another process
    copy = pickle.loads(data)
    assert result(copy, 3) == 3
    with pytest.raises(TypeError, match=r"may not compile for the sizes(.|\n)*with n = 3"):
        result(copy, 4)


def test_inspect_types_has_each_size(capsys):
    kernel = cuda.jit(from_a_chain)
    result(kernel, np.ones((1, 1), np.int64), 7, 3)
    kernel.inspect_types()
    listing = capsys.readouterr().out
    assert "Sizes(n = 7, m = 3)" in listing and "size = m\n#   size :: int64" in listing


def test_forall_chooses_a_block_for_a_kernel_that_needs_it():
    @cuda.jit
    def kernel(out):
        if cuda.grid(1) < out.size:
            out[cuda.grid(1)] = cuda.shared.array(cuda.blockDim.x, np.int8).size - cuda.blockDim.x + 1

    out = np.zeros(1000, np.int64)
    kernel.forall(out.size)(out)
    assert out.tolist() == [1] * 1000
    assert len(kernel.signatures) == 1


def test_many_sizes_are_warned_of_once():
    kernel, out = cuda.jit(sized), cuda.device_array(1, np.int64)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for n in range(MANY_VALUES + 2):
            kernel.specialize(out, n)
    assert sum("different sizes" in str(each.message) for each in caught) == 1


def test_a_cached_start_loads_no_compiler(run_script):
    text = """
    import dataclasses, sys

    @dataclasses.dataclass
    class Grid:
        cells: np.ndarray
        mode: str

    @cuda.jit
    def kernel(out, grid, n, m, how: cuda.Static[str], function):
        size = m if n > 5 else grid.cells.shape[0]
        out[0] = function(cuda.local.array(size, np.int8).size) + (how == grid.mode)

    for n, m, how in (1, 2, "a"), (7, 3, "a"), (7, 4, "b"):
        out = np.zeros(1, np.int64)
        kernel[1, 1](out, Grid(np.zeros(9), "a"), n, m, how, lambda t: t * t)
        print(out[0])
    print("cuda_codegen.frontend" in sys.modules, "numba" in sys.modules)
    """
    assert run_script(text).split()[:4] == ["82", "10", "16", "True"]
    assert run_script(text).split() == ["82", "10", "16", "False", "False"]
