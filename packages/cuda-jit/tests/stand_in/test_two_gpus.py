import gc
import types

import numpy as np
import pytest

import cuda_driver
from cuda_jit import cuda

MACHINES = ["two_old_gpus"]


def protocol(handle, **more):
    return types.SimpleNamespace(__cuda_stream__=lambda: (0, handle), **more)


@pytest.mark.parametrize("given", [(), (0,), (None,), "another library's"])
def test_event_wait_with_no_stream_holds_the_current_device(driver, given):
    made, ready = driver.work_on(), cuda.event()
    ready.record()
    with cuda.gpus[1]:
        assert not driver.precedes(made, driver.work_on())
        ready.wait(*((protocol(0),) if isinstance(given, str) else given))
        assert driver.precedes(made, driver.work_on())


def test_event_holds_a_default_stream_that_states_its_device(driver):
    made, ready = driver.work_on(), cuda.event()
    ready.record()
    ready.wait(protocol(0, device_index=1))
    with cuda.gpus[1]:
        assert driver.precedes(made, driver.work_on())


@pytest.mark.parametrize("spelling", ["zero", "ours", "external", "another library's"])
def test_stream_waits_for_a_stream_of_another_gpu(driver, spelling):
    waiting = driver.side_stream()
    with cuda.gpus[1]:
        stream = 0 if spelling == "zero" else driver.side_stream()
        made = driver.work_on(stream)
        if spelling == "zero":
            waiting.wait_for(0)
    others = {
        "ours": stream,
        "external": cuda.external_stream(int(stream)),
        "another library's": protocol(int(stream)),
    }
    if spelling in others:
        waiting.wait_for(others[spelling])
    assert driver.precedes(made, driver.work_on(waiting))
    assert cuda.get_current_device().id == 0


def test_copy_between_gpus_is_ordered_on_both(driver):
    source = cuda.to_device(np.arange(8.0))
    made = driver.work_on()
    with cuda.gpus[1]:
        target = cuda.device_array(8)
        target.copy_to_device(source, driver.side_stream())
        copied = driver.last()
    assert driver.precedes(made, copied)
    assert driver.precedes(copied, driver.work_on())
    assert target.copy_to_host().tolist() == list(range(8))


@pytest.mark.parametrize("enter", [cuda.mapped, cuda.pinned], ids=["mapped", "pinned"])
def test_page_locked_block_ends_after_another_gpus_copy(driver, enter):
    host = np.zeros(4096)
    with enter(host), cuda.gpus[1]:
        cuda.to_device(host, cuda.stream())
        copied = driver.last()
    assert driver.is_done(copied)


@pytest.mark.parametrize("kind", ["pinned", "managed"])
def test_memory_that_every_gpu_reaches_is_freed_after_all_their_work(driver, kind):
    memory = cuda.current_context().allocate(64, kind)
    with cuda.gpus[1]:
        cuda.stream().fill(memory.pointer, 0, 64)
    filled = driver.last()
    del memory
    gc.collect()
    cuda.synchronize()
    assert driver.is_done(filled)


def test_empty_array_of_another_gpu_does_not_let_a_full_one_pass(driver):
    empty, full = cuda.device_array(0), cuda.device_array(4)
    with cuda.gpus[1]:
        driver.bump[1, 1](empty)
        with pytest.raises(ValueError, match="on device 0"):
            driver.bump[1, 1](full)


@pytest.mark.parametrize("way", ["directly", "in a tuple", "in a callee"])
def test_captured_array_of_another_gpu_is_refused(driver, way):
    table = cuda.device_array(32)
    tables = (1, table)
    first = cuda.jit(lambda: table[0], device=True)

    def directly(out):
        out[0] = table[0]

    def in_a_tuple(out):
        out[0] = tables[1][0]

    def in_a_callee(out):
        out[0] = first()

    kernel = cuda.jit({"directly": directly, "in a tuple": in_a_tuple, "in a callee": in_a_callee}[way])
    kernel[1, 1](cuda.device_array(1))
    with cuda.gpus[1], pytest.raises(ValueError, match=r"'tables?', which .* captures, is on device 0"):
        kernel[1, 1](cuda.device_array(1))


def test_push_and_pop_nest(driver):
    first, second = (gpu.get_primary_context() for gpu in cuda.gpus)
    second.push()
    first.push()
    with pytest.raises(cuda_driver.CudaDriverError, match="not current"):
        second.pop()
    first.pop()
    assert cuda.device_array(1).device_id == 1
    second.pop()
    assert cuda.current_context() is first


# Peer access cannot be taken back, so only these give it, and only to GPU 0.


def test_peer_access_lets_a_launch_take_another_gpus_array(driver):
    context = cuda.current_context()
    with cuda.gpus[1]:
        peer, theirs = cuda.current_context(), cuda.device_array(4)
    assert [context.can_access_peer(gpu) for gpu in (0, 1, cuda.gpus[1])] == [False, True, True]
    context.enable_peer_access(peer.handle)
    context.enable_peer_access(peer)
    for _ in range(2):
        with cuda.gpus[1]:
            before = driver.work_on()
        driver.bump[1, 4](theirs)
        launched = driver.last()
        theirs.copy_to_host()
        assert driver.precedes(before, launched)
        assert driver.precedes(launched, driver.last())


def test_bad_peers_are_refused(driver):
    context = cuda.current_context()
    with pytest.raises(IndexError, match="no device 2"):
        context.can_access_peer(2)
    with pytest.raises(ValueError, match="not the handle"):
        context.enable_peer_access(1)
    with pytest.raises(cuda_driver.CudaDriverError, match="as a peer"):
        context.enable_peer_access(context)
