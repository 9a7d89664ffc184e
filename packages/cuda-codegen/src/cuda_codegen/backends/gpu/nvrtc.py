"""NVRTC, an optional library: CUDA C++ source to PTX or LTO-IR."""

import ctypes
import functools
import os
import re
import urllib.parse
import warnings

from cuda_codegen.backends.gpu import nvvm, toolkit
from cuda_codegen.errors import NvrtcError
from cuda_codegen.linking.linkable import INCLUDE, LinkableCode
from cuda_codegen.support import timing


def strings(items: list[bytes]) -> "ctypes.Array[ctypes.c_char_p]":
    return (ctypes.c_char_p * len(items))(*items)


def read(library: ctypes.CDLL, getter: str, handle: ctypes.c_void_p) -> bytes:
    """The output that NVIDIA's libraries give through a pair of functions, `<getter>Size` and `<getter>`."""
    size = ctypes.c_size_t()
    getattr(library, f"{getter}Size")(handle, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value + 1)
    getattr(library, getter)(handle, buffer)
    return buffer.raw[:-1]


def release_of(library: ctypes.CDLL, getter: str) -> toolkit.Release:
    major, minor = ctypes.c_int(), ctypes.c_int()
    getattr(library, getter)(ctypes.byref(major), ctypes.byref(minor))
    return toolkit.Release(major.value, minor.value)


@functools.cache
def _warn_once(name: str, log: str) -> None:
    warnings.warn(f"NVRTC log messages from {name}:\n{log}", stacklevel=1)


def _in_ascii(name: bytes) -> bytes:
    return urllib.parse.quote(name, safe=bytes(range(128))).encode()


def _including(aliases: dict[bytes, bytes], text: bytes) -> bytes:
    def renamed(line: re.Match[bytes]) -> bytes:
        return line[0].replace(line[1], aliases.get(line[1], line[1]))

    return INCLUDE.sub(renamed, text)


@functools.lru_cache(maxsize=64)
@timing.stage("NVRTC")
def compile_source(source: LinkableCode, target: str, flags: tuple[str, ...], lto: bool) -> bytes:
    library, program = toolkit.optional_library("NVRTC"), ctypes.c_void_p()
    # Without the source's folder, every header of the user's is one that the cache's key holds.
    options = [nvvm.virtual(target), "-rdc=true", "--no-source-include", *flags, *["-dlto"] * lto]
    options += [f"-I{folder}" for folder in toolkit.include_folders()]
    # On Windows, NVRTC finds a header only if its name is ASCII.
    aliases = {os.fsencode(name): _in_ascii(os.fsencode(name)) for name, _ in source.headers}
    contents = strings([_including(aliases, content) for _, content in source.headers])
    names = strings(list(aliases.values()))
    given = _including(aliases, source.frozen().data), os.fsencode(source.name), len(names), contents, names
    if code := library.nvrtcCreateProgram(ctypes.byref(program), *given):
        raise NvrtcError(f"NVRTC cannot read {source.name}: error {code}")
    try:
        failed = library.nvrtcCompileProgram(program, len(options), strings(list(map(os.fsencode, options))))
        said = read(library, "nvrtcGetProgramLog", program).rstrip(b"\0")
        for name, alias in aliases.items():
            said = said.replace(alias, name)
        log = said.decode(errors="replace").strip()
        if failed:
            raise NvrtcError(f"NVRTC Compilation failure in {source.name}:\n{log}")
        if log:
            _warn_once(source.name, log)
        return read(library, "nvrtcGetLTOIR", program) if lto else read(library, "nvrtcGetPTX", program)[:-1]
    finally:
        library.nvrtcDestroyProgram(ctypes.byref(program))
