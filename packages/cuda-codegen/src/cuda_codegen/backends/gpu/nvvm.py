"""libNVVM: LLVM IR to PTX or LTO-IR."""

import ctypes
import functools
import itertools
import re
from collections.abc import Sequence
from typing import Self

from cuda_codegen.backends.gpu import toolkit
from cuda_codegen.backends.gpu.workarounds.fields import with_fields_in_halves
from cuda_codegen.backends.gpu.workarounds.negations import without_negated_bounds
from cuda_codegen.errors import NvvmError, ToolchainError
from cuda_codegen.ir.gpu_target import HEADER
from cuda_codegen.options import OptionData
from cuda_codegen.support import timing

OLDEST_ARCHITECTURE = 70
# libNVVM holds two compilers: one from LLVM 7, and a newer one for the architectures after this.
_LAST_OF_LLVM_7 = 90
_INVALID_OPTION = 7

Capability = str | Sequence[int | str] | int | float


def architecture(given: Capability) -> str:
    """The name "sm_86" for (8, 6), 86, 8.6, "8.6", "SM_86", "sm86" or "compute_86".

    The letter of code for one GPU or one family stays: (9, 0, "a") is "sm_90a".
    """
    text = str(given)
    if isinstance(given, tuple | list):
        text = ".".join(str(part) for part in given if part is not None)
    spelling = r"(?:sm|compute|cc)?[-_ ]*(\d{1,2})[._]?(\d)[-_. ]*([af]?)"
    if not (match := re.fullmatch(spelling, text.strip().lower())):
        raise ValueError(f"{given!r} is not a compute capability, such as (8, 0), 'sm_80' or 'sm_90a'")
    return f"sm_{int(match[1])}{match[2]}{match[3]}"


def number_of(target: str) -> int:
    """90 for "sm_90" and for "sm_90a"."""
    return int(target.removeprefix("sm_").rstrip("af"))


def virtual(target: str) -> str:
    """The flag that asks libNVVM or NVRTC for this architecture's PTX."""
    return f"-arch=compute_{target.removeprefix('sm_')}"


@functools.cache
def knows(target: str) -> bool:
    """Whether libNVVM knows this architecture, and so the ptxas of its release."""
    with _Program([HEADER]) as program:
        return program.status("nvvmVerifyProgram", [virtual(target)]) != _INVALID_OPTION


def require_known(target: str) -> None:
    if nearest_architecture(target) != target:
        raise ToolchainError(
            f"the compiler, of CUDA {release()}, cannot make machine code for {target}: "
            "if that is a newer GPU, install nvidia-cuda-nvcc"
        )


def nearest_architecture(target: str) -> str:
    """The newest architecture that the compiler knows and whose PTX runs on `target`."""
    candidates = [f"sm_{number}" for number in range(number_of(target), OLDEST_ARCHITECTURE - 1, -1)]
    if candidates and target not in candidates:  # it has a letter, so no other will do
        if knows(target):
            return target
        raise ToolchainError(f"the compiler, of CUDA {release()}, does not know {target}")
    if nearest := next(filter(knows, candidates), None):
        return nearest
    oldest = next(filter(knows, (f"sm_{number}" for number in itertools.count(OLDEST_ARCHITECTURE))))
    raise ToolchainError(f"{target} is too old: the oldest architecture is {oldest}")


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(toolkit.libnvvm())


@functools.cache
def _libdevice() -> bytes:
    with open(toolkit.libdevice(), "rb") as file:
        return file.read()


@functools.cache
def ir_version() -> tuple[int, ...]:
    """libNVVM's major and minor versions of the IR, and then of its debug information."""
    numbers = [ctypes.c_int() for _ in range(4)]
    _library().nvvmIRVersion(*map(ctypes.byref, numbers))
    return tuple(number.value for number in numbers)


def _with_version(module: str) -> str:
    numbers = ", ".join(f"i32 {number}" for number in ir_version())
    return f"{module}\n!nvvmir.version = !{{!999999}}\n!999999 = !{{{numbers}}}\n"


