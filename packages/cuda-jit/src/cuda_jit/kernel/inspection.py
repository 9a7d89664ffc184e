"""What a dispatcher tells of the code that it has compiled."""

import operator
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple, TextIO

import cuda_dispatch
from cuda_codegen import Source
from cuda_dispatch import Signature
from cuda_jit import runtime
from cuda_jit.arguments.signatures import parse, to_numba
from cuda_jit.cache.store import Store
from cuda_jit.kernel.kernel import Kernel


class CompileStats(NamedTuple):
    """The disk cache's folder, and by signature how often the code was found there or compiled."""

    cache_path: str | None
    cache_hits: Counter[tuple[Any, ...]]
    cache_misses: Counter[tuple[Any, ...]]


def _machine_code(method: Callable[[Kernel], Any]) -> Callable[..., Any]:
    def query(self: "Inspectable", signature: object = None) -> Any:
        if self._device:
            raise RuntimeError("Cannot inspect SASS of a device function: inspect a kernel that calls it")
        return method(self._kernel_of(signature)) if signature is not None else self._for_each(method)

    query.__doc__ = f"{method.__doc__} Without a signature: a dict of this for each."
    return query


def _attribute(name: str) -> Callable[..., Any]:
    def query(self: "Inspectable", signature: object = None) -> Any:
        if signature is None and self.specialized:
            (signature,) = self.signatures
        getter = operator.attrgetter(name)
        return getter(self._kernel_of(signature)) if signature is not None else self._for_each(getter)

    query.__doc__ = f"{getattr(Kernel, name).__doc__} Without a signature: a dict, unless specialized."
    return query


class Inspectable(cuda_dispatch.Dispatcher):
    """The base of `CUDADispatcher`, which sets these attributes."""

    __name__: str
    _source: Source
    _kernels: dict[Signature, Kernel]
    _device: bool
    _cache: bool
    _can_compile: bool

    @property
    def specialized(self) -> bool:
        """Whether the kernel has one signature, and will compile no other."""
        return not self._can_compile and len(self._kernels) == 1

    @property
    def overloads(self) -> dict[tuple[Any, ...], Any]:
        """What is compiled, by the Numba types of the arguments."""
        return dict(self._source.overloads) if self._device else self._for_each(lambda kernel: kernel)

    @property
    def signatures(self) -> list[tuple[Any, ...]]:
        """The Numba types of the arguments of each overload."""
        return list(self.overloads)

    @property
    def nopython_signatures(self) -> list[Any]:
        """The Numba signature of each overload."""
        return [overload.signature for overload in self.overloads.values()]

    @property
    def stats(self) -> CompileStats:
        """Which signatures came from the disk cache, and which were compiled."""
        found = (key for key, kernel in self._kernels.items() if kernel._compilation.cache_note == "hit")
        hits = Counter(map(to_numba, found))
        folder = Store.configured().folder if self._cache else None
        return CompileStats(folder, hits, Counter(self.signatures) - hits)

    def _for_each(self, query: Callable[[Any], Any]) -> dict[tuple[Any, ...], Any]:
        if self._device:
            return {args: query(compiled) for args, compiled in self._source.overloads.items()}
        return {to_numba(signature): query(kernel) for signature, kernel in list(self._kernels.items())}

    def _kernel_of(self, signature: object) -> Any:
        args, _ = parse(signature)
        if args not in self.overloads:
            raise KeyError(f"{self.__name__} is not compiled for {args}, only for {self.signatures}")
        return self.overloads[args]

    def _require_own_code(self) -> None:
        """What a device function shows of itself comes from Numba's front end."""
        if self._device and (options := self._source.options.only_ours):
            raise RuntimeError(
                f"A device function with {options[0]} is compiled only into a kernel: inspect that"
            )

    def inspect_llvm(self, signature: object = None) -> Any:
        """The LLVM IR that libNVVM reads. Without a signature: a dict of this for each."""
        self._require_own_code()
        query = operator.methodcaller("inspect_llvm")
        return self._for_each(query) if signature is None else query(self._kernel_of(signature))

    def inspect_asm(self, signature: object = None) -> Any:
        """The PTX, on the CPU device too. Without a signature: a dict of this for each."""
        self._require_own_code()
        query = operator.methodcaller("inspect_asm", runtime.current_context().device.compute_capability)
        return self._for_each(query) if signature is None else query(self._kernel_of(signature))

    def inspect_lto_ptx(self, signature: object = None) -> Any:
        """The PTX with its linked code, after link-time optimisation. Without a signature: a dict."""
        if self._device:
            raise RuntimeError(
                "A device function is linked only into a kernel: inspect a kernel that calls it"
            )
        query = operator.methodcaller("inspect_lto_ptx", runtime.current_context().device.compute_capability)
        return self._for_each(query) if signature is None else query(self._kernel_of(signature))

    inspect_sass = _machine_code(Kernel.inspect_sass)
    inspect_sass_cfg = _machine_code(Kernel.inspect_sass_cfg)
    get_regs_per_thread = _attribute("regs_per_thread")
    get_shared_mem_per_block = _attribute("shared_mem_per_block")
    get_const_mem_size = _attribute("const_mem_size")
    get_local_mem_per_thread = _attribute("local_mem_per_thread")
    get_max_threads_per_block = _attribute("max_threads_per_block")

    def inspect_types(self, file: TextIO | None = None) -> None:
        """Prints the source with the type of every value, for each signature."""
        self._require_own_code()
        for args, overload in self.overloads.items():
            listing = (
                self._source.compile(args).type_annotation if self._device else overload._types_listing()
            )
            print(f"{self.__name__} {args}", "-" * 80, listing, "=" * 80, sep="\n", file=file or sys.stdout)

    def explain(self) -> str:
        """The variants of each signature, with their facts and resources, and what blocks faster ones."""
        reports = [kernel.explain() for kernel in list(self._kernels.values())]
        return "\n\n".join(reports) or f"{self.__name__} has not been compiled as a kernel"
