"""libdevice's prototypes in the form of `numba.cuda.libdevicefuncs`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from numba.core import types, typing

from cuda_codegen.extending import LIBDEVICE_PROTOTYPES

__all__ = ["arg", "create_signature", "functions"]


class arg(NamedTuple):
    name: str
    ty: Any
    is_ptr: bool


functions = {
    f"__nv_{name}": (
        getattr(types, result or "void"),
        [arg(f"x{n}", getattr(types, kind), n >= len(given)) for n, kind in enumerate(given + outputs)],
    )
    for name, (result, given, outputs) in LIBDEVICE_PROTOTYPES.items()
}


def create_signature(retty: object, args: Sequence[arg]) -> Any:
    """The signature that kernels see, in which pointer arguments are further results."""
    results = [] if retty == types.void else [retty]
    results += [each.ty for each in args if each.is_ptr]
    result = types.Tuple(results) if len(results) > 1 else results[0]
    return typing.signature(result, *(each.ty for each in args if not each.is_ptr))
