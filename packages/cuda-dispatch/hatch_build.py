"""Compiles the C++ extension: into a wheel as a hatch hook, or in place when run as a script."""

import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from setuptools import Distribution, Extension

SOURCE = Path(__file__).resolve().parent / "src"
NATIVE = SOURCE / "cuda_dispatch" / "native"


def compile_extension(destination: Path) -> Path:
    extension = Extension(
        "cuda_dispatch._native",
        sources=sorted(map(str, NATIVE.rglob("*.cpp"))),
        include_dirs=[str(NATIVE)],
        extra_compile_args=["-std=c++17", "-O2", "-g0", "-fno-plt", "-fvisibility=hidden", "-pthread"],
        extra_link_args=["-pthread"],
    )
    command = Distribution({"ext_modules": [extension]}).get_command_obj("build_ext")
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
