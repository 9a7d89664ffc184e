import threading

import numpy as np
import pytest

from cuda_jit import cuda


@pytest.fixture
def allocations(monkeypatch):
    """The sizes that the driver is asked for, starting from an empty pool."""
    context, sizes = cuda.current_context(), []
    context.reset()
    allocate = context.device.allocate
    monkeypatch.setattr(context.device, "allocate", lambda *args: sizes.append(args[1]) or allocate(*args))
    return sizes


@pytest.fixture
def manager():
    cuda.current_context().reset()
    yield cuda.set_memory_manager
    cuda.set_memory_manager(None)


@cuda.jit
def fill(out, value):
    for i in range(out.size):
        out[i] = value


def test_blocks_that_no_work_uses_are_reused_at_once(allocations):
    for size in range(1, 60):
        assert cuda.to_device(np.full(size, size)).copy_to_host().sum() == size * size
    assert allocations == [512]
    cuda.current_context().get_memory_info()  # which empties the pool
    cuda.device_array(1)
    assert allocations == [512, 512]


def test_launches_on_the_default_stream_need_no_wait_for_the_device(allocations, monkeypatch):
    fill[1, 1](cuda.device_array(8), 0)
    monkeypatch.setattr(cuda.current_context().device, "synchronize", pytest.fail)
    for value in range(1500):
        array = cuda.device_array(8)
        fill[1, 1](array, value)
        assert array.copy_to_host()[7] == value
    assert len(allocations) < 100


def test_an_algorithm_with_out_needs_no_wait_for_the_device(allocations, monkeypatch):
    items = cuda.to_device(np.ones(8))
    cuda.algorithms.scan(items)
    monkeypatch.setattr(cuda.current_context().device, "synchronize", pytest.fail)
    for _ in range(1500):
        assert cuda.algorithms.scan(items, out=cuda.device_array(8)).copy_to_host()[7] == 8
    assert len(allocations) < 100


@pytest.mark.parametrize("use", ["launch", "view", "interface", "dlpack"])
def test_a_block_that_another_stream_may_use_waits_for_the_device(allocations, side, use):
    fill[1, 1](cuda.device_array(999), 0)
    array = cuda.device_array(8)
    {
        "launch": lambda a: fill[1, 1, side](a, 1),
        "view": lambda a: a[1:],
        "interface": lambda a: a.__cuda_array_interface__,
        "dlpack": lambda a: a.__dlpack__(),
    }[use](array)
    del array, allocations[:]
    kept = [cuda.device_array(8)]
    cuda.synchronize()
    kept.append(cuda.device_array(8))
    assert allocations == [512]


@pytest.mark.parametrize("late_on_default", [False, True])
def test_late_work_never_reaches_the_next_owner(fill_late, side, late_on_default):
    late, early = (0, side) if late_on_default else (side, 0)
    fill[1, 1](cuda.device_array(8), 0)
    cuda.current_context().reset()
    for _ in range(2):
        fill_late(cuda.device_array(8), -1, late)
    for _ in range(70):  # enough for an event, and for a look at it
        fill[1, 1](cuda.device_array(8), -2)
    kept = [cuda.device_array(8) for _ in range(60)]
    for value, array in enumerate(kept):
        fill[1, 1, early](array, value)
    cuda.synchronize()
    assert [array.copy_to_host()[0] for array in kept] == list(range(60))


def test_threads_never_share_a_block():
    wrong = []

    def churn(value):
        for size in range(1, 300):
            array = cuda.device_array(size)
            fill[1, 1](array, value)
            wrong.extend(item for item in array.copy_to_host() if item != value)

    threads = [threading.Thread(target=churn, args=(value,)) for value in range(3)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert not wrong


def test_running_out_collects_and_trims_before_it_raises(monkeypatch):
    context, live = cuda.current_context(), {}
    context.reset()
    allocate, release = context.device.allocate, context.device.release

    def scarce(kind, size):
        if sum(live.values()) + size > 2**20:
            raise cuda.CudaAPIError(2, "out of memory")
        live[pointer := allocate(kind, size)] = size
        return pointer

    monkeypatch.setattr(context.device, "allocate", scarce)
    monkeypatch.setattr(context.device, "release", lambda *args: live.pop(args[1], 0) * 0 or release(*args))
    cycle = [cuda.device_array(300_000, np.uint8)]
    cycle.append(cycle)
    cuda.device_array(500_000, np.uint8)
    del cycle
    kept = cuda.device_array(900_000, np.uint8)
    with pytest.raises(cuda.CudaAPIError, match=r"400,000 bytes of device memory requested.* free"):
        cuda.device_array(400_000, np.uint8)
    assert list(live) == [kept.pointer]


def test_an_external_manager_serves_and_gets_its_memory_back(manager, fill_late):
    arena, live = cuda.device_array(4096, np.uint8), set()

    class Arena(cuda.HostOnlyCUDAMemoryManager):
        interface_version = 1

        def memalloc(self, size):
            live.add(offset := max(live, default=-256) + 256)
            pointer = arena.pointer + offset
            return cuda.MemoryPointer(self.context, pointer, size, finalizer=lambda: live.remove(offset))

    cuda.device_array(4)  # a spare block, which the pool must not offer now
    manager(Arena)
    array = cuda.to_device(np.arange(4.0))
    assert (array.pointer, array[3], live) == (arena.pointer, 3, {0})
    fill_late(array, 1)
    del array
    assert live == (set() if arena.context.device.is_cpu else {0})
    cuda.synchronize()
    assert not live
    with pytest.raises(RuntimeError, match="version 1 required"):
        manager(type("Newer", (Arena,), {"interface_version": 2}))


def test_sharing_pytorchs_pool(torch, manager, on_cpu):
    manager(cuda.TorchMemoryManager)
    before = torch.cuda.memory_allocated()
    array = cuda.to_device(np.arange(1024.0))
    assert array[1000] == 1000
    assert torch.cuda.memory_allocated() - before == (0 if on_cpu else 8192)


@pytest.mark.gpu
def test_sharing_cupys_pool(cupy, manager):
    manager(cuda.CuPyMemoryManager)
    before = cupy.get_default_memory_pool().used_bytes()
    array = cuda.to_device(np.arange(1024.0))
    assert (array[1000], cupy.get_default_memory_pool().used_bytes() - before) == (1000, 8192)


def test_the_setting_names_a_manager(run_script, tmp_path):
    (tmp_path / "plugin.py").write_text(
        "from cuda_jit import cuda\nclass _numba_memory_manager(cuda.CuPyMemoryManager):\n"
        "    def memalloc(self, size):\n        raise ValueError(f'asked for {size}')"
    )
    code = """
        try:
            cuda.device_array(3)
        except ValueError as error:
            print(error)
    """
    assert run_script(code, NUMBA_CUDA_MEMORY_MANAGER=" plugin ") == "asked for 24"
    assert "it must be default, cupy, torch or" in run_script(code, NUMBA_CUDA_MEMORY_MANAGER="absent")
