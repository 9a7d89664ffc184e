"""Functions that kernels call and that are not Python: linked code and inline PTX. Imports no compiler."""

import re
from typing import Any

from cuda_codegen.linking.linkable import declared_links
from cuda_codegen.support import services
from cuda_codegen.support.services import NumbaObject

ABIS = ("numba", "c")


def checked_symbol(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]|[A-Za-z_$][A-Za-z0-9_$]+", name):
        raise ValueError(
            f"{name!r} cannot name a function in PTX, which takes ASCII letters, digits, _ and $"
        )
    return name


def checked_abi(abi: str) -> str:
    if (convention := abi.strip().lower()) not in ABIS:
        raise NotImplementedError(f"Unsupported ABI: {abi}; it must be 'numba' or 'c'")
    return convention


class _Declared:
    def __init__(self, name: str, sig: object) -> None:
        self.name = name
        if isinstance(sig, tuple) or (
            isinstance(sig, str) and not re.match(r"\s*\w.*\)\s*$", sig, re.DOTALL)
        ):
            raise TypeError(f"Return type must be given for {name}, as in 'float32(int32)'; got {sig!r}")
        # Text is read when a kernel is compiled, so that a start from the disk cache needs no Numba.
        self._signature = sig if isinstance(sig, str) else self._parse(sig)

    def _parse(self, sig: object) -> tuple[tuple[NumbaObject, ...], NumbaObject]:
        args, return_type = services.numba_target.parse_signature(sig)
        if return_type is None:
            raise TypeError(f"Return type must be given for {self.name}, as in 'float32(int32)'; got {sig!r}")
        return args, return_type

    @property
    def sig(self) -> NumbaObject:
        """Numba's signature."""
        given = self._signature
        args, return_type = self._parse(given) if isinstance(given, str) else given
        return services.numba_target.make_signature(args, return_type)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    def __call__(self, *args: object) -> Any:
        raise NotImplementedError(f"{self.name} cannot be called from host code, only inside a kernel")


class ExternalFunction(_Declared):
    """What `declare_device` returns."""

    use_cooperative = False  # for those that were pickled without it

    def __init__(self, name: str, sig: object, link: object, abi: str, use_cooperative: bool = False) -> None:
        super().__init__(checked_symbol(name), sig)
        self.link, self.abi = declared_links(link), checked_abi(abi)
        self.use_cooperative = bool(use_cooperative)


class InlinePtx(_Declared):
    """What `inline_ptx` returns."""

    def __init__(self, template: str, sig: object) -> None:
        super().__init__("inline_ptx", sig)
        if not isinstance(template, str) or "\0" in template:
            raise TypeError(f"inline_ptx takes PTX as text, not {template!r}")
        self.template = template


def declare_device(
    name: str, sig: object, link: object = (), use_cooperative: bool = False, abi: str = "numba"
) -> ExternalFunction:
    """Declares a device function that `link`, or the kernel's `link`, defines.

    With Numba's ABI it is `extern "C" __device__ int name(Result* result, arguments...)` and returns 0.
    With `abi="c"` it is `extern "C" __device__ Result name(arguments...)`.
    With `use_cooperative`, kernels that call it are launched so that it can synchronise the grid.
    """
    return ExternalFunction(name, sig, link, abi, use_cooperative)


def inline_ptx(template: str, sig: object) -> InlinePtx:
    """Makes a device function of PTX instructions. `%0`, `%1`, ... are its results, and then its arguments.

    `rsqrt = cuda.inline_ptx("rsqrt.approx.f32 %0, %1;", "float32(float32)")`
    """
    return InlinePtx(template, sig)
