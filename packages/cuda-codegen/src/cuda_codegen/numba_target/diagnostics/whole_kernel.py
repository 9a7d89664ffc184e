"""Mistakes that show only once a kernel and its callees are compiled."""

import math
from typing import Any

from numba.core import ir, types

from cuda_codegen.language import shared
from cuda_codegen.numba_target.diagnostics import words
from cuda_codegen.numba_target.diagnostics.diagnosis import Diagnosis
from cuda_codegen.numba_target.diagnostics.sites import Site

RETURNS_A_VALUE = "CUDA kernel must have void return type"


def diagnose_kernel(sites: list[Site], error: Exception) -> tuple[Site, Diagnosis]:
    """`sites` are the kernel and its callees. Gives the one at fault."""
    kernel, said = sites[0], words.gist(error)
    if RETURNS_A_VALUE in said:
        for statement in kernel.statements():
            if isinstance(statement, ir.Return) and (kind := _returned(kernel, statement)) != types.none:
                kernel.point_at(statement)
                return kernel, Diagnosis(
                    f"{RETURNS_A_VALUE}, but this returns {words.describe(kind)}",
                    "write the result to an array argument, as in `out[i] = value`; "
                    "a function that kernels call needs device=True",
                )
    calls = [(site, each) for site in sites for each in site.statements() if _calls(site, each, shared.array)]
    if "shared memory" in said and calls:
        site, largest = max(calls, key=lambda pair: _bytes(*pair))
        site.point_at(largest)
        return site, Diagnosis(said)
    return kernel, Diagnosis(said)


def _returned(site: Site, statement: ir.Stmt) -> Any:
    cast = site.definition(statement.value)
    return site.type_of(cast.value if getattr(cast, "op", None) == "cast" else statement.value)


def _calls(site: Site, statement: ir.Stmt, function: object) -> bool:
    is_call = isinstance(statement, ir.Assign) and getattr(statement.value, "op", None) == "call"
    return is_call and getattr(site.type_of(statement.value.func), "typing_key", None) is function


def _bytes(site: Site, statement: ir.Stmt) -> int:
    call = statement.value
    shape = site.type_of(call.args[0] if call.args else dict(call.kws)["shape"])
    extents = shape if isinstance(shape, types.BaseTuple) else [shape]
    element = site.type_of(statement.target).dtype
    itemsize = getattr(element, "size", None) or getattr(element, "bitwidth", 8) // 8
    return int(math.prod(extent.literal_value for extent in extents) * itemsize)
