import numba
import numpy as np
import pytest

from cuda_jit import cuda


@cuda.jit
def count_visits(cells):
    x, y, z = cuda.grid(3)
    if x < cells.shape[0] and y < cells.shape[1] and z < cells.shape[2]:
        cells[x, y, z] += 1


@pytest.mark.parametrize(
    ("shape", "block"), [((70,), 0), ((40, 50), 0), ([9, 20, np.int32(6)], 0), ((7, 5), (2, 3)), ((0, 4), 0)]
)
def test_forall_covers_a_shape(shape, block):
    cells = np.zeros((*shape, 1, 1)[:3])
    count_visits.forall(shape, block)(cells)
    assert (cells == 1).all()


@pytest.mark.parametrize("given", [(2.5,), ((1, 2, 3, 4),), ((4, -1),), ((4, 4), 32), ("12",)])
def test_forall_refuses_by_name(given):
    with pytest.raises((TypeError, ValueError), match=r"(?i)forall"):
        count_visits.forall(*given)


def test_optional_arguments_take_a_value_or_none():
    @cuda.jit("void(optional(float64[:]), optional(int32), float64[:])")
    def kernel(weights, offset, out):
        out[0] = 101.0 if weights is None else 100 + weights[0]
        if offset is not None:
            out[0] += offset

    out = np.zeros(4)
    for index, (weights, offset) in enumerate((w, o) for w in (None, np.full(1, 4.0)) for o in (None, 10)):
        kernel[1, 1](weights, offset, out[index:])
    assert out.tolist() == [101, 111, 104, 114]


def test_an_optional_argument_that_is_never_tested_is_explained():
    def kernel(weights):
        weights[0] = 1

    with pytest.raises(TypeError, match="optional argument"):
        cuda.jit((numba.optional(numba.float64[:]),))(kernel)


def test_stats_tell_hits_from_misses(run_script, tmp_path):
    program = """
        @cuda.jit("void(float32[:])")
        def kernel(out):
            out[0] = 1

        path, hits, misses = kernel.stats
        print(hits[kernel.signatures[0]], misses[kernel.signatures[0]], path)
    """
    first, second = (run_script(program, CUDA_JIT_CACHE_DIR=str(tmp_path / "cache")) for _ in range(2))
    assert first.startswith(f"0 1 {tmp_path}")
    assert second.startswith("1 0")


def test_the_function_handle_answers_occupancy_queries():
    @cuda.jit("void(float32[::1])")
    def kernel(x):
        tile = cuda.shared.array(12_000, np.float32)
        tile[cuda.threadIdx.x] = x[0]
        cuda.syncthreads()
        x[0] = tile[int(x[1])]

    function = kernel.overloads[kernel.signatures[0]]._codelibrary.get_cufunc()
    context = cuda.current_context()
    most = context.device.MAX_SHARED_MEMORY_PER_MULTIPROCESSOR // 48_000
    assert 1 <= context.get_active_blocks_per_multiprocessor(function, 32, 0) <= most


@pytest.mark.parametrize(("given", "error"), [("most", ValueError), (101, ValueError), (0.5, TypeError)])
def test_a_bad_carveout_is_refused(given, error):
    with pytest.raises(error, match=r"(?i)carveout"):
        cuda.jit(shared_memory_carveout=given)


def test_a_field_that_is_an_array_of_bool_is_refused_by_name():
    with pytest.raises(numba.TypingError, match="array of bool"):
        cuda.jit(lambda records: None)[1, 1](np.zeros(1, [("flags", "?", (3,))]))
