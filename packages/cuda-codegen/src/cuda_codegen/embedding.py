"""What a runtime such as cuda-jit needs around a compile: cache keys, timing, errors and checks.

Importing this imports no compiler.
"""

from collections.abc import Callable, Sequence
from typing import Any

from cuda_codegen.backends.gpu import nvvm
from cuda_codegen.backends.gpu.nvvm import ir_version
from cuda_codegen.backends.gpu.toolkit import (
    ask_ptxas,
    toolchain_settings,
    toolchain_stamps,
    toolchain_unchanged,
)
from cuda_codegen.ir.events import FAULT_RECORD, MOST_SITES, REPORT_MARK, CheckEvent
from cuda_codegen.ir.gpu_target import DATA_LAYOUT
from cuda_codegen.language._stub import host_twins
from cuda_codegen.language.gradients import with_slopes
from cuda_codegen.language.written import kernel_language
from cuda_codegen.linking.linkable import linkables
from cuda_codegen.numba_target import registration
from cuda_codegen.numba_target.extensions import OWN_PACKAGES, is_library
from cuda_codegen.numba_target.extensions import registered as registered_extensions
from cuda_codegen.numba_target.numba_settings import dumped_stages, steady_numba_settings
from cuda_codegen.options import Options
from cuda_codegen.pipeline.building import lto_ptx_text
from cuda_codegen.pipeline.estimates import estimated_seconds
from cuda_codegen.pipeline.reporting import needs_launch
from cuda_codegen.pipeline.standalone import DEFAULT_ARCHITECTURE, Standalone, code_of, target_of
from cuda_codegen.pipeline.trials import assigned_types, spared_by_numpy_rules
from cuda_codegen.source.function import Helper, Source, class_name
from cuda_codegen.source.members import SPECIAL_NAMES, Accessor, Mark, Members
from cuda_codegen.source.ownership import is_helper, is_users_class, is_users_object, struct_fields
from cuda_codegen.source.prepared_calls import prepared_call
from cuda_codegen.source.signatures import Described, read_plain
from cuda_codegen.source.snapshot import Snapshot
from cuda_codegen.source.text import attach_excerpt, excerpt_of, function_from, names_in
from cuda_codegen.support.boundary import user_facing
from cuda_codegen.support.forking import CompileLock, forks_held
from cuda_codegen.support.imports import when_imported
from cuda_codegen.support.interrupts import held as interrupts_held
from cuda_codegen.support.moved import old_module_spec
from cuda_codegen.support.services import NumbaObject
from cuda_codegen.support.settings import overriding_settings
from cuda_codegen.support.timing import announced as stages_announced
from cuda_codegen.support.timing import record as stage_times
from cuda_codegen.support.timing import stage as timed_stage
from cuda_codegen.variants.schedule import steps_of, text_of

__all__ = [
    "DATA_LAYOUT",
    "DEFAULT_ARCHITECTURE",
    "FAULT_RECORD",
    "MOST_SITES",
    "OWN_PACKAGES",
    "REPORT_MARK",
    "SPECIAL_NAMES",
    "Accessor",
    "CheckEvent",
    "CompileLock",
    "Described",
    "Helper",
    "Mark",
    "Members",
    "Snapshot",
    "ask_ptxas",
    "assigned_types",
    "attach_excerpt",
    "call_on_host",
    "class_name",
    "compile_llvm",
    "compile_source",
    "dumped_stages",
    "estimated_seconds",
    "excerpt_of",
    "forks_held",
    "function_from",
    "interrupts_held",
    "ir_version",
    "is_helper",
    "is_in_host_call",
    "is_library",
    "is_users_class",
    "is_users_object",
    "kernel_language",
    "linkables",
    "llvm_modules",
    "lto_ptx_text",
    "names_in",
    "needs_launch",
    "old_module_spec",
    "overriding_settings",
    "prepared_call",
    "read_plain",
    "register_decorator",
    "registered_extensions",
    "spared_by_numpy_rules",
    "stage_times",
    "stages_announced",
    "steady_numba_settings",
    "struct_fields",
    "tidy_schedule",
    "timed_stage",
    "toolchain_settings",
    "toolchain_stamps",
    "toolchain_unchanged",
    "user_facing",
    "when_imported",
    "with_slopes",
]


def register_decorator(jit: Callable[..., object]) -> None:
    """Makes `jit` the decorator that Numba finds for the target."""
    registration.decorators.append(jit)


def tidy_schedule(text: str) -> str:
    """A schedule as `propose` writes it. Raises ScheduleError if it cannot be read."""
    return text_of(steps_of(text))


def call_on_host(function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    """Runs a device function as plain Python. Local arrays, atomics and bit functions work in it."""
    from cuda_codegen.language import on_host

    return on_host.run(function, *args, **kwargs)


def is_in_host_call() -> bool:
    """Whether `call_on_host` is running a function."""
    return host_twins.get() is not None


def compile_llvm(modules: Sequence[str], cc: object, options: Options) -> bytes:
    """The PTX of modules of NVVM IR."""
    return nvvm.compile_modules(modules, target_of(cc), options.as_data(), fuse=True)


def llvm_modules(
    source: Source, signature: object, device: bool, abi: str, symbol: str | None
) -> tuple[list[str], NumbaObject]:
    """The modules that `compile` gives to libNVVM, and Numba's return type."""
    from cuda_codegen.numba_target.kernels import lower_standalone

    lowered, compiled = lower_standalone(source, signature, device, abi, symbol)
    assert lowered.as_lowered
    return lowered.as_lowered(), compiled.signature.return_type


def compile_source(source: Source, args: tuple[NumbaObject, ...], cc: object, output: str) -> Any:
    """What `compile` gives for a kernel, but from the options and captured values that `source` holds."""
    return code_of(Standalone(source, args, False, "numba", None), target_of(cc), output)
