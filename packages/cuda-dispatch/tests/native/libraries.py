"""Builds the tests' C++ libraries: the stand-in driver, and kernels for the CPU device.

They are built with CXXFLAGS, through which tools/test-sanitized has the sanitizers watch them too. Where
the tests run without a compiler, as under Wine, BUILT_TEST_LIBRARIES names a folder that has them.
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
NATIVE = HERE.parents[1] / "src/cuda_dispatch/native"
SOURCES = {"stand_in": HERE / "stand_in/driver.cpp", "kernels": HERE / "kernels.cpp"}


def build(name, folder, compiler, for_windows):
    if for_windows:
        library = folder / f"{name}.dll"
        flags = ["-static", "-Wl,--export-all-symbols"]
    else:
        library = folder / f"{name}.so"
        flags = ["-fPIC", "-pthread", "-Wl,-Bsymbolic", "-ldl"]
    flags += shlex.split(os.environ.get("CXXFLAGS", ""))
    command = [compiler, "-std=c++20", "-shared", f"-I{NATIVE}", SOURCES[name], *flags, "-o", library]
    subprocess.run(command, check=True)
    return library


def library(name, tmp_path_factory):
    """The path of "stand_in" or "kernels"."""
    folder = tmp_path_factory.mktemp(name)
    if sys.platform != "win32":
        return build(name, folder, os.environ.get("CXX", "g++"), for_windows=False)
    if built := os.environ.get("BUILT_TEST_LIBRARIES"):
        return Path(shutil.copy(Path(built, f"{name}.dll"), folder))
    if not shutil.which("g++"):
        import pytest

        pytest.skip("needs MinGW's g++")
    return build(name, folder, "g++", for_windows=True)


if __name__ == "__main__":  # with a compiler for Windows, and the folder for BUILT_TEST_LIBRARIES
    for each in SOURCES:
        build(each, Path(sys.argv[2]), sys.argv[1], for_windows=True)
