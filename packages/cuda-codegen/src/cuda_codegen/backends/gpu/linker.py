"""nvJitLink, an optional library: joins a kernel and code in other languages into one cubin."""

import ctypes
import os
import re
from collections.abc import Sequence

from cuda_codegen.backends.gpu import nvrtc, nvvm, toolkit
from cuda_codegen.backends.gpu.workarounds import hazards
from cuda_codegen.errors import LinkerError, ToolchainError
from cuda_codegen.linking.linkable import LTOIR, CUSource, LinkableCode, PTXSource
from cuda_codegen.options import OptionData
from cuda_codegen.support import timing

_INPUT_TYPES = {".cubin": 1, ".ptx": 2, ".ltoir": 3, ".fatbin": 4, ".o": 5, ".a": 6}
_RESOURCES = {
    "registers": r"[Uu]sed (\d+) registers",
    "shared_bytes": r"(\d+) bytes smem",
    "constant_bytes": r"(\d+) bytes cmem\[3\]",
    "local_bytes": r"(\d+) (?:bytes )?stack",
    "spill_bytes": r"(\d+) bytes spill stores",
}


def compiled(code: LinkableCode, target: str, options: OptionData, lto: bool) -> LinkableCode:
    """The code in a form that the linker reads."""
    if not isinstance(code, CUSource):
        return code
    flags = ["-G"] if options["debug"] and not lto else ["-lineinfo"] * options["lineinfo"]
    flags += ["--use_fast_math"] * options["fastmath"]
    return (LTOIR if lto else PTXSource)(nvrtc.compile_source(code, target, tuple(flags), lto), code.name)


def _flags(target: str, options: OptionData, lto: bool) -> list[str]:
    flags = [f"-arch={target}", "-verbose", "-no-cache", "-Xptxas=-v", *["-lto"] * lto]
    flags += ["-ftz=1", "-prec-div=0", "-prec-sqrt=0"] * (lto and options["fastmath"])
    flags += [f"-maxrregcount={options['max_registers']}"] if options["max_registers"] else []
    if options["debug"] and not options["opt"] and not lto:
        return [*flags, "-g"]
    return flags + ["-lineinfo"] * (options["lineinfo"] or options["debug"])


def _release() -> toolkit.Release:
    library = toolkit.optional_library("nvJitLink")
    if not hasattr(library, "nvJitLinkVersion"):
        raise _too_old("older than 12.3", "libNVVM", nvvm.release())
    return nvrtc.release_of(library, "nvJitLinkVersion")


def _too_old(own: object, maker: str, needed: toolkit.Release) -> ToolchainError:
    package = "nvidia-nvjitlink-cu12" if needed.major == 12 else "nvidia-nvjitlink"
    return ToolchainError(
        f"nvJitLink ({own}) is too old for the code that {maker} {needed} makes: "
        f"pip install '{package}>={needed}'\nIt is {toolkit.optional_library('nvJitLink')._name}"
    )


def _explain_age(error: LinkerError, inputs: Sequence[LinkableCode]) -> None:
    """nvJitLink has many ways to refuse what is newer than itself, and none of them says so."""
    own, makers = _release(), {"libNVVM": nvvm.release()}
    if any(isinstance(code, CUSource) for code in inputs):
        makers["NVRTC"] = nvrtc.release_of(toolkit.optional_library("NVRTC"), "nvrtcVersion")
    for code in inputs:
        if named := re.search(rb"Cuda compilation tools, release (\d+\.\d+)", code.data):
            makers[f"{code.name}'s compiler, of CUDA"] = toolkit.Release.named_in(named[1].decode())
    newest = max(makers, key=makers.__getitem__)
    if makers[newest] > own:
        too_old = _too_old(own, newest, makers[newest])
        too_old.add_note(str(error))
        raise too_old from None


def _run(inputs: Sequence[LinkableCode], flags: Sequence[str], result: str) -> tuple[bytes, str]:
    """nvJitLink's `result`, which is "Cubin" or "Ptx", and its report."""
    library, handle = toolkit.optional_library("nvJitLink"), ctypes.c_void_p()
    options = nvrtc.strings([flag.encode() for flag in flags])

    def log(kind: str) -> str:
        text = nvrtc.read(library, f"nvJitLinkGet{kind}Log", handle) if handle else b""
        return text.replace(b"\0", b"").decode(errors="replace").strip()

    def check(code: int, doing: str) -> None:
        if code:
            raise LinkerError(f"nvJitLink failed with error {code} while {doing}:\n{log('Error')}".strip())

    try:
        check(
            library.nvJitLinkCreate(ctypes.byref(handle), len(options), options), f"preparing for {flags[0]}"
        )
        for code in inputs:
            data = code.data + b"\0" if isinstance(code, PTXSource) else code.data
            given = _INPUT_TYPES[code.extension], data, ctypes.c_size_t(len(data)), os.fsencode(code.name)
            check(library.nvJitLinkAddData(handle, *given), f"reading {code.name}")
        check(library.nvJitLinkComplete(handle), "linking")
        linked = nvrtc.read(library, f"nvJitLinkGetLinked{result}", handle)
        if not linked or re.search(r"^(error|fatal)\s*:", log("Error"), re.MULTILINE):
            raise LinkerError(f"nvJitLink failed while linking:\n{log('Error')}")
        return linked, log("Info")
    finally:
        if handle:
            library.nvJitLinkDestroy(ctypes.byref(handle))


def _linked(
    inputs: Sequence[LinkableCode], target: str, options: OptionData, lto: bool, result: str
) -> tuple[bytes, str]:
    codes = [compiled(code, target, options, lto) for code in inputs]
    flags = _flags(target, options, lto)
    if result == "Ptx":
        flags.append("-ptx")
    _release()  # refuses the oldest, which lack functions
    try:
        with timing.stage("linking"):
            return _run(codes, flags, result)
    except LinkerError as error:
        _explain_age(error, inputs)
        raise


def link(
    inputs: Sequence[LinkableCode], target: str, options: OptionData, lto: bool
) -> tuple[bytes, dict[str, int]]:
    """The cubin, and what it uses of each resource."""
    cubin, report = _linked(inputs, target, options, lto, "Cubin")
    assembles_all = all(isinstance(code, CUSource | PTXSource | LTOIR) for code in inputs)
    if _release() < hazards.FIXED_RELEASE or not assembles_all:  # an older ptxas may have made an input
        cubin = hazards.repaired(cubin, target)
    return cubin, {
        name: max(map(int, re.findall(pattern, report)), default=0) for name, pattern in _RESOURCES.items()
    }


def linked_ptx(inputs: Sequence[LinkableCode], target: str, options: OptionData) -> str:
    """The PTX after link-time optimisation. Only LTO-IR and CUDA C++ source take part in that."""
    optimised = [code for code in inputs if isinstance(code, LTOIR | CUSource)]
    return _linked(optimised, target, options, True, "Ptx")[0].rstrip(b"\0").decode()
