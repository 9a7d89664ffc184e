import pickle
import subprocess
import sys

import pytest

import cuda_driver
from cuda_driver import CudaAPIError, check


def test_import_loads_neither_the_bindings_nor_the_driver():
    is_loaded = "'libcuda.so' in open('/proc/self/maps').read()"
    if sys.platform == "win32":
        is_loaded = "bool(ctypes.windll.kernel32.GetModuleHandleW('nvcuda.dll'))"
    script = f"import ctypes, sys, cuda_driver; print('cuda.bindings' in sys.modules, {is_loaded})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False False\n"


@pytest.mark.parametrize(
    ("code", "name", "lost"),
    [
        (1, "CUDA_ERROR_INVALID_VALUE", False),
        (701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", False),
        (700, "CUDA_ERROR_ILLEGAL_ADDRESS", True),
        (710, "CUDA_ERROR_ASSERT", True),
        (716, "CUDA_ERROR_MISALIGNED_ADDRESS", True),
        (719, "CUDA_ERROR_LAUNCH_FAILED", True),
        (123456, "an unknown error", False),
    ],
)
def test_errors_name_the_call_and_the_cause(code, name, lost):
    check(0, "cuLaunchKernel")
    with pytest.raises(CudaAPIError, match=f"cuLaunchKernel failed with {name}") as caught:
        check(code, "cuLaunchKernel")
    assert caught.value.code == code
    assert ("context is lost" in str(caught.value)) == lost


def test_errors_cross_process_boundaries():
    error = pickle.loads(pickle.dumps(CudaAPIError(2, "no room")))
    assert (error.code, error.msg) == (2, "no room")
    assert pickle.loads(pickle.dumps(cuda_driver.NoGpuError("none"))).msg == "none"


def test_hidden_gpus_count_as_none(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    script = "import cuda_driver; cuda_driver.gpus()"
    assert (
        "NoGpuError" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )
