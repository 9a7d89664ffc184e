"""Finds NVIDIA's tools, in its wheels or in a CUDA toolkit.

libNVVM, libdevice and ptxas come from one release, since ptxas cannot read the PTX of a newer one.
"""

import contextlib
import ctypes
import functools
import os
import re
import site
import sys
from collections.abc import Iterator
from typing import NamedTuple, Self

from cuda_codegen.errors import ToolchainError

_REMEDY = "install nvidia-cuda-nvcc-cu12, or set CUDA_HOME to a CUDA toolkit"
_OPTIONAL = {
    "nvdisasm": "nvidia-cuda-nvdisasm",
    "NVRTC": "nvidia-cuda-nvrtc-cu12",
    "nvJitLink": "nvidia-nvjitlink-cu12",
}
_SEARCH_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "LD_LIBRARY_PATH")

_WHEELS = ("nvidia/cu13", "nvidia/cuda_nvcc")  # newest first
# Where each tool may lie, within a wheel's folder or a toolkit.
_LINUX_PLACES = {
    "libNVVM": ("lib/libnvvm.so.4", "nvvm/lib64/libnvvm.so.4", "nvvm/lib64/libnvvm.so"),
    "libdevice": ("nvvm/libdevice/libdevice.10.bc",),
    "ptxas": ("bin/ptxas",),
    "nvdisasm": ("bin/nvdisasm",),
    "NVRTC": ("lib/libnvrtc.so.13", "lib64/libnvrtc.so.13"),
    "nvJitLink": ("lib/libnvJitLink.so.13", "lib64/libnvJitLink.so.13"),
}
_WINDOWS_PLACES = {
    "libNVVM": tuple(f"{folder}/nvvm64_40_0.dll" for folder in ("bin/x86_64", "nvvm/bin/x64", "nvvm/bin")),
    "libdevice": ("nvvm/libdevice/libdevice.10.bc",),
    "ptxas": ("bin/ptxas.exe",),
    "nvdisasm": ("bin/nvdisasm.exe",),
    "NVRTC": ("bin/x86_64/nvrtc64_130_0.dll", "bin/x64/nvrtc64_130_0.dll"),
    "nvJitLink": ("bin/x86_64/nvJitLink_130_0.dll", "bin/x64/nvJitLink_130_0.dll"),
}
_PLACES = _WINDOWS_PLACES if sys.platform == "win32" else _LINUX_PLACES
# Without this, each tool that a windowed program starts would open a console.
NO_WINDOW = 0x08000000 if sys.platform == "win32" else 0

found: dict[str, list[int]] = {}  # the stamp of each file that this process compiles with


class Release(NamedTuple):
    """A release of CUDA, such as 12.9."""

    major: int
    minor: int

    @classmethod
    def named_in(cls, text: str) -> Self:
        major, minor = re.findall(r"(\d+)\.(\d+)", text)[0]
        return cls(int(major), int(minor))

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


def stamp(path: str) -> list[int]:
    """Changes when the file does, or when a link on the way to it leads elsewhere."""
    status = os.stat(path)
    return [status.st_size, status.st_mtime_ns]


def _noted(path: str) -> str:
    found[path] = stamp(path)
    return path


def toolchain_settings() -> list[str | None]:
    """The values of the variables that steer the search for NVIDIA's tools."""
    return list(map(os.environ.get, _SEARCH_VARIABLES))


def toolchain_stamps() -> dict[str, list[int]]:
    """A stamp, as JSON data, of each of NVIDIA's files that this process has compiled with."""
    return dict(found)


def toolchain_unchanged(stamps: dict[str, list[int]]) -> bool:
    """Whether those files are still the same. It is much quicker than finding them again."""
    try:
        return all(stamp(path) == earlier for path, earlier in stamps.items())
    except OSError:
        return False


def _within(root: str, name: str) -> str | None:
    paths = (os.path.join(root, *place.split("/")) for place in _PLACES[name])
    return next(filter(os.path.isfile, paths), None)


def _wheels_disagree(folder: str) -> bool:
    """CUDA 13's libNVVM and ptxas are two wheels that share a folder, and pip may mix their releases."""
    releases = {
        name.partition("-")[0]: Release.named_in(name)
        for name in os.listdir(folder)
        if name.startswith(("nvidia_nvvm-", "nvidia_cuda_nvcc-"))
    }
    return len(releases) == 2 and releases["nvidia_nvvm"] > releases["nvidia_cuda_nvcc"]


