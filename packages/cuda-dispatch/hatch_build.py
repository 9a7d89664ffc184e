"""Compiles the C++ extension: into a wheel as a hatch hook, or in place when run as a script."""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from setuptools import Distribution, Extension
from setuptools.command.build_ext import build_ext

SOURCE = Path(__file__).resolve().parent / "src"
NATIVE = SOURCE / "cuda_dispatch" / "native"
# For each of setuptools' kinds of compiler.
COMPILE_FLAGS = {
    "unix": ["-std=c++17", "-O2", "-g0", "-fno-plt", "-fvisibility=hidden", "-pthread"],
    "mingw32": ["-std=c++17", "-O2", "-DMS_WIN64"],
    # Without the definition, a mutex crashes beside an older msvcp140.dll that another package has loaded.
    "msvc": ["/std:c++17", "/permissive-", "/EHsc", "/utf-8", "/D_DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR"],
}
LINK_FLAGS = {"unix": ["-pthread"], "mingw32": ["-static"], "msvc": []}


class ParallelBuild(build_ext):
    """Compiles one file on each core. setuptools only builds separate extensions side by side."""

    def build_extension(self, extension: Extension) -> None:
        kind = self.compiler.compiler_type
        if kind == "msvc" and not self.compiler.initialized:
            self.compiler.initialize()  # which two threads must not do at once

        def compile_one(source: str) -> str:
            (compiled,) = self.compiler.compile(
                [source], self.build_temp, include_dirs=[str(NATIVE)], extra_postargs=COMPILE_FLAGS[kind]
            )
            return compiled

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            extension.extra_objects = list(pool.map(compile_one, extension.sources))
        extension.sources, extension.extra_link_args = [], LINK_FLAGS[kind]
        super().build_extension(extension)


def compile_extension(destination: Path) -> Path:
    sources = sorted(map(str, NATIVE.rglob("*.cpp")))
    extension = Extension("cuda_dispatch._native", sources, language="c++")
    command = ParallelBuild(Distribution({"ext_modules": [extension]}))
    if sys.platform == "win32" and "++" in os.environ.get("CXX", ""):  # g++ or clang++, as opposed to cl
        command.compiler = "mingw32"
    with tempfile.TemporaryDirectory() as objects:
        command.build_lib, command.build_temp, command.force = str(destination), objects, True
        command.ensure_finalized()
        command.run()
    return Path(command.get_ext_fullpath(extension.name))


class NativeBuild(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build_data.update(pure_python=False, infer_tag=True)
        if version == "editable":
            compile_extension(SOURCE)
            return
        self.output = tempfile.TemporaryDirectory()
        library = compile_extension(Path(self.output.name))
        build_data["force_include"][str(library)] = f"cuda_dispatch/{library.name}"


if __name__ == "__main__":
    print(compile_extension(SOURCE))
