"""One signature of a kernel, on any device."""

import contextlib
import functools
import math
from typing import Any

from cuda_codegen import (
    Artifact,
    Facts,
    LaunchSizes,
    Source,
    architecture,
    disassemble,
    llvm_text,
    ptx_text,
    usual_facts,
)
from cuda_codegen.embedding import (
    CompileLock,
    assigned_types,
    compile_source,
    lto_ptx_text,
    spared_by_numpy_rules,
)
from cuda_dispatch import Signature
from cuda_driver import Context, Function, FunctionAttributes
from cuda_jit import runtime
from cuda_jit.arguments.signatures import to_numba
from cuda_jit.kernel.specializing import with_sizes, without_sizes
from cuda_jit.variants.compiling import Compilation
from cuda_jit.variants.installed import gpu_target
from cuda_jit.variants.loaded import Variants


class _CodeLibrary:
    """For libraries that launch a kernel themselves, with the parameters that Numba documents."""

    def __init__(self, kernel: "Kernel") -> None:
        self._kernel = kernel

    def _code(self, output: str, cc: object) -> Any:
        cc = cc or gpu_target(self._kernel.program, runtime.current_context().device.compute_capability)
        return compile_source(self._kernel._source, self._kernel.argument_types, cc, output)

    def get_cufunc(self) -> Function:
        """The loaded function. On the CPU device it serves only queries."""
        kernel, context = self._kernel, runtime.launch_context()
        variants = kernel._in_context(context)
        if context.device.is_cpu:
            function: Function = variants.general().function
            return function
        if context not in kernel._standalone:
            kernel._standalone[context] = variants.load_function(self.get_cubin(), kernel.entry_name)
        return kernel._standalone[context]

    def get_asm_str(self, cc: tuple[int, int] | None = None) -> str:
        return str(self._code("ptx", cc))

    def get_cubin(self, cc: tuple[int, int] | None = None) -> bytes:
        return bytes(self._code("cubin", cc))


class Kernel:
    """An entry of `CUDADispatcher.overloads`. What it reports is of the first variant that was compiled."""

    def __init__(
        self, source: Source, signature: Signature, cache: bool, launch: LaunchSizes | None = None
    ) -> None:
        self._source = source
        self._compilation = Compilation(source, signature, cache, launch)
        self._loaded: dict[Context, Variants] = {}
        self._standalone: dict[Context, Function] = {}
        self._launched_with: Signature = ()  # which tells Python's own numbers from NumPy's
        self._loading = CompileLock()
        self.program = self._compilation.program
        self.key = with_sizes(signature, self.program.sizes)
        self.entry_name = self.program.entry
        self.cooperative = self.program.cooperative

    def _in_context(self, context: Context) -> Variants:
        if context not in self._loaded:
            with self._loading:
                if context not in self._loaded:
                    kind = Variants
                    if self.program.checks:
                        from cuda_jit.checking.launching import CheckedVariants as kind
                    self._loaded[context] = kind(self._source, self._compilation, context)
        return self._loaded[context]

    @functools.cached_property
    def argument_types(self) -> tuple[Any, ...]:
        return to_numba(self.key)

    @property
    def signature(self) -> Any:
        """The signature, in Numba's types."""
        from numba import void

        return void(*self.argument_types)

    @property
    def _type_annotation(self) -> Any:
        return self._source.compile(self.argument_types).type_annotation

    def _types_listing(self) -> object:
        """Numba's, which has every value, unless only our own front end can type the kernel rightly."""
        if not any(each.options.only_ours for each in self._source.reachable()):
            from numba.core.errors import NumbaError, UnsupportedBytecodeError

            with contextlib.suppress(NumbaError, UnsupportedBytecodeError, TypeError):
                return self._type_annotation
        return assigned_types(self._source, *without_sizes(self.key))

    @property
    def _codelibrary(self) -> _CodeLibrary:
        """The code with Numba's parameter layout, from `get_asm_str()`, `get_cubin()` or `get_cufunc()`."""
        return _CodeLibrary(self)

    library = _codelibrary

    def _block_size(self, dynamic_shared: int) -> int:
        """The block size that fills the current device best."""
        return self._in_context(runtime.launch_context()).block_size(dynamic_shared)

    def max_cooperative_grid_blocks(self, blockdim: int | tuple[int, ...], dynsmemsize: int = 0) -> int:
        """The most blocks that a cooperative launch can have on the current device."""
        context = runtime.launch_context()
        threads = math.prod(blockdim) if isinstance(blockdim, tuple | list) else blockdim
        resident = self._in_context(context).general().function.max_active_blocks(threads, dynsmemsize)
        return int(resident * context.device.MULTIPROCESSOR_COUNT)

    @property
    def _facts(self) -> Facts:
        variants = (variant for loaded in self._loaded.values() for variant in loaded.all if not variant.hot)
        first = next(variants, None)
        return usual_facts(self.program) if first is None else first.facts

    def _for_gpu(self) -> Artifact:
        target = gpu_target(self.program, runtime.current_context().device.compute_capability)
        return self._compilation.artifact(target, self._facts)

    def inspect_llvm(self) -> str:
        """The LLVM IR that libNVVM reads."""
        return llvm_text(self.program, self._facts)

    def inspect_asm(self, cc: tuple[int, int]) -> str:
        """The PTX for a compute capability."""
        return ptx_text(self.program, architecture(cc), self._facts)

    def inspect_lto_ptx(self, cc: tuple[int, int]) -> str:
        """The PTX of the kernel and its linked code, after link-time optimisation."""
        return lto_ptx_text(self.program, gpu_target(self.program, cc), self._facts)

    def inspect_sass(self) -> str:
        """The GPU's machine code, which needs nvdisasm."""
        return disassemble(self._for_gpu().image)

    def inspect_sass_cfg(self) -> str:
        """The control flow graph of the machine code, in Graphviz's language."""
        return disassemble(self._for_gpu().image, control_flow=True)

    def explain(self) -> str:
        """This signature's part of `CUDADispatcher.explain()`."""
        from cuda_jit.variants import explain

        title = f"{self._source.function.__name__}{self.program.signature}"
        signature, sizes = without_sizes(self.key)
        spared = spared_by_numpy_rules(self._source, self.program, self._launched_with or signature, sizes)
        return explain.report(title, self._compilation, list(self._loaded.values()), spared)

    @property
    def _attributes(self) -> FunctionAttributes:
        context = runtime.launch_context()
        attributes: FunctionAttributes = self._in_context(context).prepare().function.attributes
        if not context.device.is_cpu:
            return attributes
        # Programs ask in order to tune for a GPU, so the CPU device answers as one would.
        resources = self._for_gpu().manifest["resources"]
        return attributes._replace(
            **{name: resources[name] for name in attributes._fields if name in resources}
        )

    @property
    def regs_per_thread(self) -> int:
        """The registers that each thread uses."""
        return self._attributes.registers

    @property
    def shared_mem_per_block(self) -> int:
        """The bytes of static shared memory that each block uses."""
        return self._attributes.shared_bytes

    @property
    def const_mem_size(self) -> int:
        """The bytes of constant memory that the kernel uses."""
        return self._attributes.constant_bytes

    @property
    def local_mem_per_thread(self) -> int:
        """The bytes of local memory that each thread uses."""
        return self._attributes.local_bytes

    @property
    def max_threads_per_block(self) -> int:
        """The most threads that a block can have."""
        return self._attributes.max_threads
