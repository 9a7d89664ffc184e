"""ptxas and nvdisasm: PTX to a cubin, and a cubin to text."""

import contextlib
import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from cuda_codegen.backends.gpu import toolkit
from cuda_codegen.backends.gpu.workarounds import hazards
from cuda_codegen.errors import LinkerError, ToolchainError
from cuda_codegen.options import OptionData
from cuda_codegen.support import timing

if TYPE_CHECKING:
    import subprocess

_RESOURCES = {
    "registers": r"Used (\d+) registers",
    "shared_bytes": r"(\d+) bytes smem",
    "constant_bytes": r"(\d+) bytes cmem\[3\]",
    "local_bytes": r"(\d+) bytes stack frame",
    "spill_bytes": r"(\d+) bytes spill stores",
}


def _output(name: str, process: "subprocess.Popen[bytes]") -> tuple[bytes, str]:
    printed, log = process.communicate()
    if process.returncode:
        if b"Unsupported .version" in log:
            raise ToolchainError(
                f"{toolkit.program(name)} is from an older release of CUDA than {toolkit.libnvvm()}: "
                f"install nvidia-cuda-nvcc-cu12, which has both\n{log.decode(errors='replace')}"
            )
        raise LinkerError(f"{name} failed:\n{log.decode(errors='replace')}")
    return printed, log.decode(errors="replace")


def _flags(target: str, options: OptionData, relocatable: bool) -> list[str]:
    flags = ["-v", f"-arch={target}", *["-c"] * relocatable]
    flags += [f"--maxrregcount={options['max_registers']}"] if options["max_registers"] else []
    if options["debug"] and not options["opt"]:
        return [*flags, "-g", "--dont-merge-basicblocks", "--return-at-end"]
    return flags + ["-lineinfo"] * (options["lineinfo"] or options["debug"])


def assemble(
    ptx: str | Callable[[], str], target: str, options: OptionData, relocatable: bool = False
) -> tuple[bytes, dict[str, int]]:
    """The cubin, and what it uses of each resource. Given a function for the PTX, ptxas starts meanwhile."""
    # A start from the disk cache never gets here, and these take long to import.
    import socket
    import subprocess
    import tempfile

    flags = _flags(target, options, relocatable)
    # Unlike a pipe, a socket can be ended while a forked child has a copy of it.
    ours, theirs = socket.socketpair()
    with tempfile.TemporaryDirectory() as folder, ours, theirs:
        source, write = "-", ptx if callable(ptx) else lambda: ptx
        if "-g" in flags:  # the cubin would hold the name of the temporary file that "-" is copied to
            with open(os.path.join(folder, "input"), "wb") as file:
                file.write(write().encode())
            source, write = "input", lambda: ""
        process = subprocess.Popen(
            [toolkit.program("ptxas"), *flags, "-o", "cubin", source],
            cwd=folder,
            env=os.environ | {"TMPDIR": folder},
            stdin=theirs.fileno(),
            stderr=subprocess.PIPE,
        )
        theirs.close()
        try:
            text = write()
            with contextlib.suppress(ConnectionError):  # it refused its flags, as its log says
                ours.sendall(text.encode())
            ours.shutdown(socket.SHUT_WR)
        except BaseException:
            process.kill()
            process.communicate()
            raise
        with timing.stage("ptxas"):
            _, log = _output("ptxas", process)
        with open(os.path.join(folder, "cubin"), "rb") as file:
            cubin = file.read()
    if not hazards.is_from_fixed_release(cubin):
        cubin = hazards.repaired(cubin, target)
    return cubin, {
        name: max(map(int, re.findall(pattern, log)), default=0) for name, pattern in _RESOURCES.items()
    }


def disassemble(cubin: bytes, *, control_flow: bool = False) -> str:
    """SASS with source lines, or the control flow graph in Graphviz's language."""
    import subprocess
    import tempfile

    with tempfile.NamedTemporaryFile() as file:
        file.write(cubin)
        file.flush()
        command = [toolkit.program("nvdisasm"), "-cfg" if control_flow else "-gi", file.name]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        return _output("nvdisasm", process)[0].decode(errors="replace")