class _Program:
    """libNVVM's handle on some modules, which lasts for a `with` block."""

    def __init__(self, modules: Sequence[str]) -> None:
        self._modules, self._handle = modules, ctypes.c_void_p()

    def __enter__(self) -> Self:
        _library().nvvmCreateProgram(ctypes.byref(self._handle))
        for module in self._modules:
            self.add("nvvmAddModuleToProgram", _with_version(module).encode(), b"cuda_jit")
        return self

    def __exit__(self, *_: object) -> None:
        _library().nvvmDestroyProgram(ctypes.byref(self._handle))

    def add(self, function: str, code: bytes, name: bytes) -> None:
        self._check(
            function, getattr(_library(), function)(self._handle, code, ctypes.c_size_t(len(code)), name)
        )

    def status(self, function: str, flags: Sequence[str]) -> int:
        array = (ctypes.c_char_p * len(flags))(*map(str.encode, flags))
        return int(getattr(_library(), function)(self._handle, len(flags), array))

    def run(self, function: str, flags: Sequence[str]) -> None:
        self._check(function, self.status(function, flags))

    def read(self, what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(_library(), f"nvvmGet{what}Size")(self._handle, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(_library(), f"nvvmGet{what}")(self._handle, buffer)
        return buffer.raw

    def _check(self, function: str, status: int) -> None:
        if status:
            log = self.read("ProgramLog").rstrip(b"\0").decode(errors="replace")
            raise NvvmError(f"{function} failed with error {status}:\n{log}")


@functools.cache
def release() -> toolkit.Release:
    """The release of CUDA that libNVVM is from. Only the head of its PTX tells."""
    with _Program([HEADER]) as program:
        program.run("nvvmCompileProgram", [])
        return toolkit.Release.named_in(program.read("CompiledResult").decode().partition("release")[2])


_FILE_LINE = re.compile(rb'(\.file\s+\d+ ")(.*)(?=")')


def _escape_quotes(line: re.Match[bytes]) -> bytes:
    """ptxas cannot read the escape that libNVVM gives a quote in a file's name."""
    return line[1] + line[2].replace(rb"\"", rb"\042")


def _flags(options: OptionData, fuse: bool, lto: bool) -> list[str]:
    flags = [f"-opt={3 if options['opt'] else 0}", f"-fma={int(fuse)}"]
    if options["fastmath"]:
        flags += ["-ftz=1", "-prec-div=0", "-prec-sqrt=0"]
    if lto:
        flags.append("-gen-lto")
    if options["debug"] and not options["opt"]:
        flags.append("-g")
    return flags


def _verify(program: _Program, target: str, flags: list[str]) -> None:
    """Turns what would crash the process into an error."""
    try:
        program.run("nvvmVerifyProgram", [virtual(target), *flags])
    except NvvmError as error:
        # Before 13.0, the newer compiler's verifier refuses the form that it gives a float atomic itself.
        if "atomicrmw does not support operation: 'fadd'" not in str(error):
            raise
        program.run("nvvmVerifyProgram", [virtual(f"sm_{_LAST_OF_LLVM_7}"), *flags])


@timing.stage("NVVM")
def compile_modules(
    modules: Sequence[str], target: str, options: OptionData, *, fuse: bool, lto: bool = False
) -> bytes:
    """`fuse` lets libNVVM and ptxas choose fused multiply-adds, which may then differ between variants."""
    from cuda_codegen.ir.primitives.cluster import check_target

    check_target("".join(modules), target)
    target = compiled_for = nearest_architecture(target)
    if options["debug"] and number_of(target) > _LAST_OF_LLVM_7:
        # The newer compiler cannot describe several compile units, and each function is one.
        if lto:  # the linker runs that compiler whatever we choose, and keeps only the lines anyway
            modules = [text.replace("Kind: FullDebug", "Kind: DebugDirectivesOnly") for text in modules]
            options = {**options, "debug": False}
        else:
            compiled_for = f"sm_{_LAST_OF_LLVM_7}"
    # Modules link only if they ask for the same response to a differing version. NVRTC's is 1, an error.
    modules = [
        text.replace('i32 2, !"Debug Info Version"', 'i32 1, !"Debug Info Version"') for text in modules
    ]
    flags = _flags(options, fuse, lto)
    with _Program(modules) as program:
        _verify(program, compiled_for, flags)
        if any("__nv_" in module for module in modules):
            program.add("nvvmLazyAddModuleToProgram", _libdevice(), b"libdevice")
        program.run("nvvmCompileProgram", [virtual(compiled_for), *flags])
        result = program.read("CompiledResult")
    if lto:
        return result
    ptx = result.rstrip(b"\0").replace(f".target {compiled_for}".encode(), f".target {target}".encode(), 1)
    return with_fields_in_halves(without_negated_bounds(_FILE_LINE.sub(_escape_quotes, ptx)))
