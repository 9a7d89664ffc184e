"""What either front end makes of a kernel."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from cuda_codegen.analysis.launch import Argument
from cuda_codegen.ir.module import Module
from cuda_codegen.semantics.code import Needs
from cuda_codegen.variants.sizes import Size


class Lowered(NamedTuple):
    module: Module  # structured from ours, and flat from Numba's
    signature: str
    arguments: list[Argument]
    needs: Needs
    own_sites: Collection[int]  # those of the kernel's own function
    warnings: Sequence[dict[str, object]] = ()  # that Numba gave
    as_lowered: Callable[[], list[str]] | None = None  # Numba's own modules, for libNVVM to read instead
    sizes: Sequence[Size] = ()
