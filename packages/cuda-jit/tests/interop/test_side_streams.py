"""What tests/stand_in shows by the order of the calls, with PyTorch on a GPU."""

import pytest

from cuda_jit import cuda

pytestmark = pytest.mark.gpu


@pytest.fixture
def tensor(torch, fill_late):
    tensor = torch.zeros(32, device="cuda")
    fill_late(tensor, 0)  # a compile would hide a missing wait
    torch.cuda.synchronize()
    return tensor


@pytest.mark.parametrize("make_view", [cuda.as_cuda_array, cuda.from_dlpack])
def test_view_is_read_after_the_launch_that_wrote_it(torch, tensor, fill_late, make_view):
    with torch.cuda.stream(torch.cuda.Stream()):
        view = make_view(tensor)
        fill_late(view, 1)
        assert view.copy_to_host().sum() == 32
        fill_late(view[16:], 2)
        assert tensor.sum().item() == 48


def test_launch_that_names_the_default_stream_ends_with_it(torch, tensor, fill_late):
    for value, default in enumerate([cuda.default_stream(), torch.cuda.default_stream()], 1):
        with torch.cuda.stream(torch.cuda.Stream()):
            fill_late(tensor, value, default)
        default.synchronize()
        assert tensor.cpu().sum() == 32 * value
