"""Device arrays, their memory and their context as Python and other libraries ask about them."""

import ctypes

import numpy as np
import pytest

from cuda_driver import CudaDriverError
from cuda_jit import cuda


@pytest.mark.parametrize("shape", [(), (1,), (1, 1)])
@pytest.mark.parametrize("item", [0, 3, -0.0, np.nan, False])
def test_one_item_gives_its_truth(shape, item):
    assert bool(cuda.to_device(np.full(shape, item))) == bool(item)


def test_any_other_array_is_true_if_it_has_rows():
    truths = [bool(cuda.to_device(np.zeros(shape))) for shape in (0, (0, 3), 2, (1, 2), (1, 0))]
    assert truths == [False, False, True, True, True]


def test_in_looks_at_items():
    matrix = cuda.to_device(np.arange(6).reshape(2, 3))
    assert [value in matrix for value in (0, 4, 6, matrix[1, 1:2])] == [True, True, False, True]
    assert [value in matrix[:, 1] for value in (4, 3)] == [True, False]


def test_address_reads_as_an_integer_and_as_a_pointer():
    array = cuda.device_array(4)[1:]
    memory = array.gpu_data
    for address in (memory.handle, memory.device_pointer, array.device_ctypes_pointer):
        assert int(address) == address.value == ctypes.cast(address, ctypes.c_void_p).value == array.pointer
    assert memory.device_pointer_value == array.pointer
    assert cuda.device_array(0).gpu_data.device_pointer_value is None


def test_interface_of_reordered_fields_gives_only_the_size():
    host = np.zeros(2, "i4,f4")[["f1", "f0"]]
    interface = cuda.to_device(host).__cuda_array_interface__
    assert (interface["typestr"], interface["descr"]) == ("|V8", host.__array_interface__["descr"])


def test_context_and_device_list_give_one_identity():
    identity = cuda.current_context().device.get_device_identity()
    assert identity == cuda.get_current_device().get_device_identity()
    assert identity["pci_bus_id"] == cuda.get_current_device().PCI_BUS_ID


def test_pop_without_a_push_leaves_no_context():
    context = cuda.current_context()
    context.pop()
    assert cuda.gpus.current is None
    with pytest.raises(CudaDriverError, match="not current"):
        context.pop()
    context.push()
    assert cuda.gpus.current == context.device
    assert not context.can_access_peer(context.device.id)


def test_launch_bounds_limit_the_block():
    @cuda.jit(launch_bounds=64)
    def fill(out):
        if cuda.grid(1) < out.size:
            out[cuda.grid(1)] = 1

    out = cuda.to_device(np.zeros(200))
    fill.forall(out.size)(out)
    assert out.copy_to_host().sum() == 200
    for block in (65, (16, 8)):
        with pytest.raises(ValueError, match=r"launch_bounds.*allows 1 to 64"):
            fill[1, block](out)


def test_read_only_memory_map_can_be_mapped(tmp_path):
    @cuda.jit
    def last(values, out):
        out[0] = values[-1]

    np.save(tmp_path / "data.npy", np.arange(4096.0))
    out = cuda.device_array(1)
    with cuda.mapped(np.load(tmp_path / "data.npy", mmap_mode="r")) as mapped:
        last[1, 1](mapped, out)
        assert (mapped[7], out[0]) == (7, 4095)
