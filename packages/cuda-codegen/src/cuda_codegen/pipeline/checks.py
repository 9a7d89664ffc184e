"""The data that a checked Program keeps for its reports."""

from typing import Any

from cuda_codegen.analysis.roles import Roles
from cuda_codegen.numba_target import marking
from cuda_codegen.numba_target.library import Library
from cuda_codegen.variants.program import Program


def add_checks(program: Program, kernel: Library, function: Any) -> None:
    """`kernel` is what the Python `function` was lowered to."""
    code = function.__code__
    lines = {(code.co_filename, line) for _, _, line in code.co_lines()}
    found = {}
    for library in kernel.closure():
        for number, site in marking.sites.get(library, {}).items():
            # What Numba has inlined is part of the kernel, but its lines are not.
            is_own = library is kernel and (site["file"], site["line"]) in lines
            found[str(number)] = site | {"in_kernel": library is kernel, "kernel_line": site["line"] * is_own}
    exceptions = {
        str(code): {"class": kind.__name__, "message": ", ".join(map(str, args))}
        for library in kernel.closure()
        for code, (kind, args, _) in library.exceptions.items()
    }
    serial = Roles(program.module, found).order_threads
    program.checks = {
        "sites": [site | {"number": number} for number, site in found.items()],
        "serial": serial,
        "exceptions": exceptions,
    }
    program.relevant = []
    program.notes.append("CUDA_JIT_CHECK=1 adds checks, and keeps launch facts from being used")
