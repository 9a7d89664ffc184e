"""Launches under autograd and torch.compile."""

import gc
import math
import weakref
from typing import NamedTuple

import numpy as np
import pytest

from cuda_jit import cuda

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture
def new():
    device = "cpu" if cuda.get_current_device().is_cpu else "cuda"
    torch.manual_seed(0)
    return lambda *shape: torch.rand(shape, dtype=torch.float64, device=device, requires_grad=True)


@cuda.jit(differentiable=True)
def mix(y, x, weight):
    i = cuda.grid(1)
    if i < len(y):
        for k in range(x.shape[1]):
            y[i] = math.sin(y[i] * x[i, k]) + weight[k]


@cuda.jit
def scale(out, x, factor=2):
    i = cuda.grid(1)
    if i < len(out):
        out[i] = factor * x[i]


def whole(x, weight):
    y = x[:, 0] * 2
    mix[1, 8](y, x, weight)
    return y.cumsum(0)


def views(x, weight):
    both = x * 1
    mix[1, 8](both[:, 0], both[:, 1:], weight[:1].expand(2))
    mix[1, 8](both[1], x.T[:, :2], weight)
    return both


def constant_output(x, weight):
    y = x.new_ones(4)
    mix[1, 8](y, x.detach() * 0 + 1, weight)
    mix[1, 8](y, x, cuda.to_device(np.ones(3)))
    return y


@pytest.mark.parametrize("function", [whole, views, constant_output])
def test_gradcheck(function, new):
    assert torch.autograd.gradcheck(function, (new(4, 3), new(3)), nondet_tol=1e-12)


def test_checkpointing(new):
    from torch.utils.checkpoint import checkpoint

    inputs = new(4, 3), new(3)
    found = torch.autograd.grad(checkpoint(whole, *inputs, use_reentrant=False).sum(), inputs)
    torch.testing.assert_close(found, torch.autograd.grad(whole(*inputs).sum(), inputs))


def test_what_autograd_refuses(new):
    x, weight, leaf = new(4, 3), new(3), new(4)
    with pytest.raises(RuntimeError, match="leaf Variable"):
        mix[1, 8](leaf, x, weight)
    with pytest.raises(cuda.GradientError, match="no tensor"):
        mix[1, 8](cuda.device_array(4), x, weight)
    with torch.no_grad():
        mix[1, 8](leaf, x, weight)
    y = whole(x, later := weight * 1)
    later += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()
    (first,) = torch.autograd.grad(whole(x, weight).square().sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="differentiate twice"):
        first.sum().backward()


def test_a_result_is_freed_without_the_collector(new):
    y = new(4) * 1
    mix[1, 8](y, new(4, 3), new(3))
    cuda.synchronize()
    gc.disable()
    try:
        alive = weakref.ref(y)
        del y
        assert alive() is None
    finally:
        gc.enable()


def test_only_the_tensors_that_are_written_get_a_new_version(new):
    @cuda.jit
    def stream(out, x, hinted):
        out[0] = x[0] + cuda.ldcs(hinted, 0)

    out, x, hinted = (new(2).detach() for _ in range(3))
    for launches in (1, 2, 3):
        stream[1, 1](out, x, hinted)
        assert (out._version, x._version, hinted._version) == (launches, 0, 0)
    stream[1, 1](cuda.as_cuda_array(x)[1:], out, hinted)
    cuda.as_cuda_array(x).copy_to_device(np.zeros(2))
    assert x._version == 2
    with torch.inference_mode():
        stream[1, 1](torch.zeros_like(out), x, hinted)


def test_a_write_to_a_saved_tensor_is_noticed(new):
    y = new(4).exp()
    scale[1, 4](y, y)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_kernels_in_a_function_and_in_an_optimiser(new):
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            scale[1, 4](out := torch.empty_like(x), x)
            ctx.save_for_backward(x, out)
            return out

        @staticmethod
        def backward(ctx, gradient):
            scale[1, 4](out := torch.empty_like(ctx.saved_tensors[1]), gradient)
            return out

    x = new(4)
    for _ in range(2):
        Double.apply(x).sum().backward()
        scale[1, 4](x, x.grad, 0.5)
    assert x.tolist() == [2] * 4


def test_a_tape_over_tensors(new):
    y, x, weight = (each.detach() for each in (new(4), new(4, 3), new(3)))
    expected = torch.autograd.functional.vjp(lambda w: (mix[1, 8](z := y.clone(), x, w), z.sum())[1], weight)[
        1
    ]
    with cuda.Tape() as tape:
        mix[1, 8](y, x, weight)
    torch.testing.assert_close(torch.from_dlpack(tape.gradient(y, weight)), expected)
    x += 1
    with pytest.raises(cuda.GradientError, match="the argument 'x' of mix"):
        tape.gradient(y, weight)


def compiled(function, **options):
    return torch.compile(function, backend="aot_eager", fullgraph=True, **options)


class Pair(NamedTuple):
    values: object
    factor: float


def test_launches_in_a_full_graph(new):
    table, ready, for_all = cuda.to_device(np.arange(4.0)), scale[1, 4], scale.forall(4)

    @cuda.jit
    def unpack(out, pair, shift):
        out[cuda.grid(1)] = pair.values[cuda.grid(1)] * pair.factor + shift

    def model(x):
        outs = [torch.empty_like(x) for _ in range(5)]
        scale[(1, 1), 4](outs[0], x + 1, factor=0.5)
        scale.forall(len(x))(outs[1], table)
        ready(outs[2], outs[0])
        for_all(outs[2], outs[2])
        unpack[1, 4](outs[3], Pair(x, 3.0), np.float32(2))
        scale[1, 4](outs[4], x)
        scale[1, 4](outs[4][2:], outs[4][:2])
        return torch.stack(outs)

    x = new(4).detach()
    torch.testing.assert_close(compiled(model)(x), model(x))
    assert x._version == 0


def test_a_graph_serves_other_sizes_but_not_other_kernels(new):
    @cuda.jit
    def negate(out, x, factor):
        i = cuda.grid(1)
        if i < len(out):
            out[i] = -x[i]

    def model(kernel, x, factor):
        kernel[(len(x) + 3) // 4, 4](x, x, factor)

    run = compiled(model, dynamic=True)
    for kernel, size, factor, expected in (
        (scale, 5, 2, 2),
        (scale, 9, 3, 3),
        (negate, 9, 3, -1),
        (scale, 7, 0.5, 0.5),
    ):
        run(kernel, x := new(size).detach().fill_(1), factor)
        assert x.tolist() == [expected] * size


def test_gradients_through_a_compiled_function(new):
    inputs = new(4, 3), new(3)
    found, expected = (
        torch.autograd.grad(each(*inputs).square().sum(), inputs) for each in (compiled(whole), whole)
    )
    torch.testing.assert_close(found, expected)


def test_derivatives_that_kernels_lack_are_errors(new):
    x, weight = new(4, 3), new(3)
    (slopes,) = torch.autograd.grad(whole(x, weight).sum(), weight, create_graph=True)
    with pytest.raises(RuntimeError, match="differentiate twice"):
        (slopes.sum() + weight.sum()).backward()
    forward = torch.autograd.forward_ad
    with forward.dual_level(), pytest.raises(cuda.GradientError, match="forward-mode"):
        whole(x.detach(), forward.make_dual(weight.detach(), torch.ones_like(weight)))
    with pytest.raises(TypeError, match=r"torch\.func"):
        torch.func.grad(lambda x: whole(x, weight).sum())(x)


def test_a_ufunc_as_an_argument_in_a_graph(new):
    @cuda.jit
    def apply(x, function):
        x[0] = function(x[0])

    x = new(1).detach()
    expected = x.tanh()
    compiled(lambda x: apply[1, 1](x, np.tanh))(x)
    torch.testing.assert_close(x, expected)


@pytest.mark.parametrize("differentiable", [False, True])
def test_a_kernel_that_has_run_refuses_a_view_with_no_memory(differentiable, new):
    launch = cuda.jit(scale.py_func, differentiable=differentiable)[1, 4]
    out, x = new(3).detach(), new(4).detach()
    launch(out, x[1:])
    with pytest.raises(TypeError, match=r"argument 'x'.*torch\.func"):
        torch.func.functionalize(lambda x: launch(out, x[1:]))(x)
    with pytest.raises(ValueError, match="argument 'x': the tensor has no memory"):
        launch(out, torch._efficientzerotensor(4, dtype=x.dtype, device=x.device)[1:])
    torch.testing.assert_close(out, 2 * x[1:])


class Pull(NamedTuple):
    rate: float
    towards: object


@cuda.jit
def relax(after, before, pull):
    i = cuda.grid(1)
    after[i] = before[i] + pull.rate * math.sin(pull.towards[i] - before[i])


def test_a_tape_holds_and_watches_the_tensors_of_repeated_launches(new):
    start, towards = new(4), new(4)
    expected, states = start, [start.detach()]
    with cuda.Tape() as tape:
        for step in range(4):
            states.append(torch.empty_like(states[0]))
            relax[1, 4](states[-1], states[-2], Pull(0.1 * step, towards.detach()))
            expected = expected + 0.1 * step * torch.sin(towards - expected)
    assert [state._version for state in states[1:]] == [1] * 4
    last, needed = states[-1], weakref.ref(states[-2])
    del states
    found = tape.gradient(last, [start, towards])
    torch.testing.assert_close(
        tuple(map(torch.from_dlpack, found)), torch.autograd.grad(expected.sum(), [start, towards])
    )
    needed().zero_()
    with pytest.raises(cuda.GradientError, match="the argument 'before' of relax"):
        tape.gradient(last, start)
    del tape
    cuda.synchronize()
    gc.collect()
    assert needed() is None


def test_a_warning_names_the_launch_once_dynamo_is_loaded(new):
    pytest.importorskip("torch._dynamo")

    @cuda.jit
    def clear(x):
        x[0] = 0

    for _ in range(2):  # the first launch on a tensor introduces kernels to Dynamo
        with pytest.warns(Warning, match="Grid size") as caught:
            cuda.jit(clear.py_func)[1, 1](new(1))
        assert [each.filename for each in caught if "Grid size" in str(each.message)] == [__file__]
