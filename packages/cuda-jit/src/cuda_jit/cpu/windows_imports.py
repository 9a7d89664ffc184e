"""The functions that a kernel's code calls on Windows.

LLVM would take each from the library that was loaded last, and a process often holds several C libraries.
"""

import ctypes
import functools
import struct
from collections.abc import Iterator

import llvmlite.binding as llvm

from cuda_codegen import HostCodeError

_LIBRARIES = ("ucrtbase", "ntdll")  # the second has `__chkstk`, which grows the stack for a large frame
_SYMBOL = struct.Struct("<I2xH16x")  # in ELF: where its name begins, and its section


def _undefined(image: bytes) -> Iterator[str]:
    """LLVM writes code for the running process as ELF, on Windows too."""
    sections = {section.name(): section.data() for section in llvm.ObjectFileRef.from_data(image).sections()}
    names = sections[b".strtab"]
    for start, section in _SYMBOL.iter_unpack(sections[b".symtab"]):
        if start and not section:
            yield names[start : names.index(b"\0", start)].decode()


@functools.cache
def _address(name: str) -> int:
    for library in map(ctypes.CDLL, _LIBRARIES):
        if hasattr(library, name):
            return ctypes.cast(library[name], ctypes.c_void_p).value or 0
    if name.endswith("hf2") or name.startswith("__extendhf"):
        raise HostCodeError("on Windows, float16 on the CPU device needs a processor with F16C")
    raise HostCodeError(f"the kernel needs {name}, which this machine's C library lacks")


def imports_of(image: bytes) -> dict[str, int]:
    """The address of each function that an object file calls."""
    return {name: _address(name) for name in _undefined(image)}
