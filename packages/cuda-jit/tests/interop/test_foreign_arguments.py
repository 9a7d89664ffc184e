"""PyTorch's CPU tensors and JAX's CPU arrays stand in for GPU ones on the CPU device."""

import gc
import weakref

import numpy as np
import pytest

from cuda_jit import cuda

ROUNDS = 3_000_000  # tens of milliseconds: long enough for a missing wait to show


@cuda.jit
def add_one(out, values):
    for i in range(cuda.grid(1), values.shape[0], cuda.gridsize(1)):
        for j in range(values.shape[1]):
            out[i, j] = values[i, j] + 1


@cuda.jit
def slow_copy(out, values, rounds):
    state = 1
    for _ in range(rounds):
        state = (state * 75 + 74) % 65537
    out[0, 0] = values[0, 0] + (state == 65536)


@pytest.mark.parametrize("dtype", ["uint8", "int32", "float16", "bfloat16", "float64", "complex64"])
def test_tensor_views_are_used_in_place(torch, place, dtype):
    base = torch.arange(48, device=place).reshape(6, 8).to(getattr(torch, dtype))
    for view in [base, base.T, base[1::2, 3:], base[:0], base[:1].expand(3, 8)] * 2:
        out = torch.zeros(view.shape, dtype=view.dtype, device=place)
        add_one[2, 2](out, view)
        assert torch.equal(out, view + 1)


def test_bool_tensors_parameters_and_own_arrays_mix(torch, place):
    weights = torch.nn.Parameter(torch.ones(2, 2, device=place))
    for values in (weights, weights * 1, weights > 0) * 2:
        out = cuda.to_device(np.zeros((2, 2), np.float32))
        add_one[1, 1](out, values)
        assert (out.copy_to_host() == 2).all()


def test_tensors_that_cannot_be_read_are_refused(torch, place):
    real, both = torch.ones(2, 2, device=place), torch.ones(2, 2, device=place, dtype=torch.complex64)
    add_one[1, 1](real, real), add_one[1, 1](both, both), add_one[1, 1](real, both.imag)
    for out, values, message in [
        (both, both.conj(), "conjugated"),
        (real, both.conj().imag, "negated"),
        (real, real.to_sparse(), "sparse"),
        (real, real.to("meta"), "meta"),
        (real, real.to(torch.float8_e5m2fnuz), "no type"),
    ]:
        with pytest.raises((TypeError, ValueError), match=f"argument 'values'.*{message}"):
            add_one[1, 1](out, values)


@pytest.mark.gpu
def test_cpu_tensor_is_refused_on_a_gpu(torch):
    out = torch.ones(2, 2, device="cuda")
    add_one[1, 1](out, out)
    with pytest.raises(ValueError, match="'values': it is on the CPU"):
        add_one[1, 1](out, torch.ones(2, 2))


def test_jax_arrays_are_read_only():
    jnp = pytest.importorskip("jax.numpy")
    values, out = jnp.arange(6.0).reshape(2, 3) * 2, np.zeros((2, 3), np.float32)
    add_one[1, 1](out, values)
    assert out.ravel().tolist() == [1, 3, 5, 7, 9, 11]
    with pytest.raises(Exception, match=r"read-?only"):
        add_one[1, 1](values, out)


class Exporter:
    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


@pytest.mark.gpu
def test_owner_outlives_the_launch():
    out, owner = cuda.device_array((1, 1)), Exporter(cuda.to_device(np.full((1, 1), 5.0)))
    slow_copy[1, 1](out, owner, 1)
    watch = weakref.ref(owner)
    slow_copy[1, 1](out, owner, 10 * ROUNDS)
    del owner
    assert watch() is not None
    cuda.synchronize()
    gc.collect()
    assert (watch(), out[0, 0]) == (None, 5)


@pytest.mark.gpu
@pytest.mark.parametrize("named", [False, True])
def test_pytorch_side_stream_is_ordered_both_ways(torch, named):
    side, stream = torch.cuda.Stream(), torch.cuda.Stream() if named else 0
    values, out = torch.zeros(1, 1, device="cuda"), torch.zeros(1, 1, device="cuda")
    for number in range(1, 4):
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            torch.cuda._sleep(50_000_000)
            values.fill_(number)
            slow_copy[1, 1, stream](out, values, ROUNDS)
            assert (out * 2).item() == 2 * number


@pytest.mark.gpu
def test_own_arrays_are_ordered_with_a_side_stream(torch):
    own, result = cuda.device_array((1, 1), np.float32), cuda.device_array((1, 1), np.float32)
    side = torch.cuda.Stream()
    for number in range(1, 4):
        tensor = torch.zeros(1, 1, device="cuda")
        slow_copy[1, 1](own, cuda.to_device(np.full((1, 1), number, np.float32)), ROUNDS)
        with torch.cuda.stream(side):
            slow_copy[1, 1](tensor, own, 1)
            slow_copy[1, 1](result, tensor, ROUNDS)
        assert result[0, 0] == number


@pytest.mark.gpu
def test_cupy_views_and_streams(cupy):
    base = cupy.arange(48, dtype="f4").reshape(6, 8)
    for view in [base, base.T, base[::-2, 3:], base[:0]] * 2:
        out = cupy.zeros(view.shape, "f4")
        add_one[2, 2](out, view)
        assert (out == view + 1).all()
    cupy.cuda.runtime.deviceSynchronize()
    with cupy.cuda.Stream(non_blocking=True) as side:
        out = cupy.zeros((1, 1), "f4")
        for number, stream in enumerate((0, 0, side, cuda.stream()), 1):
            slow_copy[1, 1, stream](out, cupy.full((1, 1), number, "f4"), ROUNDS)
            assert float((out * 2)[0, 0]) == 2 * number


@pytest.mark.gpu
def test_first_launch_inside_a_pytorch_graph(torch):
    kernel = cuda.jit(add_one.py_func, cache=False)
    values, graph = torch.zeros(4, 4, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kernel[1, 4](values, values)
        kernel[1, 4](values, values)
    del kernel
    gc.collect()
    cuda.synchronize()
    for _ in range(3):
        graph.replay()
    assert (values == 6).all()