def _system_libnvvm() -> str | None:
    from cuda import pathfinder

    try:
        return str(pathfinder.load_nvidia_dynamic_lib("nvvm").abs_path)
    except pathfinder.DynamicLibNotFoundError:
        return None


def _roots() -> Iterator[str]:
    """The folders that may hold a release, the preferred first."""
    folders = [os.path.abspath(folder) for folder in (*sys.path, *site.getsitepackages())]
    for wheel in _WHEELS:
        for folder in folders:
            root = os.path.join(folder, *wheel.split("/"))
            if os.path.isdir(root) and not (wheel == "nvidia/cu13" and _wheels_disagree(folder)):
                yield root
    if sys.platform == "win32" and (conda := os.environ.get("CONDA_PREFIX")):
        yield os.path.join(conda, "Library")
    yield from filter(None, map(os.environ.get, ("CONDA_PREFIX", "CUDA_PATH", "CUDA_HOME")))
    if library := _system_libnvvm():
        yield from (os.path.normpath(os.path.join(library, up)) for up in ("../..", "../../.."))


@functools.cache
def _root() -> str | None:
    """The first folder that has all three of the tools that every kernel needs."""
    needed = "libNVVM", "libdevice", "ptxas"
    return next((root for root in _roots() if all(_within(root, name) for name in needed)), None)


def _of_release(name: str) -> str | None:
    """None leaves the tool to be found alone: a Linux distribution may scatter a release's files."""
    root = _root()
    return _within(root, name) if root else None


@functools.cache
def libnvvm() -> str:
    if not (path := _of_release("libNVVM") or _system_libnvvm()):
        raise ToolchainError(f"libNVVM was not found: {_REMEDY}")
    return _noted(path)


@functools.cache
def libdevice() -> str:
    if path := _of_release("libdevice"):
        return _noted(path)
    from cuda import pathfinder

    try:
        return _noted(pathfinder.find_bitcode_lib("device"))
    except pathfinder.BitcodeLibNotFoundError as error:
        raise ToolchainError(f"libdevice was not found: {_REMEDY}") from error


def _system_program(name: str) -> str | None:
    import shutil

    from cuda import pathfinder

    return pathfinder.find_nvidia_binary_utility(name) or shutil.which(name)


@functools.cache
def program(name: str) -> str:
    if not (path := _of_release(name) or _system_program(name)):
        remedy = _REMEDY if name == "ptxas" else f"install {_OPTIONAL[name]}"
        raise ToolchainError(f"{name} has not been found: {remedy}")
    return _noted(path) if name == "ptxas" else path


@functools.cache
def ask_ptxas(option: str) -> str:
    """What ptxas prints for an option such as `--version`."""
    import subprocess

    return subprocess.check_output([program("ptxas"), option], text=True, creationflags=NO_WINDOW)


@functools.cache
def optional_library(name: str) -> ctypes.CDLL:
    """The library "NVRTC" or "nvJitLink", which only kernels that link other code need."""
    from cuda import pathfinder

    try:
        path = (
            _of_release(name) or pathfinder.load_nvidia_dynamic_lib(name.replace("NVRTC", "nvrtc")).abs_path
        )
    except pathfinder.DynamicLibNotFoundError as error:
        raise ToolchainError(f"{name} has not been found: install {_OPTIONAL[name]}") from error
    if name == "NVRTC":
        # It asks for this library by name alone, which Windows and 13.0's wheel do not look for beside it.
        for entry in os.scandir(os.path.dirname(path)):
            if entry.name.startswith(("nvrtc-builtins64_", "libnvrtc-builtins.so.")):
                ctypes.CDLL(entry.path)
    return ctypes.CDLL(_noted(path))


@functools.cache
def include_folders() -> list[str]:
    """Where CUDA's own headers are, if they are installed."""
    from cuda import pathfinder

    folders = map(pathfinder.find_nvidia_header_directory, ("cudart", "nvcc", "cccl"))
    return list(dict.fromkeys(filter(None, folders)))


def find_toolchain() -> Iterator[tuple[str, str]]:
    """The name and path of each of NVIDIA's tools. For a missing optional one, what to install instead."""
    yield from (("libNVVM", libnvvm()), ("libdevice", libdevice()), ("ptxas", program("ptxas")))
    for name, package in _OPTIONAL.items():
        place = f"not found: install {package}"
        with contextlib.suppress(ToolchainError):
            place = program(name) if name == "nvdisasm" else optional_library(name)._name
        yield name, place
