"""`cuda-jit info`: what is installed and found, whether a kernel runs, and the remedy for what is wrong."""

import argparse
import importlib
import importlib.metadata
import platform
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import cuda_codegen
import cuda_driver
from cuda_jit import cuda
from cuda_jit.commands import cache as cache

TESTED_NUMBA = "0.68"
OLDEST_DRIVER = (12, 0)
_OURS = ("cuda_jit", "cuda_codegen", "cuda_dispatch", "cuda_driver")
_THEIRS = ("numba", "llvmlite", "numpy", "cuda-bindings", "cuda-pathfinder")


class _Broken(Exception):
    """Says what to do about it."""


def _versions() -> Iterator[str]:
    yield f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    yield ", ".join(f"{name.replace('_', '-')} {importlib.import_module(name).__version__}" for name in _OURS)
    versions = {name: importlib.metadata.version(name) for name in _THEIRS}
    yield ", ".join(f"{name} {version}" for name, version in versions.items())
    if not versions["numba"].startswith(f"{TESTED_NUMBA}."):
        raise _Broken(f"Numba {versions['numba']} is untested: pip install 'numba=={TESTED_NUMBA}.*'")


def _driver() -> Iterator[str]:
    try:
        version = cuda_driver.driver_version()
    except cuda_driver.NoGpuError as error:
        yield str(error)
        yield "Kernels run on the CPU device. For a GPU, install NVIDIA's driver, release 525 or newer."
        return
    except cuda_driver.CudaSupportError as error:
        raise _Broken(f"{error}. Reinstall or update NVIDIA's driver, or set CUDA_JIT_DEVICE=cpu") from None
    yield "for CUDA {}.{}".format(*version)
    if version < OLDEST_DRIVER:
        raise _Broken("the driver is too old: update it to release 525 or newer")


def _devices() -> Iterator[str]:
    for device in cuda.list_devices():
        major, minor = device.compute_capability
        yield f"{device.id}: {device.name}, compute capability {major}.{minor}"


def _compiler() -> Iterator[str]:
    for name, path in cuda_codegen.find_toolchain():
        yield f"{name}: {path}"


def _test_kernel() -> Iterator[str]:
    @cuda.jit(cache=False)
    def square(out: Any) -> None:
        i = cuda.grid(1)
        out[i] = i * i

    out = np.zeros(64, np.int64)
    square[2, 32](out)
    if not np.array_equal(out, np.arange(64) ** 2):
        raise _Broken("it gave a wrong result: please report this output")
    yield f"right, on {cuda.get_current_device().name}"


_SECTIONS: dict[str, Callable[[], Iterator[str]]] = {
    "Versions": _versions,
    "Driver": _driver,
    "Devices": _devices,
    "Compiler": _compiler,
    "Cache": cache.describe,
    "Test kernel": _test_kernel,
}


def _run(arguments: argparse.Namespace) -> int:
    problems = 0
    for title, lines in _SECTIONS.items():
        print(title)
        try:
            with warnings.catch_warnings(action="ignore"):
                for line in lines():
                    print(f"  {line}")
        except Exception as error:  # one broken part must not hide the others
            problems += 1
            print(f"  PROBLEM: {error}")
    return int(problems > 0)


def register(subparsers: Any) -> None:
    subparsers.add_parser("info", help="check the installation and run a test kernel").set_defaults(run=_run)
