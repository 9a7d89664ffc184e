import gc
import threading
import weakref

import numpy as np
import pytest

from cuda_jit import cuda


def step(out, values, amount):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = 2 * values[i] + amount


advance = cuda.jit(step)


def zeros():
    return cuda.to_device(np.zeros(4))


def test_capture_runs_nothing_and_replay_keeps_the_order(side):
    a, first_seen_here, marker = zeros(), cuda.jit(step, cache=False), cuda.event(timing=False)
    advance[1, 4](a, a, 0)
    with cuda.graph() as graph:
        scratch = cuda.device_array(4)
        first_seen_here[1, 4](scratch, a, 1)
        marker.record()
        marker.wait(side)
        advance[1, 4, side](a, scratch, 1)
        a[::3] = a[::-3]
        scratch[1:] = 100
    watch = weakref.ref(scratch)
    del scratch, first_seen_here
    gc.collect()
    assert a.copy_to_host().tolist() == [0] * 4
    graph.replay()
    cuda.synchronize()
    graph.replay(side)
    side.synchronize()
    assert a.copy_to_host().tolist() == [15] * 4
    assert watch().copy_to_host().tolist() == [7, 100, 100, 100]
    graph.close()
    assert watch() is None
    with pytest.raises(cuda.CaptureError, match="closed"):
        graph.replay()


@pytest.mark.parametrize("make", [cuda.pinned_array, np.empty])
def test_host_copies_happen_at_each_replay(make):
    source, result = make(4), make(4)
    with cuda.graph() as graph:
        a = cuda.to_device(source)
        advance[1, 4](a, a, 1)
        a.copy_to_host(result)
    for value in (1, 5):
        source[:] = value
        graph.replay()
        cuda.synchronize()
        assert result.tolist() == [2 * value + 1] * 4


def test_refused_operations_name_themselves_and_the_capture_goes_on(side):
    a, outside = zeros(), cuda.event()
    with cuda.graph() as graph:
        for name, operation in {
            "Waiting for the device": cuda.synchronize,
            "Waiting for a stream": side.synchronize,
            "stream.query": side.query,
            "callback": lambda: side.add_callback(print),
            "timing=True": outside.record,
            "recorded outside": outside.wait,
            "copy_to_host": a.copy_to_host,
            "Reading": lambda: a[0],
            "gaps": lambda: a[::2].copy_to_host(np.empty(2)),
            "host array": lambda: advance[1, 4](a, np.ones(4), 1),
            "debug=True": lambda: cuda.jit(step, debug=True, opt=False)[1, 4](a, a, 1),
            "another graph": cuda.graph().__enter__,
        }.items():
            with pytest.raises(cuda.CaptureError, match=name):
                operation()
        with pytest.raises(cuda.LaunchError):
            advance[1, 4096](a, a, 1)
        advance[1, 4](a, a, 1)
    graph.replay()
    assert a.copy_to_host().tolist() == [1] * 4


def test_an_exception_abandons_the_capture():
    a = zeros()
    with pytest.raises(KeyError), cuda.graph() as graph:
        advance[1, 4](a, a, 1)
        raise KeyError
    with pytest.raises(cuda.CaptureError, match="no finished capture"):
        graph.replay()
    advance[1, 4](a, a, 3)
    assert a[0] == 3


def test_graphs_nest_by_replay_and_may_be_empty():
    a = zeros()
    with cuda.graph() as empty:
        pass
    with cuda.graph() as inner:
        advance[1, 4](a, a, 1)
    with cuda.graph() as outer:
        inner.replay(), empty.replay(), inner.replay()
    del inner
    empty.replay(), outer.replay()
    assert a[0] == 3


def test_another_threads_work_is_not_captured():
    a, b = zeros(), zeros()

    def work():
        advance[1, 4](b, b, 5)
        cuda.synchronize()

    with cuda.graph() as graph:
        advance[1, 4](a, a, 1)
        (thread := threading.Thread(target=work)).start()
        thread.join()
    graph.replay(), graph.replay()
    assert (a[0], b[0]) == (3, 5)


def test_tensors_are_captured_and_kept(torch, place):
    out = torch.zeros(4, device=place)
    with cuda.graph() as graph:
        advance[1, 4](out, torch.full((4,), 3.0, device=place), 1)
    litter = [torch.zeros(4, device=place) for _ in range(8)]
    graph.replay()
    assert (out.tolist(), sum(litter).sum()) == ([7] * 4, 0)


@pytest.mark.gpu
def test_allocating_and_dropping_never_disturb_pytorchs_capture(torch, fill_late, side):
    def churn():
        for _ in range(40):
            assert cuda.device_array(2**20).pointer  # 320 MB that only a wait for the device could recycle
            cuda.pinned_array(1)
        side.retain(object())

    out, graph = torch.zeros(4, dtype=torch.float64, device="cuda"), torch.cuda.CUDAGraph()
    fill_late(cuda.as_cuda_array(zeros()), 1, side)
    with torch.cuda.graph(graph):
        scratch = cuda.device_array(4)
        advance[1, 4](scratch, out, 1)
        advance[1, 4](out, scratch.copy(stream=torch.cuda.current_stream()), 1)
        del scratch
        churn()
        (thread := threading.Thread(target=churn)).start()
        thread.join()
    graph.replay(), graph.replay()
    assert out.tolist() == [15] * 4


@pytest.mark.gpu
@pytest.mark.parametrize("non_blocking", [False, True])
def test_reusing_launched_blocks_never_disturbs_cupys_capture(cupy, non_blocking):
    out, stream = cupy.zeros(4), cupy.cuda.Stream(non_blocking=non_blocking)
    with stream:
        advance[1, 4](out, out, 1)
    stream.synchronize()
    for array in [zeros() for _ in range(80)]:  # enough to be worth an event
        advance[1, 4](array, array, 1)
    with stream:
        stream.begin_capture(cupy.cuda.runtime.streamCaptureModeGlobal)
        advance[1, 4](out, out, 1)
        kept = [cuda.device_array(4) for _ in range(200)]
        stream.end_capture().launch(stream)
    stream.synchronize()
    assert (out.tolist(), len({array.pointer for array in kept})) == ([3] * 4, 200)


@pytest.mark.gpu
def test_pytorchs_graph_keeps_our_arrays_for_as_long_as_it_lives(torch):
    out, graph = torch.zeros(4, dtype=torch.float64, device="cuda"), torch.cuda.CUDAGraph()
    values = cuda.to_device(np.ones(4))
    with torch.cuda.graph(graph):
        advance[1, 4](out, values, 1)
    watch = weakref.ref(values)
    del values
    cuda.synchronize()
    graph.replay()
    assert (out.tolist(), watch() is None) == ([3] * 4, False)
    del graph
    for _ in range(200):  # the driver lets go on a thread of its own
        cuda.synchronize()
        if watch() is None:
            break
        threading.Event().wait(0.01)
    assert watch() is None
