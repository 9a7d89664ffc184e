"""ptxas and nvdisasm: PTX to a cubin, and a cubin to text."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from cuda_codegen.backends.gpu import toolkit
from cuda_codegen.backends.gpu.workarounds import hazards
from cuda_codegen.errors import LinkerError, ToolchainError
from cuda_codegen.options import OptionData
from cuda_codegen.support import timing
from cuda_codegen.support.forking import forks_held

if TYPE_CHECKING:  # a start from the disk cache needs neither, and they take long to import
    import subprocess
    from pathlib import Path

_HEADER_LINE = re.compile(rb"^\.(?:version|target|address_size) .*\n", re.MULTILINE)
_RESOURCES = {
    "registers": r"Used (\d+) registers",
    "shared_bytes": r"(\d+) bytes smem",
    "constant_bytes": r"(\d+) bytes cmem\[3\]",
    "local_bytes": r"(\d+) bytes stack frame",
    "spill_bytes": r"(\d+) bytes spill stores",
}


def _start(name: str, arguments: list[str], folder: "Path") -> "subprocess.Popen[bytes]":
    """ptxas writes its log to stderr on Linux and to stdout on Windows, so the two are joined."""
    from subprocess import PIPE, STDOUT, Popen

    errors = STDOUT if name == "ptxas" else PIPE
    command = [os.path.abspath(toolkit.program(name)), *arguments]
    return Popen(command, cwd=folder, stdin=PIPE, stdout=PIPE, stderr=errors, creationflags=toolkit.NO_WINDOW)


def _output(name: str, process: "subprocess.Popen[bytes]", given: bytes | None = None) -> str:
    printed, errors = process.communicate(given)
    if process.returncode and errors:
        printed = errors
    text = printed.decode(errors="replace").replace("\r\n", "\n")
    if not process.returncode:
        return text
    if "Unsupported .version" in text:
        raise ToolchainError(
            f"{toolkit.program(name)} is from an older release of CUDA than {toolkit.libnvvm()}: "
            f"install nvidia-cuda-nvcc-cu12, which has both\n{text}"
        )
    raise LinkerError(f"{name} failed:\n{text}")


def _flags(target: str, options: OptionData, relocatable: bool) -> list[str]:
    flags = ["-v", f"-arch={target}"]
    if relocatable:
        flags.append("-c")
    if options["max_registers"]:
        flags.append(f"--maxrregcount={options['max_registers']}")
    if options["debug"] and not options["opt"]:
        return [*flags, "-g", "--dont-merge-basicblocks", "--return-at-end"]
    if options["lineinfo"] or options["debug"]:
        flags.append("-lineinfo")
    return flags


@contextlib.contextmanager
def _scratch_folder() -> "Iterator[Path]":
    """The exit would remove a TemporaryDirectory, while a daemon thread's tool still reads it."""
    import shutil
    import tempfile
    from pathlib import Path

    folder = tempfile.mkdtemp()
    try:
        yield Path(folder)
    finally:
        shutil.rmtree(folder)


@contextlib.contextmanager
def _running(arguments: list[str], folder: "Path") -> "Iterator[subprocess.Popen[bytes]]":
    with _start("ptxas", ["-o", "cubin", *arguments], folder) as process:
        try:
            yield process
        finally:
            process.kill()


@forks_held()  # a child's copy of the pipe would keep it from ending
def _start_early(write_ptx: Callable[[], str], flags: list[str], folder: "Path") -> str:
    """Half of ptxas's time for a small kernel passes before it opens its inputs, so that runs meanwhile.

    The first input, an empty module, is a pipe that holds it there. It reads each input twice, so the
    pipe gives way to a file.
    """
    gate, empty = folder / "gate", folder / "empty"
    gate.symlink_to("/proc/self/fd/0")
    with _running([*flags, "gate", "input"], folder) as process:
        ptx = write_ptx().encode()
        (folder / "input").write_bytes(ptx)
        header = b"".join(_HEADER_LINE.findall(ptx))
        empty.write_bytes(header)
        empty.replace(gate)
        with timing.stage("ptxas"):
            return _output("ptxas", process, header)


def _start_late(ptx: str, flags: list[str], folder: "Path") -> str:
    (folder / "input").write_bytes(ptx.encode())
    with timing.stage("ptxas"), _running([*flags, "input"], folder) as process:
        return _output("ptxas", process)


def assemble(
    ptx: str | Callable[[], str], target: str, options: OptionData, relocatable: bool = False
) -> tuple[bytes, dict[str, int]]:
    """The cubin, and what it uses of each resource. Given a function for the PTX, ptxas starts meanwhile."""
    flags = _flags(target, options, relocatable)
    with _scratch_folder() as folder:
        if isinstance(ptx, str):
            log = _start_late(ptx, flags, folder)
        elif options["debug"] or options["lineinfo"] or sys.platform == "win32":
            # The cubin would describe the empty module too, and Windows has no /proc for the gate.
            log = _start_late(ptx(), flags, folder)
        else:
            log = _start_early(ptx, flags, folder)
        cubin = (folder / "cubin").read_bytes()
    if not hazards.is_from_fixed_release(cubin):
        cubin = hazards.repaired(cubin, target)
    return cubin, {
        name: max(map(int, re.findall(pattern, log)), default=0) for name, pattern in _RESOURCES.items()
    }


def disassemble(cubin: bytes, *, control_flow: bool = False) -> str:
    """SASS with source lines, or the control flow graph in Graphviz's language."""
    with _scratch_folder() as folder:
        (folder / "cubin").write_bytes(cubin)
        process = _start("nvdisasm", ["-cfg" if control_flow else "-gi", "cubin"], folder)
        return _output("nvdisasm", process)
