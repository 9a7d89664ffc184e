"""What decides the code besides the kernel: our own code, the compilers and the target."""

import contextlib
import functools
import hashlib
import importlib.machinery
import importlib.util
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from cuda_codegen import HOST
from cuda_codegen.embedding import OWN_PACKAGES, toolchain_settings, toolchain_stamps
from cuda_jit.cache.describe import Uncertain, digest

_IMPORTED = time.time_ns()


def _folder(package: str) -> str:
    spec = importlib.util.find_spec(package)
    if not (spec and spec.origin and os.path.isfile(spec.origin)):
        raise Uncertain(f"{package} is not installed as files")
    return os.path.dirname(spec.origin)


def _modules(folder: str) -> Iterator[str]:
    for file in sorted(os.scandir(folder), key=lambda file: file.name):
        if file.name.endswith((".py", ".pyc")):
            yield file.path
        elif file.name != "__pycache__" and file.is_dir():
            yield from _modules(file.path)


@functools.cache
def _own_files() -> list[str]:
    return [path for package in OWN_PACKAGES for path in _modules(_folder(package))]


def _content(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return hashlib.sha256(file.read()).digest()


def _distributions() -> list[str]:
    """Names and versions. Any package may bring a compiler, or an extension that Numba loads by itself."""
    names: set[str] = set()
    for folder in sys.path:
        with contextlib.suppress(OSError):
            names.update(name for name in os.listdir(folder or ".") if name.endswith(".dist-info"))
    return sorted(names)


@functools.cache
def installation() -> str:
    compilers = [os.path.join(_folder(package), "_version.py") for package in ("numba", "llvmlite")]
    files = [_content(path) for path in (*_own_files(), *compilers)]
    machine = importlib.machinery.EXTENSION_SUFFIXES[0]  # which names the system and the processor
    return digest([sys.version, machine, np.__version__, files, _distributions()])


def require_own_code_unchanged() -> None:
    """After an upgrade, a process that is still running holds a mixture of two versions."""
    _require_unchanged_at(len(sys.modules))  # only an import can bring in the new one


def _changed_at(path: str) -> int:
    status = os.stat(path)
    return status.st_mtime_ns if sys.platform == "win32" else status.st_ctime_ns


@functools.cache
def _require_unchanged_at(module_count: int) -> None:
    if any(_IMPORTED < _changed_at(path) <= time.time_ns() for path in _own_files()):
        raise Uncertain("cuda-jit's own files have changed since this process imported them")


@functools.cache
def of_target(target: str) -> list[Any]:
    if target != HOST:
        return [target, *toolchain_settings()]
    import llvmlite.binding as llvm  # which loading host code needs anyway

    return [target, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()]


def tools_used(target: str) -> dict[str, list[int]]:
    """An entry names NVIDIA's tools, since finding them again would take longer than the rest of a hit."""
    return {} if target == HOST else toolchain_stamps()
