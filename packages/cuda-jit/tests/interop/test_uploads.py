"""A small upload may return before its last bytes are on the device. No program can tell."""

import numpy as np
import pytest

from cuda_jit import cuda

pytestmark = pytest.mark.parametrize("size", [128, 100_000, 1_000_000])


@cuda.jit
def note_last(seen, turn, values):
    seen[turn] = values[-1]


@cuda.jit
def set_last(values, value):
    values[-1] = value


@pytest.mark.parametrize("route", ["launch", "view", "earlier view", "interface", "dlpack"])
def test_any_stream_sees_an_upload_at_once(side, size, route):
    seen = cuda.device_array(30)
    for turn in range(len(seen)):
        array = cuda.device_array(size)
        earlier = array[:] if route == "earlier view" else None
        array.copy_to_device(np.full(size, turn + 1.0))
        given = {
            "launch": lambda a, view: a,
            "view": lambda a, view: a[1:],
            "earlier view": lambda a, view: view,
            "interface": lambda a, view: cuda.from_cuda_array_interface(a.__cuda_array_interface__, a),
            "dlpack": lambda a, view: cuda.from_dlpack(a),
        }[route](array, earlier)
        note_last[1, 1, side](seen, turn, given)
        side.synchronize()
    assert seen.copy_to_host().tolist() == list(range(1, 31))


def test_an_upload_never_reaches_the_next_owner_of_its_block(side, size):
    host = np.zeros(size)
    for turn in range(1, 30):
        cuda.to_device(host)
        array = cuda.device_array(size)
        set_last[1, 1, side](array, turn)
        cuda.synchronize()
        assert array[-1] == turn


@pytest.mark.parametrize("make", [np.empty, cuda.pinned_array, cuda.mapped_array, cuda.managed_array])
def test_an_upload_follows_earlier_work_and_is_done_with_its_source(fill_late, size, make):
    flag, host, array = cuda.mapped_array(1), np.asarray(make(size)), cuda.device_array(size)
    flag[0], host[:] = 0, 1
    fill_late(flag, 5)
    array.copy_to_device(host)
    finished = flag[0]
    host[::-1] = 2
    assert finished == 5
    assert (array.copy_to_host() == 1).all()


@pytest.mark.gpu
def test_an_upload_is_in_place_for_a_capture_that_pytorch_began(torch, size):
    seen, graph, stream = torch.zeros(1, device="cuda"), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    note_last[1, 1](seen, 0, cuda.device_array(size))
    cuda.synchronize()
    with torch.cuda.stream(stream):
        array = cuda.to_device(np.full(size, 7.0))
        graph.capture_begin()
        note_last[1, 1](seen, 0, array)
        graph.capture_end()
        graph.replay()
        assert seen.item() == 7
